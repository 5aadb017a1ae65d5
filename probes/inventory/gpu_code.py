"""Reads the GPU code of large libraries on another core, while the survey resolves their symbols."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from typing import Any, Callable

from ..binary.elf import Elf
from ..binary.fatbin import read_gpu_code
from ..binary.file import BinaryError
from ..parallel import in_child
from ..records import GpuCode

_SMALLEST_FOR_CHILD = 32 << 20


class GpuCodeReader:
    """Call `expect` for each file that is opened, and `code` only after the last of them."""

    def __init__(self) -> None:
        self._child: tuple[int, Callable[[], dict[str, Any]]] | None = None
        self._read_ahead: dict[str, list[GpuCode]] = {}

    def expect(self, elf: Elf) -> None:
        if elf.size < _SMALLEST_FOR_CHILD:
            return
        with suppress(OSError):  # Whatever the child does not deliver is read here.
            self._child = self._child or _start_child()
            os.write(self._child[0], json.dumps(elf.path).encode() + b"\n")

    def code(self, elf: Elf) -> list[GpuCode]:
        if self._child:
            (questions, answers), self._child = self._child, None
            os.close(questions)
            self._read_ahead.update(answers())
        return self._read_ahead[elf.path] if elf.path in self._read_ahead else _read(elf)


def _start_child() -> tuple[int, Callable[[], dict[str, Any]]]:
    their_questions, questions = os.pipe()

    def answer() -> dict[str, Any]:
        os.close(questions)
        with open(their_questions) as paths:
            return {path: _read(Elf(path)) for path in map(json.loads, paths)}

    answers = in_child(answer)
    os.close(their_questions)
    return questions, answers


def _read(elf: Elf) -> list[GpuCode]:
    try:
        return read_gpu_code(elf)
    except BinaryError:
        return []  # This is no fault, since the loader does not read GPU code.
