"""Apache TVM. Its build flags can claim CUDA or LLVM support that does not work, so both are tested."""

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
from ..system import first_existing

BACKENDS = ("tvm",)
_VERSION_FILES = ("_version.py", "libinfo.py", "_ffi/libinfo.py")
_VALUES = [1.0, 2.0, 3.0, 4.0]


def _library(package: str, name: str) -> str | None:
    """The library that TVM would find: in TVM_LIBRARY_PATH, in the wheel, or in a source tree's build."""
    source = os.path.dirname(os.path.dirname(package))
    built = [os.path.join(source, folder) for folder in ("build/lib", "build", "lib")]
    folders = [os.environ.get("TVM_LIBRARY_PATH"), os.path.join(package, "lib"), package, *built]
    return first_existing(os.path.join(folder, name) for folder in folders if folder)


def survey(replay: Replay) -> None:
    whole, cuda = _library(replay.path, "libtvm.so"), _library(replay.path, "libtvm_runtime_cuda.so")
    versions = (assigned_string(replay.file(file), "__version__") for file in _VERSION_FILES)
    replay.record["version"] = next(filter(None, versions), replay.record["version"])
    replay.trace.backends = BACKENDS
    ffi = locate("tvm_ffi")
    if ffi and (library := _library(ffi, "libtvm_ffi.so")):
        replay.trace.load(library, globally=True)
    main = whole or _library(replay.path, "libtvm_runtime.so") or "libtvm.so"
    runtime = replay.trace.load(main, globally=True).root
    # If either of these fails to load, TVM silently goes on without its compiler or without CUDA.
    for library in filter(None, (_library(replay.path, "libtvm_compiler.so"), cuda)):
        replay.trace.load(library)
    replay.offer(*BACKENDS, gpu=bool(cuda or (runtime and "libcuda.so.1" in runtime.elf.needed)))


def run(probe: Probe) -> None:
    tvm = probe.import_package("tvm", BACKENDS)
    flags = {name: value not in ("OFF", "NOT-FOUND") for name, value in tvm.support.libinfo().items()}
    if flags.get("USE_LLVM"):
        # Compiling for the CPU does not verify a CUDA build.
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
    source = tensor(numpy.array(_VALUES, "float32"), device)
    result = tensor(numpy.zeros(len(_VALUES), "float32"), device)
    compile_kernel(tvm, target)(source, result)
    compare(result.numpy().tolist(), [value * 2 for value in _VALUES])


def compile_kernel(tvm: Any, target: dict[str, str]) -> Any:
    te = import_module("tvm.te")
    source = te.placeholder((len(_VALUES),), name="source")
    doubled = te.compute(source.shape, lambda i: source[i] * 2, name="doubled")
    function = te.create_prim_func([source, doubled])
    if target["kind"] == "cuda":
        schedule = (getattr(tvm, "s_tir", None) or tvm.tir).Schedule(function)
        block = (getattr(schedule, "get_sblock", None) or schedule.get_block)("doubled")
        schedule.bind(schedule.get_loops(block)[0], "threadIdx.x")
        function = schedule.mod
    return tvm.build(function, target=tvm.target.Target(target))


def _import_beside_torch() -> None:
    """Tries each import order in a new process, because a corrupted heap often shows only at exit."""
    import subprocess

    code = "import {}; torch.ones(2).sum(); tvm.target.Target('llvm')"
    start = partial(subprocess.Popen, cwd=os.path.dirname(os.__file__))
    orders = ("torch, tvm", "tvm, torch")
    children = {order: start([sys.executable, "-B", "-c", code.format(order)]) for order in orders}
    statuses = {order: child.wait() for order, child in children.items()}
    failures = [f"`import {order}` ends with status {status}" for order, status in statuses.items() if status]
    if failures:
        raise RuntimeError("; ".join(failures))
