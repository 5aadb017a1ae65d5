"""Reads the line around a matched phrase, and decides whether the match counts and in which role."""

from __future__ import annotations

import re
from typing import NamedTuple

from envdoctor.catalog.faults import FAULTS, Trait
from envdoctor.catalog.signatures import Role, Signature

_CONTEXT = 400  # Bytes kept on each side of a match.

# Notebooks and rich print the source around each frame, which can contain messages that were never raised.
_SOURCE_CODE = (
    r"\s*(?:-*>\s*)?\d+ {2,}\S|-+> ?\d+ \S|\W*│\s+(?:❱\s+)?\d+ [│ ]|\s*raise [\w.]+\("
    r"""|[\s>]+(?:(?:el)?if|with) .*["'].*:\s*$"""
)
# The parameters in a test's name can also look like messages.
TEST_NAME = r"\btest\w*\[[^\]]*"
_FRAME = re.compile(r'(?:File "|^)[^"]+", line \d+')
WARNING_MARK = (
    r"(?i:warn(?:ing)?\b)|\b(?:INFO|DEBUG|VERBOSE)\b|\[[WIV][\]: \d]|: [WI] |^[WI]\d{4} |^[WI] \S+:\d+\]"
    r"|dynamic library '[^']+'; dlerror: "  # TensorFlow prints this only as a warning.
)
# Neither NCCL nor Kubernetes' events have a level above a warning, and the loader's refusal ends a process.
_ERROR_MARK = (
    r"NCCL WARN|exited with|error while loading shared|[a-z](?:Error|Exception): |\[E[\]:]"
    r"|\bWarning\s+Failed(?:[A-Z]\w+\s|\s\s)"
)
_NOISE = "noise.optional-library"
_OPTIONAL_FEATURES = (
    # JAX tries every kind of accelerator.
    r"^(?!.*Error: Unable to).*Unable to initialize backend '(?!cuda|gpu)"
    r"|\bINFO\b.*Unable to initialize backend .*GpuAllocatorConfig"
    # DeepSpeed links test programs, to see which of its extensions it could build.
    r"|libcufile\.so[.\d]*: undefined reference|needed by \S*libcufile\.so|cannot find -l(?:aio|cufile)\b"
)
# A library says that it can do without one of these, and logs the traceback of its attempt too.
_ANNOUNCED = {
    "FFmpeg": r"OSError: lib(?:av|sw)\w+\.so|FFmpeg extension is not available",
    "A matching Triton": r"No module named 'triton'",
}
GUESSED = "This message is not a known one, and was recognized by its words."


class Hit(NamedTuple):
    fault: str
    role: Role
    line_number: int
    line: str
    ambiguous: bool = False
    note: str = ""
    is_warning: bool = False  # Whether it is a hint only because it was printed as a warning.
    is_incident: bool = False

    def quoted(self) -> str:
        return f"line {self.line_number}: {self.line}"


def hit_at(signature: Signature, text: bytes, match: re.Match[bytes], line_number: int) -> Hit | None:
    before, rest = _line_around(text, *match.span())
    line = before + rest
    if not signature.applies_to(line):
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
    is_warning = role == Role.HINT and signature.role != Role.HINT
    traits = signature.ambiguous, note, is_warning, signature.is_incident
    return Hit(signature.fault, role, line_number, " ".join(line.split()), *traits)


def preferring_incidents(hits: list[Hit]) -> list[Hit]:
    known = {hit.line_number for hit in hits if hit.is_incident}
    return [hit for hit in hits if hit.is_incident or hit.line_number not in known]


def mark_optional(hits: list[Hit]) -> list[Hit]:
    """The hits, with the errors of optional features that libraries try at start-up marked as noise."""
    announced = "\n".join(hit.line for hit in hits if hit.fault == _NOISE)
    harmless = "|".join(
        [_OPTIONAL_FEATURES, *(error for name, error in _ANNOUNCED.items() if name in announced)]
    )
    return [
        hit._replace(fault=_NOISE, role=Role.NOISE) if re.search(harmless, hit.line) else hit for hit in hits
    ]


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
