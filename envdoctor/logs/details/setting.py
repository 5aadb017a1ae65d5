"""Reads what a job ran on: its framework, and its kind of machine."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from envdoctor.text import operating_system


class Framework(NamedTuple):
    name: str
    sign: str
    using_the_cpu: str = 'set the program\'s device to "cpu", or use its CPU build'
    gpu_build: str = ""  # The requirement that brings its own CUDA libraries.


# One that is built on another, or has its code inside, comes before that one.
_FRAMEWORKS = (
    Framework(
        "CTranslate2",
        r"ctranslate2|faster.whisper|CUDA failed with error",
        'pass device="cpu" and compute_type="int8"',
    ),
    Framework(
        "ONNX Runtime",
        r"onnxruntime|Status Message",
        'pass providers=["CPUExecutionProvider"], or choose the cpu provider in the program',
        "onnxruntime-gpu[cuda,cudnn]",
    ),
    Framework(
        "llama.cpp", r"ggml|llama.(?:cpp|server|runner)|ollama", "use the program's CPU build, or pass -ngl 0"
    ),
    Framework(
        "Paddle",
        r"paddle|\(External\) CU",
        "install paddlepaddle in place of paddlepaddle-gpu, and pass use_gpu=False",
    ),
    Framework("OpenMM", r"openmm|simtk|Error loading CUDA module", "choose OpenMM's CPU platform"),
    Framework(
        "JAX",
        r"\bjax|XlaRuntimeError|org_tensorflow/(?!tensorflow/core/common)|\bexternal/xla",
        "set JAX_PLATFORMS=cpu",
        "jax[cuda12]",
    ),
    Framework("TensorFlow", r"tensorflow|keras|/device:GPU|/job:localhost", gpu_build="tensorflow[and-cuda]"),
    Framework("CuPy", r"\bcupy", gpu_build="cupy-cuda12x"),
    Framework("Numba", r"\bnumba", gpu_build="numba-cuda[cu12]"),
    Framework("TVM", r"\btvm\b|mlc.(?:llm|chat)"),
    Framework(
        "torch",
        r"torch|\bc10\b|\baten/|AcceleratorError|RuntimeError: (?:CUDA error|cuDNN error|cuFFT)",
        'set the device to "cpu", and remove the .cuda() calls',
    ),
)
_JETSON = r"(?i)jetson|jetpack|\btegra|\bl4t\b|\.nv2\d\.\d|aarch64-linux-gnu/lib(?:cu[a-z]{3,}|nv)"
_WSL = r"(?i)\bwsl2?\b|microsoft-standard|/mnt/[cd]/|@(?:DESKTOP|LAPTOP)-\w{7}"
_LAST_LINES = 200


@lru_cache(maxsize=1)  # One cure after another asks.
def framework_in(lines: str, log: str) -> Framework:
    """The one that the fault's own lines name, or else the one that the log names last."""
    for text in (lines, *reversed(log.splitlines()[-_LAST_LINES:])):
        found = next((each for each in _FRAMEWORKS if re.search(each.sign, text, re.IGNORECASE)), None)
        if found:
            return found
    return Framework("", "")


@lru_cache(maxsize=1)
def platform_in(log: str) -> str:
    """Jetson, WSL or an operating system. It is empty if the log does not tell."""
    system = operating_system(log)
    if system not in ("Linux", ""):
        return system
    return "Jetson" if re.search(_JETSON, log) else "WSL" if re.search(_WSL, log) else system
