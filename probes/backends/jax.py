"""JAX, whose CUDA support is a plugin that loads NVIDIA's wheels by path."""

from __future__ import annotations

import os
import sys
from functools import partial
from typing import Any

from ..actions import Action
from ..inventory.modules import locate
from ..inventory.nvidia import cuda_soname
from ..loader.nvidia_parts import load_parts
from ..protocol import Probe
from ..replay import Replay
from ..results import compare
from ..system import paths_in, read_text
from . import LEFT, PRODUCT, RIGHT

BACKENDS = ("jax",)
_OPENED = ("cudart", "cublas", "cublasLt", "cupti", "cusparse", "cusolver", "cufft")


def _plugin() -> str | None:
    parents = (os.path.join(site, "jax_plugins") for site in sys.path)
    folders = (path for parent in parents for path in paths_in(parent, r"xla_cuda\d+"))
    return max((folder for folder in folders if os.path.exists(f"{folder}/__init__.py")), default=None)


def _is_gpu_build() -> bool:
    jaxlib = locate("jaxlib")  # Before there was a plugin, jaxlib itself had a CUDA build.
    return bool(_plugin() or (jaxlib and paths_in(os.path.join(jaxlib, "cuda"), r"_solver.*\.so")))


def survey(replay: Replay) -> None:
    replay.offer(*BACKENDS, gpu=_is_gpu_build())
    for path in paths_in(locate("jaxlib") or replay.path, r"(_jax|xla_extension)(\..*)?\.so"):
        replay.trace.load(path)
    plugin = _plugin()
    if not plugin:
        return
    cuda = replay.record["cuda"] = plugin.rpartition("xla_cuda")[2]
    source = read_text(os.path.join(plugin, "__init__.py"))
    names = [cuda_soname(library, int(cuda)) for library in _OPENED]
    # The plugin for CUDA 12 moved to cuDNN 9 in 0.4.29.
    wheel = replay.environment.wheels.by_name.get(f"jax-cuda{cuda}-plugin")
    wants_8 = wheel and any("cudnn" in line and "=8" in line for line in wheel.requirements)
    names.append(f"libcudnn.so.{8 if wants_8 else 9}")
    if "_load_nvidia_libraries" in source:
        replay.attempt_wheels(names)
    library = replay.trace.load(os.path.join(plugin, "xla_cuda_plugin.so")).root
    if library:
        for name in names:
            replay.trace.load(name, caller=library)
    load_parts(replay.trace)


def run(probe: Probe) -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # By default it takes most of each GPU.
    jax = probe.import_package("jax", BACKENDS)
    if not _is_gpu_build():
        probe.step(Action("compute"), BACKENDS, lambda: _compute(jax, jax.devices("cpu")[0]))
    elif probe.use_gpu:
        for device in probe.setup(Action("find-gpus"), BACKENDS, partial(jax.devices, "cuda")):
            probe.step(Action("compute", gpu=device.id), BACKENDS, partial(_compute, jax, device))


def _compute(jax: Any, device: Any) -> None:
    import numpy

    left, right = (jax.device_put(numpy.array(matrix, "float32"), device) for matrix in (LEFT, RIGHT))
    product = left @ right
    if product.devices() != {device}:
        raise RuntimeError(f"the result is on {product.devices()}, not on {device}")
    compare(numpy.asarray(product).ravel().tolist(), PRODUCT)
