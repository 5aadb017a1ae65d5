"""Compares computed numbers with known ones."""

from __future__ import annotations

from typing import Sequence


class WrongResultError(Exception):
    """The computation ran, and its numbers are wrong."""


def compare(actual: Sequence[float], expected: Sequence[float], tolerance: float = 1e-3) -> None:
    if len(actual) != len(expected):
        raise WrongResultError(f"{len(actual)} values came back, and {len(expected)} were expected")
    for position, (got, wanted) in enumerate(zip(actual, expected)):
        if not abs(got - wanted) <= tolerance * max(1, abs(wanted)):  # Written so that NaN fails.
            raise WrongResultError(f"value {position} is {got:.6g}, and should be {wanted:.6g}")
