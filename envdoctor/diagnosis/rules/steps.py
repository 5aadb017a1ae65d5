"""Failed steps of live probes. Smoke tests, and importing TVM together with torch, have their own rules."""

from __future__ import annotations

from envdoctor.diagnosis.context import Context
from envdoctor.diagnosis.failed_steps import cause_of, ending, last_words, merge_failure
from envdoctor.findings import Affected, Finding, Severity, finding
from envdoctor.probes.actions import Action
from envdoctor.probes.records import Step
from envdoctor.snapshot.schema import import_probe
from envdoctor.snapshot.steps import describe

_DRIVER_PROBES = ("machine", "kernel")


def add_failures(context: Context, findings: list[Finding]) -> None:
    for probe, steps in context.steps.items():
        for step in steps:
            if step["outcome"] == "passed" or step["kind"] in ("smoke-test", "import-together"):
                continue
            affected, who = _affected(context, probe, step)
            if affected:
                cause, severity = cause_of(step), _severity(context, probe, step)
                summary = f"{who}: the step '{describe(Action.of(step))}' {ending(step)}"
                evidence = (f"{cause.summary}.", *last_words(step))
                failure = finding(
                    severity, cause.id, summary, affected, *evidence, *cause.fixes, files=cause.files
                )
                merge_failure(findings, step, failure)


def _affected(context: Context, probe: str, step: Step) -> tuple[Affected, str]:
    """What the failure breaks, and what to call the probe."""
    if probe in _DRIVER_PROBES:
        return context.driver_users, "the driver probe"
    if step["backends"]:
        return Affected(tuple(name for name in step["backends"] if name in context.offered)), probe
    if probe in context.packages:
        return context.packages[probe].everything, probe
    module = next((name for name in context.survey["imports"] if import_probe(name) == probe), probe)
    return Affected(modules=(module,)), module


def _severity(context: Context, probe: str, step: Step) -> Severity:
    """A failure of the driver probe is only a warning if a backend went on to work on the GPU."""
    if probe not in _DRIVER_PROBES:
        return "error"
    passed = (each for steps in context.steps.values() for each in steps if each["outcome"] == "passed")
    gpu_works = any(each["backends"] and Action.of(each).on_gpu for each in passed)
    return "warning" if gpu_works or not Action.of(step).on_gpu or step["kind"] == "ask-nvml" else "error"
