"""Copies a log into a bundle, scrubbed and explained, in bounded memory."""

from __future__ import annotations

import re
from collections import Counter, deque
from typing import IO, Iterable, Iterator, NamedTuple

from charset_normalizer import from_bytes

from envdoctor.errors import InputError
from envdoctor.logs import Explanation, Scanner
from envdoctor.phrases import counted, memory
from envdoctor.snapshot.scrubbing.credentials import DANGLING_NAME, KEY_BEGINS, LONGEST_KEY
from envdoctor.snapshot.scrubbing.scrubber import Scrubber

KEPT_START = 1 << 30
KEPT_END = 16 << 20
LONGEST_LINE = 16 << 20
_BLOCK = 1 << 18
_LONGEST_ENTRY = 4 << 10  # The size of a secret's name together with its values on the next lines.
# Colour codes would make a text look binary. So would the zeros in a log that was truncated while open.
_NOT_TEXT = re.compile(rb"\x1b\[[0-9;]{0,40}m|\0\0(?:\0{14}){1,9999}")
_MOST_NOISE = 0.9  # On charset-normalizer's scale, where compressed data and weights are above 1.
# A wrong guess hides no secret: UTF-16 is chosen only with a byte order mark, and the others agree on ASCII.
_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp932", "cp949", "cp1251", "cp1252", "cp866"]


class CopiedLog(NamedTuple):
    explanation: Explanation | None  # It is None if no part of the log could be read.
    left_out: list[str]


def copy_log(source: IO[bytes], name: str, target: IO[bytes], scrubber: Scrubber) -> CopiedLog:
    scanner = Scanner()
    lost: Counter[str] = Counter()
    end: deque[bytes] = deque()
    written = waiting = 0
    for text in _whole_lines(_decoded(source, name, lost), lost):
        data = scrubber.text(text).encode()
        scanner.feed(data)
        if written < KEPT_START:
            written += target.write(data)
            continue
        end.append(data)
        waiting += len(data)
        while waiting - len(end[0]) >= KEPT_END:
            waiting -= len(end[0])
            lost["middle"] += len(end.popleft())
    if lost["middle"]:
        target.write(f"[envdoctor left out {memory(lost['middle'])} here]\n".encode())
    target.writelines(end)
    reasons = {
        "binary": f"{counted(lost['binary'], 'byte')} of compressed or binary data, which can't be scrubbed",
        "long": f"{counted(lost['long'], 'line')} of over {memory(LONGEST_LINE)}",
        "middle": f"{memory(lost['middle'])} after the first {memory(KEPT_START)}, though it was explained",
    }
    left_out = [reason for kind, reason in reasons.items() if lost[kind]]
    return CopiedLog(None if left_out and not written else scanner.finish(), left_out)


def _whole_lines(texts: Iterable[str], lost: Counter[str]) -> Iterator[str]:
    """Regroups the text into blocks of whole lines, so that no secret is split between two blocks."""
    pending, skipping = "", False
    for text in texts:
        pending += text
        if skipping:
            _, newline, rest = pending.partition("\n")
            pending, skipping = newline + rest, not newline
        cut = _after_last_line(pending, len(pending))
        names = list(DANGLING_NAME.finditer(pending, max(cut - _LONGEST_ENTRY, 0), cut))
        if names:
            cut = _after_last_line(pending, names[-1].start())
        key = pending.find(KEY_BEGINS, max(cut - LONGEST_KEY, 0), cut)
        if key >= 0:
            cut = _after_last_line(pending, key)
        if cut:
            yield pending[:cut]
            pending = pending[cut:]
        elif len(pending) > LONGEST_LINE:
            lost["long"] += 1
            pending, skipping = "", True
    yield pending


def _after_last_line(text: str, end: int) -> int:
    return max(text.rfind("\n", 0, end), text.rfind("\r", 0, end)) + 1


def _decoded(source: IO[bytes], name: str, lost: Counter[str]) -> Iterator[str]:
    byte_order_mark = b""  # Only the first block has it, so it is added to the later ones.
    while block := _read(source, name):
        # A UTF-16 log that was cut short may end in half a character, which must not spoil the rest.
        end = len(block) - 1 if len(block) % 2 and block[-1:].isascii() else len(block)
        data = byte_order_mark + _NOT_TEXT.sub(b"", block[:end])
        text = from_bytes(
            data, threshold=_MOST_NOISE, cp_isolation=_ENCODINGS, preemptive_behaviour=False
        ).best()
        if text is None:
            lost["binary"] += len(block)
            continue
        if text.encoding == "utf_16":
            byte_order_mark = data[:2]
        yield str(text) + block[end:].decode()


def _read(source: IO[bytes], name: str) -> bytes:
    """The next block. So that no character is split, it has an even length and ends in a byte such as a space."""
    try:
        block = bytearray(source.read(_BLOCK))
        while block and block[-1] >= ord("0") and len(block) < 2 * _BLOCK and (more := source.read(2)):
            block += more
    except OSError as error:
        raise InputError(f"--log {name}: {error.strerror}") from None
    return bytes(block)
