"""Bare CUDA error numbers. The runtime renumbered most of its errors at CUDA 10.1."""

from __future__ import annotations

from functools import lru_cache

from envdoctor.catalog import tables
from envdoctor.catalog.signatures import SIGNATURES, Signature


@lru_cache(maxsize=None)
def decode(number: int) -> tuple[Signature, str] | None:
    """The signature that the error's name would match, and a sentence that gives the name."""
    rows = tables.cuda_errors()
    readings = [(row.name, "") for row in rows if row.new_number == number] or [
        (row.name, f" in the numbering before CUDA 10.1 (now {row.new_number})")
        for row in rows
        if row.old_number == number
    ]
    for name, numbering in readings:
        for signature in SIGNATURES:
            if name in signature.phrases:
                return signature, f"CUDA error {number} is {name}{numbering}."
    return None
