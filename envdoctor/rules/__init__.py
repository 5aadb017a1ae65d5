"""Pure functions from a snapshot to findings. Nothing here reads a file or a variable, or starts a process."""

from __future__ import annotations

from contextlib import contextmanager
from dataclasses import replace
from typing import Iterator

from envdoctor.catalog.backends import BACKENDS
from envdoctor.catalog.faults import FAULTS
from envdoctor.findings import SEVERITIES, Finding
from envdoctor.phrases import file_name
from envdoctor.rules import (
    architecture,
    companions,
    cudnn,
    driver,
    driver_version,
    image,
    linking,
    missing,
    orders,
    packaging,
    resources,
    tensorrt,
    toolkit,
    triage,
    tvm,
)
from envdoctor.rules.case import Case
from envdoctor.rules.live import with_failed_steps

RULES = (
    packaging,
    companions,
    missing,
    linking,
    orders,
    image,
    driver,
    driver_version,
    cudnn,
    tensorrt,
    architecture,
    toolkit,
    resources,
    triage,
    tvm,
)


INCOMPLETE = "check.incomplete"


def judge(case: Case) -> list[Finding]:
    """The gravest first, and among those the root cause first."""
    findings: list[Finding] = []
    crashes: list[Finding] = []
    for rule in RULES:
        with _guarded(rule.__name__, crashes):
            findings += (_with_dependents(case, finding) for finding in rule.judge(case))
    rank = {fault: position for position, fault in enumerate(FAULTS)}
    findings.sort(key=lambda each: rank[each.id])
    for weigh in (with_failed_steps, triage.with_ladder):
        with _guarded(weigh.__module__, crashes):
            findings = [_with_dependents(case, finding) for finding in weigh(case, findings)]
    preflight = case.snapshot.get("preflight")
    if preflight:  # Last, since a model's fault explains no failure of a backend, and spreads to no other.
        from envdoctor.rules import models

        with _guarded(models.__name__, crashes):
            findings += models.judge(case, preflight)
    findings.sort(key=lambda each: (SEVERITIES.index(each.severity), rank[each.id]))
    return [
        replace(
            each,
            backends=tuple(name for name in BACKENDS if name in each.backends),
            named=(*each.named, *(name for name in each.backends if name not in BACKENDS)),
        )
        for each in (*crashes, *findings)
    ]


@contextmanager
def _guarded(rule: str, crashes: list[Finding]) -> Iterator[None]:
    """A rule that raises becomes one finding, and the other rules still run."""
    try:
        yield
    except Exception as error:
        import traceback

        frame = traceback.extract_tb(error.__traceback__)[-1]
        summary = f"The check is incomplete: envdoctor's rule '{rule.rpartition('.')[2]}' crashed"
        evidence = f"{type(error).__name__}: {error} ({file_name(frame.filename)}, line {frame.lineno})"
        crashes.append(Finding(INCOMPLETE, "error", summary, (), (evidence,), FAULTS[INCOMPLETE].remedies))


def _with_dependents(case: Case, finding: Finding) -> Finding:
    broken = list(finding.backends)
    for subject in case.subjects:
        if set(subject.package["imports"] or ()) & set(broken):
            broken += subject.everything
    broken += (name for name in case.offered if name in BACKENDS and set(BACKENDS[name].needs) & set(broken))
    return replace(finding, backends=tuple(dict.fromkeys(broken)))
