"""Asks the real loader for the settings that differ between builds of glibc."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ..binary.elf import Elf
from ..system import output_of, read_bytes
from .cache import parse_cache

_MARK = "/nonexistent-envdoctor"


class UnknownLoaderError(Exception):
    """This interpreter's loader can't be simulated."""


class Glibc(NamedTuple):
    version: tuple[int, ...]
    tokens: dict[str, str]  # The values of $LIB and $PLATFORM.
    subfolders: list[str]  # Tried inside each folder, in order. The last is "".
    system_folders: list[str]
    cache: dict[str, list[str]]
    preloads: list[str]  # From /etc/ld.so.preload.


def glibc_version() -> str | None:
    try:
        return (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")[2] or None
    except (OSError, ValueError):
        return None


def ask_glibc(program: Elf) -> Glibc:
    version, loader = glibc_version(), program.interpreter
    if not version or not loader:
        raise UnknownLoaderError("this Python is not dynamically linked with glibc")
    # A search for a missing library prints every path. Unlike --list-diagnostics, it works before 2.33.
    variables = {name: value for name, value in os.environ.items() if name == "GLIBC_TUNABLES"}
    marked_path = f"{_MARK}/$LIB/@/$PLATFORM/@"
    variables.update(LD_DEBUG="libs", LD_PRELOAD="libnowhere.so", LD_LIBRARY_PATH=marked_path)
    trace = output_of([loader, "--inhibit-cache", "--list", program.path], variables)
    marked = re.search(rf"search path=({_MARK}/(\S*?)/@/(\S*?)/@\S*)", trace)
    system = re.search(r"search path=(\S+)\s+\(system search path\)", trace)
    if not marked or not system:
        raise UnknownLoaderError(f"{loader} did not tell its search path")
    subfolders = [folder.rpartition("@")[2].lstrip("/") for folder in marked[1].split(":")]
    return Glibc(
        version=tuple(map(int, version.split(".")[:2])),
        tokens={"LIB": marked[2], "PLATFORM": marked[3]},
        subfolders=list(dict.fromkeys(subfolders)),
        system_folders=system[1].split(":")[len(subfolders) - 1 :: len(subfolders)],
        cache=parse_cache(read_bytes("/etc/ld.so.cache"), program.machine, subfolders),
        preloads=os.fsdecode(re.sub(b"#.*", b"", read_bytes("/etc/ld.so.preload"))).split(),
    )
