"""Marks as noise the errors that libraries print when they try optional features at start-up."""

from __future__ import annotations

import re

from envdoctor.catalog.signatures import Role
from envdoctor.logs.hits import Hit

_NOISE = "noise.optional-library"
_ATTEMPTS = (
    # JAX tries every kind of accelerator.
    r"^(?!.*Error: Unable to).*Unable to initialize backend '(?!cuda|gpu)"
    r"|\bINFO\b.*Unable to initialize backend .*GpuAllocatorConfig"
    # DeepSpeed links test programs, to see which of its extensions it could build.
    r"|libcufile\.so[.\d]*: undefined reference|needed by \S*libcufile\.so|cannot find -l(?:aio|cufile)\b"
)
_FFMPEG_LIBRARY = r"OSError: lib(?:av|sw)\w+\.so|FFmpeg extension is not available"


def mark_optional(hits: list[Hit]) -> list[Hit]:
    # torchaudio tries each major version of FFmpeg, and logs a traceback for those that it can't load.
    tries_ffmpeg = any(hit.fault == _NOISE and "FFmpeg" in hit.line for hit in hits)
    harmless = f"{_ATTEMPTS}|{_FFMPEG_LIBRARY}" if tries_ffmpeg else _ATTEMPTS
    return [
        hit._replace(fault=_NOISE, role=Role.NOISE) if re.search(harmless, hit.line) else hit for hit in hits
    ]
