"""Reads a log and names the root cause of its failure."""

from __future__ import annotations

import re
from typing import IO

from envdoctor.errors import InputError
from envdoctor.logs.explanation import Explanation
from envdoctor.logs.hits import mark_optional
from envdoctor.logs.ranking import ends_in_a_bug, has_no_known_cause, judge
from envdoctor.logs.scanner import BLOCK_SIZE, LineScanner

__all__ = ["Explanation", "Scanner", "explain_stream", "explain_text"]

_ARCHIVE = re.compile(rb"\x1f\x8b\x08|PK\x03\x04|\xfd7zXZ|\x28\xb5\x2f\xfd|BZh\d1AY")


class Scanner:
    """Explains output as it arrives, in pieces of any size."""

    def __init__(self) -> None:
        self._lines = LineScanner()
        self._is_empty = True

    def feed(self, data: bytes) -> None:
        self._is_empty = self._is_empty and not data.strip()
        self._lines.feed(data)

    def finish(self) -> Explanation:
        if self._is_empty:
            return Explanation(log_is_empty=True)
        hits = mark_optional(self._lines.finish())
        if has_no_known_cause(hits):
            from envdoctor.logs.paraphrases import read_paraphrase

            paraphrase = read_paraphrase(self._lines.last_lines(), hits)
            if paraphrase and not ends_in_a_bug(hits, after=paraphrase):
                hits.append(paraphrase)
        return judge(hits)


def explain_stream(log: IO[bytes]) -> Explanation:
    scanner = Scanner()
    block = log.read(BLOCK_SIZE)
    if _ARCHIVE.match(block):
        raise InputError(
            "the log is compressed. Unpack it first, as in: zcat job.log.gz | envdoctor explain -"
        )
    while block:
        scanner.feed(block)
        block = log.read(BLOCK_SIZE)
    return scanner.finish()


def explain_text(text: str) -> Explanation:
    scanner = Scanner()
    scanner.feed(text.encode(errors="replace"))
    return scanner.finish()
