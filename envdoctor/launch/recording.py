"""Keeps the important parts of a command's output, in constant memory.

Those are its start, its end, and the lines between them that show a known fault or mention an error.
Only that middle part is scanned while the command runs, so a command with little output pays nothing.
"""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING, Iterator

if TYPE_CHECKING:
    from envdoctor.logs.hits import Hit
    from envdoctor.logs.scanner import LineScanner

_HEAD = 1 << 20
_TAIL = 2 << 20
_MIDDLE = 1 << 20
_PIECE = 1 << 17
_LONGEST_LINE = 1000
_MOST_ERROR_LINES = 40  # This limit for each piece bounds the cost of a flood of errors.
_ERROR_WORDS = (b"rror", b"ERROR")


class Recording:
    def __init__(self) -> None:
        self._head, self._middle = bytearray(), bytearray()
        self._tail = deque([bytearray()])
        self._tail_size = 0
        self._left_out = 0
        self._shapes: set[int] = set()
        self._scanner: LineScanner | None = None
        self._hits: set[Hit] = set()

    def add(self, data: bytes) -> None:
        if len(self._head) < _HEAD:
            self._head += data
            return
        self._tail_size += len(data)
        if len(self._tail[-1]) >= _PIECE:  # Pieces end with a line, where there is one.
            end = data.find(b"\n") + 1
            self._tail[-1] += data[:end]
            self._tail.append(bytearray(data[end:]))
        else:
            self._tail[-1] += data
        while self._tail_size - len(self._tail[0]) > _TAIL:
            self._drop(self._tail.popleft())

    def contents(self) -> bytes:
        gap = f"\n[envdoctor: {self._left_out} bytes are left out here, except for these lines]\n".encode()
        middle = [gap, self._middle, b"[envdoctor: the last of the output follows]\n"]
        return b"".join([self._head, *(middle if self._left_out else ()), *self._tail])

    def _drop(self, piece: bytearray) -> None:
        self._tail_size -= len(piece)
        self._left_out += len(piece)
        with suppress(Exception):  # A bug in the scanner must not end the job.
            for line in self._known_messages(bytes(piece)):
                self._keep(line)
        if len(self._middle) >= _MIDDLE:
            return
        for line in _error_lines(piece):
            if _shape(line) not in self._shapes:
                self._keep(line)

    def _known_messages(self, piece: bytes) -> list[bytes]:
        """The new lines with a known message. All can be kept, because the scanner limits repeats."""
        from envdoctor.logs.scanner import LineScanner

        self._scanner = self._scanner or LineScanner()
        self._scanner.feed(piece)
        new = [hit for hit in self._scanner.finish() if hit not in self._hits]
        self._hits.update(new)
        return list(dict.fromkeys(hit.line.encode() for hit in new))

    def _keep(self, line: bytes) -> None:
        self._shapes.add(_shape(line))
        self._middle += line + b"\n"


def _error_lines(piece: bytearray) -> Iterator[bytes]:
    for word in _ERROR_WORDS:
        end = 0
        for _ in range(_MOST_ERROR_LINES):
            found = piece.find(word, end)
            if found < 0:
                break
            before = piece[max(found - _LONGEST_LINE, 0) : found].rpartition(b"\n")[2]
            rest = piece[found : found + _LONGEST_LINE].partition(b"\n")[0]
            yield bytes(before + rest)
            end = found + len(rest)


def _shape(line: bytes) -> int:
    """A hash that is the same for lines that differ only in digits and spaces."""
    return hash(line.translate(None, b"0123456789 \t\r"))
