"""Reads the line around a matched phrase, and decides whether the match counts and in which role."""

from __future__ import annotations

import re
from typing import NamedTuple

from envdoctor.catalog.faults import FAULTS, Trait
from envdoctor.catalog.signatures import Role, Signature

_CONTEXT = 400  # Bytes kept on each side of a match.

# Notebooks and rich print the source around each frame, which can contain messages that were never raised.
_SOURCE_CODE = (
    r"\s*(?:-*>\s*)?\d+ {2,}\S|\W*│\s+(?:❱\s+)?\d+ [│ ]|\s*raise [\w.]+\("
    r"""|[\s>]+(?:(?:el)?if|with) .*["'].*:\s*$"""
)
# The parameters in a test's name can also look like messages.
TEST_NAME = r"\btest\w*\[[^\]]*"
_FRAME = re.compile(r'File "[^"]+", line \d+')
WARNING_MARK = (
    r"(?i:warn(?:ing)?\b)|\b(?:INFO|DEBUG|VERBOSE)\b|\[[WIV][\]: \d]|: [WI] |^[WI]\d{4} |^[WI] \S+:\d+\]"
    r"|dynamic library '[^']+'; dlerror: "  # TensorFlow prints this only as a warning.
)
# Kubernetes has no level above Warning for its events.
_ERROR_MARK = r"[a-z](?:Error|Exception): |\[E[\]:]|\bWarning\s+Failed(?:[A-Z]\w+\s|\s\s)"


class Hit(NamedTuple):
    fault: str
    role: Role
    line_number: int
    line: str
    ambiguous: bool = False
    note: str = ""

    def quoted(self) -> str:
        return f"line {self.line_number}: {self.line}"


def hit_at(signature: Signature, text: bytes, match: re.Match[bytes], line_number: int) -> Hit | None:
    before, rest = _line_around(text, *match.span())
    line = before + rest
    if signature.where and not re.search(signature.where, line, re.IGNORECASE):
        return None
    if signature.unless and re.search(signature.unless, line, re.IGNORECASE):
        return None
    if re.search(f"{TEST_NAME}$", before) or is_source(line, _line_above(text, match.start())):
        return None
    note = ""
    if "number" in match.re.groupindex:
        from envdoctor.logs.error_numbers import decode

        decoded = decode(int(match["number"]))
        if decoded is None:
            return None
        signature, note = decoded
    role = _role(signature, before.lstrip())
    return Hit(signature.fault, role, line_number, " ".join(line.split()), signature.ambiguous, note)


def is_source(line: str, above: str) -> bool:
    """Whether the line is source code. In a traceback, code follows a frame's line and is indented further."""
    frame = _FRAME.search(above)
    is_quoted = frame and re.match(r"  +(?![\w.]*(?:Error|Exception): )\S", line[frame.start() :])
    return bool(is_quoted or re.match(_SOURCE_CODE, line))


def _line_above(text: bytes, position: int) -> str:
    lines = text[max(position - 2 * _CONTEXT, 0) : position].split(b"\n")
    return lines[-2].decode(errors="replace") if len(lines) > 1 else ""


def _line_around(text: bytes, start: int, end: int) -> tuple[str, str]:
    """The line's text before the match, and from it on. A progress bar's carriage return ends a line too."""
    before = (text[max(start - _CONTEXT, 0) : start] + b".").splitlines()[-1][:-1]
    after = (b"." + text[end : end + _CONTEXT]).splitlines()[0][1:]
    opening = b"..." if len(before) == _CONTEXT else b""
    closing = b"..." if len(after) == _CONTEXT else b""
    rest = text[start:end] + after + closing
    return (opening + before).decode(errors="replace"), rest.decode(errors="replace")


def _role(signature: Signature, before: str) -> Role:
    """The role of a match. A cause that is printed as a warning did not stop the program, so it counts less."""
    if signature.role != Role.CAUSE or not re.search(WARNING_MARK, before) or re.search(_ERROR_MARK, before):
        return signature.role
    return Role.FALLBACK if Trait.FALLS_BACK_TO_CPU in FAULTS[signature.fault].traits else Role.HINT
