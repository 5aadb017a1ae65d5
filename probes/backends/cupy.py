"""CuPy, which compiles its kernels with NVRTC and loads the rest of CUDA when it is first used."""

from __future__ import annotations

import os
import sys
from functools import partial
from typing import Any

from ..actions import Action
from ..inventory.nvidia import cuda_soname, wheel_copies
from ..loader.nvidia_parts import load_nvrtc_builtins
from ..protocol import Probe
from ..records import Need
from ..replay import Replay
from ..results import compare
from ..system import first_existing, first_group, read_text, toolkit_roots
from . import LEFT, PRODUCT, RIGHT

BACKENDS = ("cupy",)
_OPENED: dict[str, Need] = {
    "nvrtc": "required",
    "cublas": "required",
    "cufft": "feature",
    "curand": "feature",
}


def survey(replay: Replay) -> None:
    replay.offer(*BACKENDS, gpu=True)
    wheel_info = read_text(replay.file(".data", "_wheel.json"))
    cuda = replay.record["cuda"] = first_group(r'"cuda": "(\d+)', wheel_info)
    api = os.path.join(os.path.dirname(replay.path), "cupy_backends", "cuda", "api")
    runtime = replay.import_extension(api, "runtime").root
    replay.import_extension(replay.file("_core"), "core")
    if not cuda or int(cuda) < 11:
        return
    uses_pathfinder = "pathfinder" in read_text(replay.file("_environment.py"))
    for library, need in _OPENED.items():
        name = cuda_soname(library, int(cuda))
        found = _pathfinder(replay, name) if uses_pathfinder else name
        replay.trace.load(found, need, None if uses_pathfinder else runtime)
    load_nvrtc_builtins(replay.trace, "required")


def _pathfinder(replay: Replay, name: str) -> str:
    """The copy that cuda-pathfinder takes: a loaded one, a wheel's, conda's, the loader's, or a toolkit's."""
    if replay.trace.process.loaded(name):
        return name
    installed = first_existing([*wheel_copies(name), os.path.join(sys.prefix, "lib", name)])
    if installed or replay.trace.would_load(name):
        return installed or name
    toolkits = (os.path.join(root, folder, name) for root in toolkit_roots() for folder in ("lib64", "lib"))
    return first_existing(toolkits) or name


def run(probe: Probe) -> None:
    cupy = probe.import_package("cupy", BACKENDS)
    if probe.use_gpu:
        for index in range(probe.setup(Action("find-gpus"), BACKENDS, cupy.cuda.runtime.getDeviceCount)):
            probe.step(Action("compute", gpu=index), BACKENDS, partial(_compute, cupy, index))


def _compute(cupy: Any, index: int) -> None:
    with cupy.cuda.Device(index):
        product = abs(cupy.array(LEFT, "float32") @ cupy.array(RIGHT, "float32"))
        compare(product.ravel().tolist(), PRODUCT)
