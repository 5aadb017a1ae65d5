"""Apache TVM. Its build flags can promise CUDA and LLVM that don't work, so both are used."""

from __future__ import annotations

import os
import sys
from functools import partial
from importlib import import_module
from typing import Any

from ..actions import Action
from ..inventory.modules import assigned_string, locate
from ..protocol import Probe
from ..replay import Replay
from ..results import compare

BACKENDS = ("tvm",)
_VERSION_FILES = ("_version.py", "libinfo.py", "_ffi/libinfo.py")
_VALUES = [1.0, 2.0, 3.0, 4.0]


def _library(package: str, name: str) -> str | None:
    """In the order of TVM's own search: the variable, the wheel, then a source tree's build."""
    source = os.path.dirname(os.path.dirname(package))
    built = [os.path.join(source, folder) for folder in ("build/lib", "build", "lib")]
    folders = [os.environ.get("TVM_LIBRARY_PATH"), os.path.join(package, "lib"), package, *built]
    return next(filter(os.path.exists, (os.path.join(folder, name) for folder in folders if folder)), None)


def survey(replay: Replay) -> None:
    whole, cuda = _library(replay.path, "libtvm.so"), _library(replay.path, "libtvm_runtime_cuda.so")
    versions = (assigned_string(replay.file(file), "__version__") for file in _VERSION_FILES)
    replay.record["version"] = next(filter(None, versions), replay.record["version"])
    replay.trace.backends = BACKENDS
    ffi = locate("tvm_ffi")
    if ffi and (library := _library(ffi, "libtvm_ffi.so")):
        replay.trace.load(library, globally=True)
    runtime = replay.trace.load(
        whole or _library(replay.path, "libtvm_runtime.so") or "libtvm.so", globally=True
    ).root
    # TVM swallows a failure of either, and goes on without its compiler or without CUDA.
    for library in filter(None, (_library(replay.path, "libtvm_compiler.so"), cuda)):
        replay.trace.load(library)
    replay.offer(*BACKENDS, gpu=bool(cuda or (runtime and "libcuda.so.1" in runtime.elf.needed)))


def run(probe: Probe) -> None:
    tvm = probe.import_package("tvm", BACKENDS)
    flags = {name: value not in ("OFF", "NOT-FOUND") for name, value in tvm.support.libinfo().items()}
    if flags.get("USE_LLVM"):
        # That alone does not verify a build for CUDA.
        verified = [] if flags.get("USE_CUDA") else BACKENDS
        probe.step(Action("compile"), verified, partial(_compute, tvm, tvm.cpu(), {"kind": "llvm"}))
    if locate("torch"):
        probe.step(Action("import-together", "torch"), [], _import_beside_torch)
    if flags.get("USE_CUDA") and probe.use_gpu:
        for index, device in enumerate(probe.setup(Action("find-gpus"), BACKENDS, partial(_gpus, tvm))):
            target = {"kind": "cuda", "arch": "sm_" + device.compute_version.replace(".", "")}
            probe.step(Action("compile", gpu=index), BACKENDS, partial(_compute, tvm, device, target))


def _gpus(tvm: Any) -> list[Any]:
    if not tvm.runtime.enabled("cuda"):
        raise RuntimeError("TVM is built with USE_CUDA, but its CUDA runtime did not load")
    devices: list[Any] = []
    while tvm.cuda(len(devices)).exist:
        devices.append(tvm.cuda(len(devices)))
    if not devices:
        raise RuntimeError("TVM sees no GPU")
    return devices


def _compute(tvm: Any, device: Any, target: dict[str, str]) -> None:
    import numpy

    tensor = getattr(tvm.runtime, "tensor", None) or tvm.nd.array
    source, result = (
        tensor(numpy.array(values, "float32"), device) for values in (_VALUES, [0] * len(_VALUES))
    )
    compile_kernel(tvm, target)(source, result)
    compare(result.numpy().tolist(), [value * 2 for value in _VALUES])


def compile_kernel(tvm: Any, target: dict[str, str]) -> Any:
    te = import_module("tvm.te")
    source = te.placeholder((len(_VALUES),), name="source")
    function = te.create_prim_func(
        [source, te.compute(source.shape, lambda i: source[i] * 2, name="doubled")]
    )
    if target["kind"] == "cuda":
        schedule = (getattr(tvm, "s_tir", None) or tvm.tir).Schedule(function)
        block = (getattr(schedule, "get_sblock", None) or schedule.get_block)("doubled")
        schedule.bind(schedule.get_loops(block)[0], "threadIdx.x")
        function = schedule.mod
    return tvm.build(function, target=tvm.target.Target(target))


def _import_beside_torch() -> None:
    """Each order needs a process of its own, which has to end by itself: a spoilt heap often shows only then."""
    import subprocess

    orders = ("torch, tvm", "tvm, torch")
    code = "import {}; torch.ones(2).sum(); tvm.target.Target('llvm')"
    children = [
        subprocess.Popen([sys.executable, "-B", "-c", code.format(order)], cwd=os.path.dirname(os.__file__))
        for order in orders
    ]
    failures = [
        f"`import {order}` ends with status {status}"
        for order, child in zip(orders, children)
        if (status := child.wait())
    ]
    if failures:
        raise RuntimeError("; ".join(failures))
