"""Small helpers for files and programs. What is missing or unreadable gives an empty result, and no error."""

from __future__ import annotations

import os
import re
from typing import Iterable, Mapping, Sequence


def read_bytes(path: str, limit: int = -1) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(limit)
    except OSError:
        return b""


def read_text(path: str, limit: int = -1) -> str:
    return os.fsdecode(read_bytes(path, limit))


def names_in(folder: str) -> list[str]:
    """The names in a folder, unsorted. Packages that glob a folder load its libraries in this order."""
    try:
        return os.listdir(folder)
    except OSError:
        return []


def paths_in(folder: str, pattern: str) -> list[str]:
    """The entries whose whole name matches a regular expression."""
    matches = re.compile(pattern).fullmatch
    return [os.path.join(folder, name) for name in names_in(folder) if matches(name)]


def first_existing(paths: Iterable[str]) -> str | None:
    return next(filter(os.path.exists, paths), None)


def first_group(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else None


def toolkit_roots() -> list[str]:
    named = [os.environ.get(name, "") for name in ("CUDA_HOME", "CUDA_PATH")]
    installed = sorted(paths_in("/usr/local", r"cuda(-[\d.]+)?")) + paths_in("/opt", "cuda")
    return [*filter(None, named), *installed]


def exit_code(wait_status: int) -> int:
    """The exit status of a process, or its signal as a negative number."""
    return -os.WTERMSIG(wait_status) if os.WIFSIGNALED(wait_status) else os.WEXITSTATUS(wait_status)


def output_of(command: Sequence[str], variables: Mapping[str, str]) -> str:
    """What a program prints on both streams. Importing `subprocess` would cost more than running it."""
    reader, writer = os.pipe()
    with open(reader, "rb") as output:
        streams = [(os.POSIX_SPAWN_DUP2, writer, 1), (os.POSIX_SPAWN_DUP2, writer, 2)]
        try:
            child = os.posix_spawnp(command[0], list(command), variables, file_actions=streams)
        except OSError:
            return ""
        finally:
            os.close(writer)
        text = os.fsdecode(output.read())
    os.waitpid(child, 0)
    return text
