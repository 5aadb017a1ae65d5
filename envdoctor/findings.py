"""The one shape in which every command reports a fault."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


@dataclass(frozen=True)
class Fix:
    description: str
    command: str | None = None
    """A shell line to paste. Whatever came from outside is quoted."""


@dataclass(frozen=True)
class Finding:
    id: str
    severity: Severity
    summary: str
    backends: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()
    fixes: tuple[Fix, ...] = ()
    named: tuple[str, ...] = ()
    """The imports and files that it breaks."""

    def headline(self) -> Finding:
        return Finding(self.id, self.severity, self.summary, self.backends)

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "severity": self.severity,
            "summary": self.summary,
            "backends": list(self.backends),
            "evidence": list(self.evidence),
            "fixes": [{"description": fix.description, "command": fix.command} for fix in self.fixes],
        }
