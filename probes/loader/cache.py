"""Reads /etc/ld.so.cache. glibc never reads ld.so.conf, so a stale cache is a real fault."""

from __future__ import annotations

import os
import struct
from operator import itemgetter

from ..binary.elf import AARCH64, X86_64

_MAGIC = b"glibc-ld.so.cache1.1"
_HEADER_SIZE = 48
_ENTRY = struct.Struct("<iII4xQ")
_FLAGS = {X86_64: 0x0303, AARCH64: 0x0A03}
_LONGEST_PATH = 4096


def parse_cache(data: bytes, machine: int, subfolders: list[str]) -> dict[str, list[str]]:
    """The paths of each name, in glibc's order of preference. Like glibc, it ignores a damaged cache."""
    # Before glibc 2.32, a table in an older format comes first.
    data = data[data.find(_MAGIC) :] if _MAGIC in data else b""
    end = _HEADER_SIZE + int.from_bytes(data[len(_MAGIC) : len(_MAGIC) + 4], "little") * _ENTRY.size
    if end > len(data):
        return {}

    def text(at: int) -> str:
        return os.fsdecode(data[at : max(data.find(b"\0", at, at + _LONGEST_PATH), 0)])

    ranked: dict[str, list[tuple[int, str]]] = {}
    for flags, name_at, path_at, hardware in _ENTRY.iter_unpack(data[_HEADER_SIZE:end]):
        if flags != _FLAGS.get(machine, flags):
            continue
        path = text(path_at)
        rank = _rank(path, subfolders) if hardware else len(subfolders)
        if rank is not None:
            ranked.setdefault(text(name_at), []).append((rank, path))
    by_rank = itemgetter(0)
    return {name: [path for _, path in sorted(entries, key=by_rank)] for name, entries in ranked.items()}


def _rank(path: str, subfolders: list[str]) -> int | None:
    """An entry's rank by its hardware subfolder, or None if this machine lacks that processor level."""
    folder = os.path.dirname(path)
    return next((rank for rank, sub in enumerate(subfolders) if sub and folder.endswith(f"/{sub}")), None)
