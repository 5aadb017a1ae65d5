"""What the API returns and raises."""

from __future__ import annotations

import os
from typing import Mapping

from envdoctor.diagnosis import report
from envdoctor.errors import EnvdoctorError
from envdoctor.snapshot.schema import Snapshot


class Report(report.Report):
    """A report that can also be saved and shared."""

    secrets: Mapping[str, str] = {}  # The variables that were set in an image.

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the scrubbed snapshot. `check(snapshot=path)` can judge it again on any machine."""
        from envdoctor.snapshot.files import save_snapshot

        save_snapshot(self.scrubbed_snapshot(), path)

    def to_markdown(self) -> str:
        """The report as scrubbed Markdown, to paste into a bug report."""
        from envdoctor.render.markdown import as_markdown

        return as_markdown(Report.of(self.scrubbed_snapshot()))

    def scrubbed_snapshot(self) -> Snapshot:
        from envdoctor.snapshot.scrubbing.scrubber import Scrubber

        return Scrubber(self.context.survey["distributions"], self.secrets).snapshot(self.snapshot)


class UnusableError(EnvdoctorError):
    """Something that is required is not usable."""

    exit_status = 1

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report
        self.findings = list(filter(report.concerns_required, report.findings))

    def __str__(self) -> str:
        lines = [f"{name} is {status}" for name, status in self.report.unmet.items()]
        for finding in self.findings:
            lines.append(f"{finding.summary} [{finding.id}]")
            lines += (f"  fix: {fix.command or fix.description}" for fix in finding.fixes[:1])
        return "\n".join(lines)
