"""The errors that envdoctor raises, each with its documented exit status."""

from __future__ import annotations

from typing import Iterable


class EnvdoctorError(Exception):
    """The work could not be completed."""

    exit_status = 3


class InputError(EnvdoctorError, ValueError):
    """Bad usage or input."""

    exit_status = 2


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error for a mistyped name, which suggests the nearest ones."""
    import difflib

    choices = sorted(known)
    typed = name.lower()
    nearest = difflib.get_close_matches(typed, choices) or [each for each in choices if typed in each][:3]
    hint = f"Did you mean {' or '.join(nearest)}?" if nearest else f"Choose from: {', '.join(choices)}."
    return InputError(f"unknown {kind} {name!r}. {hint}")
