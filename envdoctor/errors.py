"""The errors that envdoctor raises, each with the exit status of the contract."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterable

if TYPE_CHECKING:
    from envdoctor.report import Report


class EnvdoctorError(Exception):
    """The work could not be completed."""

    exit_status = 3


class InputError(EnvdoctorError, ValueError):
    """Bad usage or input."""

    exit_status = 2


class UnusableError(EnvdoctorError):
    """A required backend is not usable."""

    exit_status = 1

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report
        self.findings = [each for each in report.findings if report.concerns_required(each)]

    def __str__(self) -> str:
        lines = [f"{name} is {status}" for name, status in self.report.unmet.items()]
        for finding in self.findings:
            lines.append(f"{finding.summary} [{finding.id}]")
            lines += (f"  fix: {fix.command or fix.description}" for fix in finding.fixes[:1])
        return "\n".join(lines)


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error for a mistyped name, which suggests the nearest ones."""
    import difflib

    choices = sorted(known)
    typed = name.lower()
    nearest = difflib.get_close_matches(typed, choices) or [each for each in choices if typed in each][:3]
    hint = f"Did you mean {' or '.join(nearest)}?" if nearest else f"Choose from: {', '.join(choices)}."
    return InputError(f"unknown {kind} {name!r}. {hint}")
