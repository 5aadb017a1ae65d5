"""The CUDA compiler that a build would use, and what it would find."""

from __future__ import annotations

import os
import sys

from ..records import Toolkit
from ..system import first_existing, first_group, output_of, paths_in, read_text, toolkit_roots

_DEVELOPMENT_FILES = ("cudnn.h", "libcudnn.so", "cublas_v2.h", "libcublas.so")


def describe_toolkit() -> Toolkit | None:
    # torch's extension builder and CMake take CUDA_HOME or CUDA_PATH first, then PATH.
    named = [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH")]
    folders = [
        *(f"{root}/bin" for root in named if root),
        *os.get_exec_path(),
        *(f"{root}/bin" for root in toolkit_roots()),
    ]
    found: dict[str, str] = {}
    for folder in folders:
        nvcc = os.path.join(folder, "nvcc")
        if os.path.isabs(nvcc) and os.access(nvcc, os.X_OK):
            found.setdefault(_top(nvcc), nvcc)
    if not found:
        return None
    (top, nvcc), *others = found.items()
    header = _development_file(top, "cuda_runtime_api.h")
    number = first_group(r"^#define CUDART_VERSION\s+(\d+)", read_text(header, 1 << 14)) if header else None
    gcc = output_of([os.environ.get("NVCC_CCBIN") or "gcc", "-dumpfullversion"], os.environ)
    return {
        "nvcc": nvcc,
        "version": _version(nvcc),
        "headers": f"{int(number) // 1000}.{int(number) % 1000 // 10}" if number else None,
        "gcc": first_group(r"^(\d+[\d.]*)$", gcc),
        "others": {other: _version(other) for _, other in others},
        "missing": [file for file in _DEVELOPMENT_FILES if not _development_file(top, file)],
    }


def _top(nvcc: str) -> str:
    """The toolkit's folder, even if nvcc is a script that starts the real one."""
    script = read_text(nvcc, 4096)
    real = first_group(r"(/\S+/bin/nvcc)\b", script) if script.startswith("#!") else None
    top = os.path.dirname(os.path.dirname(os.path.realpath(real or nvcc)))
    if os.path.isdir(f"{top}/lib64"):
        return top
    return next(iter(paths_in(f"{top}/targets", ".*-linux")), top)


def _version(nvcc: str) -> str | None:
    return first_group(r"release (\d+\.\d+)", output_of([nvcc, "--version"], os.environ))


def _development_file(top: str, name: str) -> str | None:
    """The header or library that a build with the toolkit in `top` would find."""
    if name.endswith(".h"):
        variable, kind, folders = "CPATH", "include", [f"{top}/include"]
    else:
        variable, kind, folders = "LIBRARY_PATH", "lib", [f"{top}/lib64", f"{top}/lib", "/usr/lib64"]
    folders += (f"{prefix}/{kind}" for prefix in (sys.prefix, "/usr/local", "/usr"))
    folders.append(f"/usr/{kind}/{os.uname().machine}-linux-gnu")
    named = os.environ.get(variable, "").split(":")
    return first_existing(os.path.join(folder, name) for folder in named + folders if folder)
