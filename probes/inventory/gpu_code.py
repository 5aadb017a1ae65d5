"""Reads the GPU code of large libraries on another core, while the survey resolves their symbols."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from typing import NoReturn

from ..binary.elf import Elf
from ..binary.fatbin import read_gpu_code
from ..binary.file import BinaryError
from ..records import GpuCode

_SMALLEST_FOR_CHILD = 32 << 20


class GpuCodeReader:
    """Call `expect` for each file that is opened, and `code` only after the last of them."""

    def __init__(self) -> None:
        self._pipes: tuple[int, int] | None = None
        self._read_ahead: dict[str, list[GpuCode]] = {}

    def expect(self, elf: Elf) -> None:
        if elf.size < _SMALLEST_FOR_CHILD:
            return
        with suppress(OSError):  # Whatever the child does not deliver is read here.
            self._pipes = self._pipes or _start_child()
            os.write(self._pipes[0], json.dumps(elf.path).encode() + b"\n")

    def code(self, elf: Elf) -> list[GpuCode]:
        if self._pipes:
            (questions, answers), self._pipes = self._pipes, None
            os.close(questions)
            with open(answers) as stream, suppress(ValueError):
                self._read_ahead.update(json.load(stream))
        return self._read_ahead[elf.path] if elf.path in self._read_ahead else _read(elf)


def _start_child() -> tuple[int, int]:
    (their_questions, questions), (answers, their_answers) = os.pipe(), os.pipe()
    if not os.fork():
        os.close(questions)
        _answer(their_questions, their_answers)
    os.close(their_questions)
    os.close(their_answers)
    return questions, answers


def _answer(questions: int, answers: int) -> NoReturn:
    try:
        with open(questions) as paths, open(answers, "w") as stream:
            stream.write(json.dumps({path: _read(Elf(path)) for path in map(json.loads, paths)}))
    finally:
        os._exit(0)


def _read(elf: Elf) -> list[GpuCode]:
    try:
        return read_gpu_code(elf)
    except BinaryError:
        return []  # This is no fault, since the loader does not read GPU code.
