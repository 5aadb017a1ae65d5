"""The libraries that NVIDIA's libraries open by name when they are first used."""

from __future__ import annotations

import os
import re
from typing import Sequence

from ..records import Need
from ..system import paths_in
from .search import Mapped
from .trace import Trace

_CUDNN_8_PARTS = ("ops_infer", "cnn_infer", "adv_infer", "ops_train", "cnn_train", "adv_train")
_CUDNN_9_PARTS = ("graph", "ops", "cnn", "adv")
_CUDNN_9_ENGINES = ("engines_precompiled", "engines_runtime_compiled", "heuristic")
_RENAMED = re.compile(r"-[0-9a-f]{8}(\.so\.\d+).*")  # As auditwheel names a copy that it bundles.
_NVRTC = re.compile(r"libnvrtc\.so\.\d")


def load_parts(trace: Trace) -> None:
    for library in trace.reached():
        if library in trace.in_use:
            continue
        trace.in_use.add(library)
        soname = _RENAMED.sub(r"\1", library.elf.soname or "")
        if soname == "libcudnn.so.8":
            _load_cudnn_parts(trace, library, _CUDNN_8_PARTS, ["8"])
        elif soname == "libcudnn.so.9":
            _load_cudnn_9(trace, library)
        elif soname.startswith("libnvinfer.so."):
            _load_builder_resource(trace, library)


def load_nvrtc_builtins(trace: Trace, need: Need) -> None:
    for library in trace.reached():
        version = trace.version(library)
        if _NVRTC.match(library.elf.soname or "") and len(version) > 1:
            trace.load(f"libnvrtc-builtins.so.{version[0]}.{version[1]}", need, library)


def _load_cudnn_9(trace: Trace, cudnn: Mapped) -> None:
    # The longest version is tried first. Wheels have only the shortest, so a system copy can win.
    version = trace.version(cudnn)[:3] or (cudnn.elf.soname or "").partition(".so.")[2].split(".")
    suffixes = [".".join(version[:length]) for length in range(len(version), 0, -1)]
    graph = _load_cudnn_parts(trace, cudnn, _CUDNN_9_PARTS, suffixes)[0]
    if graph:
        _load_cudnn_parts(trace, graph, _CUDNN_9_ENGINES, suffixes)


def _load_cudnn_parts(
    trace: Trace, caller: Mapped, parts: Sequence[str], suffixes: list[str]
) -> list[Mapped | None]:
    names = ([f"libcudnn_{part}.so.{suffix}" for suffix in suffixes] for part in parts)
    return [trace.load_first(each, "required", caller) for each in names]


def _load_builder_resource(trace: Trace, nvinfer: Mapped) -> None:
    # Late releases of TensorRT 10 have one file for each architecture. The GPU decides which one is needed.
    parts = paths_in(nvinfer.origin, r"libnvinfer_builder_resource_(sm\d+|ptx)\.so\.[\d.]+")
    for path in sorted(parts):
        trace.load(os.path.basename(path), "feature", nvinfer)
    version = trace.version(nvinfer)[:3]
    if not parts and len(version) == 3 and [int(part) for part in version] >= [8, 2]:
        trace.load(f"libnvinfer_builder_resource.so.{'.'.join(version)}", "required", nvinfer)
