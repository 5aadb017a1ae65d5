"""ONNX Runtime and its CPU, CUDA and TensorRT providers."""

from __future__ import annotations

import os
import re

from ..build import Build, cuda_soname, wheel_copies
from ..inventory.modules import assigned_string
from ..loader.nvidia_parts import load_parts
from ..protocol import Probe, import_own
from ..system import first_group, read_text

CPU, CUDA, TENSORRT = "onnxruntime-cpu", "onnxruntime-cuda", "onnxruntime-tensorrt"
_PRELOADED_WHEELS = ("cublasLt", "cublas", "nvrtc", "curand", "cufft", "cudart")
_PRELOAD = re.compile(r"""CDLL\(["']([^"']+)""")


def survey(build: Build) -> None:
    capi = build.file("capi")
    cuda_provider = os.path.join(capi, "libonnxruntime_providers_cuda.so")
    tensorrt_provider = os.path.join(capi, "libonnxruntime_providers_tensorrt.so")
    build.offer(CPU)
    if os.path.exists(cuda_provider):
        build.offer(CUDA, gpu=True)
        build.record["cuda"] = assigned_string(
            os.path.join(capi, "build_and_package_info.py"), "cuda_version"
        )
        build.record["kernels"][CUDA] = cuda_provider
        # The TensorRT provider is in every GPU wheel, and most people don't want it.
        if os.path.exists(tensorrt_provider) and build.environment.libraries.copies("libnvinfer.so"):
            build.offer(TENSORRT, gpu=True)

    _preload(build, read_text(os.path.join(capi, "_ld_preload.py")))
    build.trace.backends = build.record["backends"]
    runtime = build.import_extension(capi, "onnxruntime_pybind11_state").root
    if CUDA not in build.record["backends"]:
        return

    build.trace.backends = build.record["gpu_backends"]
    build.trace.load(os.path.join(capi, "libonnxruntime_providers_shared.so"), caller=runtime, globally=True)
    provider = build.trace.load(cuda_provider, caller=runtime).root
    cuda = first_group(r"libcublas\.so\.(\d+)", " ".join(provider.elf.needed if provider else ()))
    if provider and cuda and not any(name.startswith("libcudnn") for name in provider.elf.needed):
        # From 1.28 they are opened by name. Convolutions need cuDNN; cuFFT serves two rare operators.
        build.trace.load("libcudnn.so.9", caller=provider)
        build.trace.load(cuda_soname("cufft", int(cuda)), "attempt", provider)
    load_parts(build.trace)
    if TENSORRT in build.record["backends"]:
        build.trace.backends = [TENSORRT]
        build.trace.load(tensorrt_provider, caller=runtime)
        load_parts(build.trace)


def preload(build: Build) -> str | None:
    """From 1.21, a function loads NVIDIA's wheels by path. Replays that, and returns the call."""
    source, cuda = read_text(build.file("__init__.py")), (build.record["cuda"] or "").partition(".")[0]
    # CUDA 13's wheels share one folder, which its first builds did not know.
    if "def preload_dlls" not in source or not cuda.isdigit() or (int(cuda) > 12 and 'f"cu{' not in source):
        return None
    site = os.path.dirname(build.path)
    for name in [*(cuda_soname(library, int(cuda)) for library in _PRELOADED_WHEELS), "libcudnn.so.9"]:
        for path in wheel_copies(name, [site])[:1]:
            build.trace.load(path, "attempt")
    return "onnxruntime.preload_dlls()"


def _preload(build: Build, source: str) -> None:
    """Up to 1.15 the providers link no CUDA library. Each `try` here loads them, and stops at a failure."""
    for block in source.split("try:"):
        for_tensorrt = "nvinfer" in block
        build.trace.backends = [
            name for name in build.record["gpu_backends"] if name == TENSORRT or not for_tensorrt
        ]
        trace = build.trace
        for name in _PRELOAD.findall(block):
            if trace.load(name, "attempt", globally=True).failed:
                trace = trace.fork()  # The rest is never loaded, but a fix has to know what else is missing.


def run(probe: Probe) -> None:
    onnxruntime = probe.import_package("onnxruntime", [CPU, CUDA, TENSORRT])
    import_own("smoke.onnxruntime").climb(probe, onnxruntime)
