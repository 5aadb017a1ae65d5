"""How a fault shows in a log."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple


class Role(IntEnum):
    """What a message is worth, most telling first."""

    CAUSE = 0
    """It names why something failed."""
    FALLBACK = 1
    """The program lost its GPU and may have gone on. That is the failure unless the log has another."""
    SYMPTOM = 2
    """Many faults end this way."""
    HINT = 3
    """It matters only if something that it can explain has failed."""
    NOISE = 4
    OWN_BUG = 5
    """A mistake in the program or its data, which also explains the symptoms after it."""
    FAILURE = 6
    """Something failed, and the message does not say why."""
    SUCCESS = 7
    STOPPED = 8
    """A scheduler ended the job, which explains the kills after it."""


class Signature(NamedTuple):
    fault: str
    """Empty for the roles that name no fault, and where the message's error number decides."""
    phrases: str
    """One to a line, in the language of `envdoctor.logs.phrases`."""
    role: Role = Role.CAUSE
    where: str = ""
    """A regular expression that the line must match too, in any case."""
    unless: str = ""
    ambiguous: bool = False
    """The message fits all of the fault's causes."""

    def spellings(self) -> list[str]:
        return [line.strip() for line in self.phrases.strip().splitlines()]


def ended_by(signal: int) -> str:
    """The phrases in which shells, launchers and schedulers report a death by a signal."""
    labels = ("exit code", "exitcode", "exit status", "return code", "returncode", "with code")
    codes = [f"{label} {code}" for label in labels for code in (128 + signal, -signal)]
    signals = [f"{word} signal {signal}" for word in ("with", "by", "on", "received", "caught")]
    return "".join(f"\n{phrase}" for phrase in [*codes, *signals])
