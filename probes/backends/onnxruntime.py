"""ONNX Runtime and its CPU, CUDA and TensorRT providers."""

from __future__ import annotations

import os
import re
from functools import partial
from typing import Any

from ..actions import Action
from ..inventory.modules import assigned_string
from ..inventory.nvidia import cuda_soname
from ..loader.nvidia_parts import load_parts
from ..protocol import Probe, import_own
from ..replay import Replay
from ..system import first_group, read_text

CPU, CUDA, TENSORRT = "onnxruntime-cpu", "onnxruntime-cuda", "onnxruntime-tensorrt"
_PRELOADED_WHEELS = ("cublasLt", "cublas", "nvrtc", "curand", "cufft", "cudart")
_PRELOAD = re.compile(r"""CDLL\(["']([^"']+)""")


def survey(replay: Replay) -> None:
    capi = replay.file("capi")
    cuda_provider = os.path.join(capi, "libonnxruntime_providers_cuda.so")
    tensorrt_provider = os.path.join(capi, "libonnxruntime_providers_tensorrt.so")
    replay.offer(CPU)
    if os.path.exists(cuda_provider):
        replay.offer(CUDA, gpu=True)
        build_info = os.path.join(capi, "build_and_package_info.py")
        replay.record["cuda"] = assigned_string(build_info, "cuda_version")
        replay.record["kernels"][CUDA] = cuda_provider
        # The TensorRT provider is in every GPU wheel, and most people don't want it.
        if os.path.exists(tensorrt_provider) and replay.environment.libraries.copies("libnvinfer.so"):
            replay.offer(TENSORRT, gpu=True)

    _preload(replay, read_text(os.path.join(capi, "_ld_preload.py")))
    replay.trace.backends = replay.record["backends"]
    runtime = replay.import_extension(capi, "onnxruntime_pybind11_state").root
    if CUDA not in replay.record["backends"]:
        return

    replay.trace.backends = replay.record["gpu_backends"]
    replay.trace.load(os.path.join(capi, "libonnxruntime_providers_shared.so"), caller=runtime, globally=True)
    provider = replay.trace.load(cuda_provider, caller=runtime).root
    cuda = first_group(r"libcublas\.so\.(\d+)", " ".join(provider.elf.needed if provider else ()))
    if provider and cuda and not any(name.startswith("libcudnn") for name in provider.elf.needed):
        # From 1.28 the provider opens these by name. Only two rare operators need cuFFT.
        replay.trace.load("libcudnn.so.9", caller=provider)
        replay.trace.load(cuda_soname("cufft", int(cuda)), "attempt", provider)
    load_parts(replay.trace)
    if TENSORRT in replay.record["backends"]:
        replay.trace.backends = [TENSORRT]
        replay.trace.load(tensorrt_provider, caller=runtime)
        load_parts(replay.trace)


def preload(replay: Replay) -> str | None:
    """Replays preload_dlls(), which loads NVIDIA's wheels from 1.21 on, and returns that call or None."""
    source, cuda = read_text(replay.file("__init__.py")), (replay.record["cuda"] or "").partition(".")[0]
    # CUDA 13's wheels share one folder, which the first builds for CUDA 13 do not search.
    if "def preload_dlls" not in source or not cuda.isdigit() or (int(cuda) > 12 and 'f"cu{' not in source):
        return None
    names = [cuda_soname(library, int(cuda)) for library in _PRELOADED_WHEELS]
    replay.attempt_wheels([*names, "libcudnn.so.9"], [os.path.dirname(replay.path)])
    return "onnxruntime.preload_dlls()"


def _preload(replay: Replay, source: str) -> None:
    """Replays _ld_preload.py, which loads CUDA's libraries up to 1.15. Each `try` stops at a failure."""
    for block in source.split("try:"):
        gpu_backends = replay.record["gpu_backends"]
        replay.trace.backends = [name for name in gpu_backends if name == TENSORRT or "nvinfer" not in block]
        trace = replay.trace
        for name in _PRELOAD.findall(block):
            if trace.load(name, "attempt", globally=True).failed:
                trace = trace.fork()  # The rest is never loaded, but a fix has to know what else is missing.


def run(probe: Probe) -> None:
    onnxruntime = probe.import_package("onnxruntime", [CPU, CUDA, TENSORRT])
    run_model = partial(import_own("smoke.onnxruntime").run_model, onnxruntime)
    models, schedule = import_own("smoke.models").BASIC_MODELS, import_own("smoke.schedule")
    for model in models:
        probe.step(schedule.smoke_test(model, CPU), [CPU], partial(run_model, model, CPU))
    on_gpu = [name for name in probe.arguments["backends"] if name != CPU]
    if on_gpu and probe.use_gpu:
        start = partial(probe.setup, Action("start-gpu", "CUDA"), on_gpu, partial(_copy_to_gpu, onnxruntime))
        schedule.run_on_gpus(probe, on_gpu, models, start, run_model)


def _copy_to_gpu(onnxruntime: Any) -> None:
    """Copies a tensor to the GPU. Unlike a session, this can't hide an error by falling back to the CPU."""
    import numpy

    onnxruntime.OrtValue.ortvalue_from_numpy(numpy.ones(1, numpy.float32), "cuda", 0)
