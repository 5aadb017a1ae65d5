"""What the readers of details share."""

from __future__ import annotations

from types import MappingProxyType
from typing import Callable, Dict, Mapping, NamedTuple, Sequence

from envdoctor.text import first

USUAL_CUDA = 12  # For a library whose name fits several.
Values = Mapping[str, Sequence[str]]


class Details(NamedTuple):
    summary: str = ""  # If it is empty, the fault's title is used.
    notes: tuple[str, ...] = ()
    values: Values = MappingProxyType({})  # For the fault's cures.
    files: tuple[str, ...] = ()  # The libraries that the log names.


Readers = Dict[str, Callable[[str, str], Details]]  # By fault. Each reads the fault's own lines, and the log.


def sm_in(text: str) -> int:
    """The architecture that a message names, or 0."""
    digits = first(
        text,
        r"capability:? \(?(?:sm_)?([1-9]\d?(?:\.|, )?\d)\b",
        r"(?:compute|sm)_([1-9]\d\d?)[af]?\b",
        r"arch \((\d\d?\.\d)",
    )
    sm = int("".join(filter(str.isdigit, digits)) or 0)
    return sm if sm >= 20 else 0


def python_version_in(log: str) -> str:
    digits = first(
        log,
        r"(?i)[/\\]python(3\.?\d\d?)(?:[/\\-])",
        r"cpython-(3\d\d?)\b",
        r"(?i)\bc?python:? (3\.\d\d?)\.\d",
    )
    return digits and f"3.{digits[1:].lstrip('.')}"
