"""Finds the known messages in a stream of bytes, in constant memory.

Trying a thousand patterns on every byte would be far too slow, so each block is narrowed twice. Lines that
differ from an earlier one only in their digits are set aside, which is nearly all of a long log. Then only
the phrases whose words all occur in what is left are compiled and searched for.

The "shape" of a line is the line without its digits. A "return" is a carriage return with no newline after it.
"""

from __future__ import annotations

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from envdoctor.catalog import phrases
from envdoctor.catalog.signatures import SIGNATURES, Signature
from envdoctor.logs.hits import Hit, hit_at
from envdoctor.text import TERMINAL_CODE

BLOCK_SIZE = 1 << 18
_OVERLAP = 2000  # Where a long line is cut, this many bytes are read twice, so that no message is split.
_TAIL = 1 << 16
_MOST_SHAPES = 20_000
_MOST_HITS = 12  # For one phrase in one role.
_MOST_MATCHES = 1000  # After this many matches of a phrase, accepted or not, the search for it stops.

_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()  # Text copied from a browser has them.
_CURLY_QUOTES = (
    (rb"\xe2\x80[\x98\x99]", b"'"),
    (rb"\xe2\x80[\x9c\x9d]", b'"'),
)  # Blogs and word processors make them.
_TERMINAL_CODE = re.compile(TERMINAL_CODE.encode())
_PASTED_CODE = re.compile(rb"\[(?:\d\d?;)*\d\d?m")  # Pasting loses the escape byte.


class _Phrase(NamedTuple):
    text: str
    signature: Signature
    words: frozenset[bytes]


@lru_cache(maxsize=None)
def _all_phrases() -> tuple[_Phrase, ...]:
    return tuple(
        _Phrase(phrase, signature, frozenset(phrases.words(phrase.encode())))
        for signature in SIGNATURES
        for phrase in signature.phrases
    )


@lru_cache(maxsize=None)
def _vocabulary() -> frozenset[bytes]:
    return frozenset().union(*(phrase.words for phrase in _all_phrases()))


@lru_cache(maxsize=64)  # Block after block of a long log has the same known words.
def _phrases_within(words: frozenset[bytes]) -> tuple[int, ...]:
    return tuple(key for key, phrase in enumerate(_all_phrases()) if phrase.words and phrase.words <= words)


@lru_cache(maxsize=None)
def _wordless_phrases() -> tuple[tuple[int, bytes], ...]:
    """Those in another script."""
    return tuple((key, phrase.text.encode()) for key, phrase in enumerate(_all_phrases()) if not phrase.words)


class LineScanner:
    def __init__(self) -> None:
        self._hits: list[tuple[Hit, int]] = []  # Each hit, with the number of returns before it.
        self._returns = 0
        self._tail = b""
        self._pending = bytearray()
        self._line_number = 1
        self._seen: set[int] = set()
        self._numbered: dict[int, list[int]] = {}
        self._wanted = dict(enumerate(_all_phrases()))
        self._matches: Counter[int] = Counter()
        self._kept: Counter[tuple[int, int]] = Counter()

    def feed(self, data: bytes) -> None:
        for start in range(0, len(data), BLOCK_SIZE):
            # A log that was truncated while open, or saved by PowerShell, is full of NULs.
            self._pending += data[start : start + BLOCK_SIZE].replace(b"\0", b"")
            if len(self._pending) >= BLOCK_SIZE:
                self._scan_whole_lines()

    def finish(self) -> list[Hit]:
        """The hits, in the log's order."""
        self._scan(bytes(self._pending))
        self._pending.clear()
        hits = (
            hit._replace(line_number=hit.line_number + returns) if self._returns_end_lines else hit
            for hit, returns in self._hits
        )
        return sorted(dict.fromkeys(hits), key=lambda hit: hit.line_number)

    def last_lines(self) -> list[tuple[int, str]]:
        """The last lines of the log that are not blank, with their numbers. Call `finish` first."""
        ends = (b"\n", b"\r") if self._returns_end_lines else (b"\n",)
        text = _plain(self._tail)
        number = self._line_number + self._returns * self._returns_end_lines - sum(map(text.count, ends))
        lines = []
        for line in text.splitlines(keepends=True):
            if (whole := line.decode(errors="replace").rstrip()).strip("` \t"):
                lines.append((number, whole))
            number += line.endswith(ends)
        return lines[len(self._tail) == _TAIL and len(lines) > 1 :]  # The first may be cut.

    @property
    def _returns_end_lines(self) -> bool:
        """Whether returns count as line ends. In a log that has newlines, they only redraw progress bars."""
        return self._returns > 0 and self._line_number - self._tail.endswith(b"\n") == 1

    def _scan_whole_lines(self) -> None:
        recent = -BLOCK_SIZE // 2
        end = self._pending.rfind(b"\n", recent) + 1 or self._pending.rfind(b"\r", recent, -1) + 1
        if end:
            self._scan(bytes(self._pending[:end]))
            del self._pending[:end]
        else:
            self._scan(bytes(self._pending), is_one_line=True)
            del self._pending[:-_OVERLAP]

    def _scan(self, block: bytes, is_one_line: bool = False) -> None:
        if len(self._seen) > _MOST_SHAPES:
            self._seen.clear()
            self._numbered.clear()
        block = _replaced(_replaced(block, _NO_BREAK_SPACE, b" "), b"\r\n", b"\n")
        self._tail = block[-_TAIL:] if len(block) >= _TAIL else (self._tail + block)[-_TAIL:]
        returns = block.count(b"\r") if b"\r" in block else 0
        if is_one_line:  # Each sentence is then treated as a line.
            block = block.replace(b". ", b".\r")
        # Without the space, removing the digits of "\r42\n" would join two line ends into one.
        block = block.replace(b"\r", b"\r ")
        shapes = block.translate(None, phrases.DIGITS).splitlines()
        distinct = set(shapes)
        new = {shape for shape in distinct if hash(shape) not in self._seen}
        self._seen.update(map(hash, new))
        candidates = self._candidates_in(b" ".join(new))
        self._note_where_numbers_matter(new, candidates)
        numbered = {shape for shape in distinct if hash(shape) in self._numbered} if self._numbered else set()
        candidates.update(*(self._numbered[hash(shape)] for shape in numbered))
        if candidates:
            # A traceback's frame tells that the next line is source code.
            frames = {shape for shape in distinct if b'File "' in shape} if b'File "' in block else set()
            text = _without_repeats(block, shapes, new, numbered | frames)
            self._search(candidates & self._wanted.keys(), text, returns > 0)
        self._returns += returns
        self._line_number += block.count(b"\n")

    def _note_where_numbers_matter(self, shapes: set[bytes], keys: set[int]) -> None:
        """Records the shapes that are never skipped, because "exit code 0" must not hide "exit code 137"."""
        keys = {key for key in keys if phrases.has_number(self._wanted[key].text)}
        lowered = [(hash(shape), shape.lower()) for shape in shapes] if keys else []
        for key in keys:
            matching = lowered
            for word in self._wanted[key].words:
                matching = [pair for pair in matching if word in pair[1]]
            for shape_hash, _ in matching:
                self._numbered.setdefault(shape_hash, []).append(key)

    def _candidates_in(self, text: bytes) -> set[int]:
        # Without its digits a colour code ends in "[m", and that letter must not join the next word.
        text = _replaced(_replaced(text.translate(None, b";"), b"[m", b"[m "), b"\\n", b" ")
        present = _vocabulary().intersection(phrases.words(text))
        keys = set(_phrases_within(present))
        if not text.isascii():
            keys.update(key for key, phrase in _wordless_phrases() if phrase in text)
        return keys & self._wanted.keys()

    def _search(self, keys: set[int], block: bytes, has_returns: bool) -> None:
        text = _plain(block)
        lowered = text.lower()
        for key in sorted(keys):
            phrase = self._wanted[key]
            line_number, returns, counted_to = self._line_number, self._returns, 0
            for match in phrases.compiled(phrase.text).finditer(lowered):
                line_number += text.count(b"\n", counted_to, match.start())
                returns += text.count(b"\r", counted_to, match.start()) if has_returns else 0
                counted_to = match.start()
                if not self._keep(key, hit_at(phrase.signature, text, match, line_number), returns):
                    del self._wanted[key]
                    break

    def _keep(self, key: int, hit: Hit | None, returns: int) -> bool:
        """Records a hit, and returns whether to keep searching for its phrase."""
        self._matches[key] += 1
        if hit and self._kept[key, hit.role] < _MOST_HITS:
            self._kept[key, hit.role] += 1
            self._hits.append((hit, returns))
        role = self._wanted[key].signature.role
        return self._matches[key] < _MOST_MATCHES and self._kept[key, role] < _MOST_HITS


def _replaced(text: bytes, old: bytes, new: bytes) -> bytes:
    """Looking for one byte is many times faster than looking for two."""
    return text.replace(old, new) if old[:1] in text else text


def _plain(text: bytes) -> bytes:
    for curly, straight in _CURLY_QUOTES:
        text = re.sub(curly, straight, text)
    return _PASTED_CODE.sub(b"", _TERMINAL_CODE.sub(b"", text))


def _without_repeats(block: bytes, shapes: list[bytes], new: set[bytes], kept: set[bytes]) -> bytes:
    """The block, in which each line with an already seen shape is reduced to its line end."""
    unused = dict.fromkeys(new, True)
    lines = zip(block.splitlines(keepends=True), shapes)
    return b"".join(
        [line if unused.pop(shape, False) or shape in kept else line[-1:] for line, shape in lines]
    )
