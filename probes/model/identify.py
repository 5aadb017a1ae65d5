"""Identifies a model file from its first bytes."""

from __future__ import annotations

import os
from typing import BinaryIO

from .records import EngineHeader, ModelFile
from .wire import model_flaw

ENGINE_SUFFIXES = (".engine", ".plan", ".trt")
# NVIDIA documents no header. Engines of TensorRT 8.5 have the first tag, and later ones the second.
_UNVERSIONED_TAG, _TAG = b"ptrt", b"ftrt"
_VERSION = slice(24, 28)
_LIKELY_MAJORS = range(8, 20)
_LARGEST_PROTOBUF = (2 << 30) - 1
_LFS = b"version https://git-lfs"
_LOOKALIKES = {
    _LFS: "a Git LFS pointer",
    b"PK\x03\x04": "a zip archive, such as a PyTorch checkpoint",
    b"\x1f\x8b": "a gzip archive",
    b"\x7fELF": "a program or library",
    b"<": "a web page",
}


def identify(path: str) -> ModelFile:
    with open(path, "rb") as file:
        start = file.read(64)
        engine = _engine(file, start)
    return {
        "engine": engine,
        "flaw": None if engine else _flaw(path, start),
        "is_lfs_pointer": start.startswith(_LFS),
    }


def _engine(file: BinaryIO, start: bytes) -> EngineHeader | None:
    # Ultralytics puts a length, and JSON of that length, before the engine.
    prefixed = start[4:5] == b"{" and not start.startswith((_TAG, _UNVERSIONED_TAG))
    offset = 4 + int.from_bytes(start[:4], "little") if prefixed else 0
    file.seek(offset)
    header = file.read(_VERSION.stop)
    if len(header) < _VERSION.stop or not header.startswith((_TAG, _UNVERSIONED_TAG)):
        return None
    has_version = header.startswith(_TAG) and header[_VERSION.start] in _LIKELY_MAJORS
    return {"offset": offset, "version": ".".join(map(str, header[_VERSION])) if has_version else None}


def _flaw(path: str, start: bytes) -> str | None:
    if not start:
        return "it is empty"
    lookalike = next((name for magic, name in _LOOKALIKES.items() if start.startswith(magic)), None)
    if lookalike:
        return f"it is {lookalike}"
    if path.lower().endswith(ENGINE_SUFFIXES):
        return "it does not start with an engine's header"
    if os.path.getsize(path) > _LARGEST_PROTOBUF:
        return "it is over 2 GB, which only a model with external data can be"
    return model_flaw(path)
