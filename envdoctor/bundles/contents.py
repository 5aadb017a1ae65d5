"""The members of a bundle that come from its report."""

from __future__ import annotations

import json
from typing import Iterator

from envdoctor.bundles.repros import repro_files
from envdoctor.diagnosis.report import Report
from envdoctor.probes.actions import Action
from envdoctor.probes.records import Step
from envdoctor.snapshot.archive import SNAPSHOT_MEMBER
from envdoctor.snapshot.files import encode_snapshot
from envdoctor.snapshot.steps import describe
from envdoctor.text import printable


def members_of(report: Report) -> Iterator[tuple[str, bytes]]:
    """The name and contents of each file. The report must already be scrubbed."""
    snapshot = report.snapshot
    yield SNAPSHOT_MEMBER, encode_snapshot(snapshot)
    yield "findings.json", as_json(report.to_dict())
    distributions = sorted(snapshot["survey"]["distributions"].items())
    yield "packages.txt", _as_text([f"{name}=={each['version']}" for name, each in distributions])
    steps = ((probe, step) for probe, steps in snapshot["steps"].items() for step in steps)
    yield "probes.txt", _as_text([line for probe, step in steps for line in _step_lines(probe, step)])
    yield from repro_files(report).items()


def as_json(document: object) -> bytes:
    return json.dumps(document, indent=2).encode() + b"\n"


def _as_text(lines: list[str]) -> bytes:
    return "".join(printable(line) + "\n" for line in lines).encode()


def _step_lines(probe: str, step: Step) -> Iterator[str]:
    status = "" if step["status"] is None else f" ({step['status']})"
    yield f"{probe}: {describe(Action.of(step))}: {step['outcome']}{status}"
    yield from (f"    {line}" for text in (step["output"], step["error"]) for line in text.splitlines())
