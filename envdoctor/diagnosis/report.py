"""The outcome of a check: a verdict for each backend, and the findings behind them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from envdoctor.catalog.drivers import driver_text
from envdoctor.catalog.packages import BACKENDS, backend
from envdoctor.diagnosis.context import Context
from envdoctor.diagnosis.judge import INCOMPLETE, judge
from envdoctor.errors import EnvdoctorError
from envdoctor.findings import JSON_SCHEMA, Finding
from envdoctor.snapshot.schema import Snapshot, import_probe
from envdoctor.versions import dotted

Status = Literal["ok", "broken", "unverified", "absent"]
AnyReport = TypeVar("AnyReport", bound="Report")


@dataclass(frozen=True)
class Verdict:
    status: Status
    version: str | None = None
    cuda: str | None = None


@dataclass
class Report:
    context: Context
    findings: list[Finding]
    ignored: list[Finding]
    backends: dict[str, Verdict]

    @classmethod
    def of(cls: type[AnyReport], snapshot: Snapshot) -> AnyReport:
        context = Context(snapshot)
        found, ignore = judge(context), context.criteria["ignore"]
        kept = [each for each in found if each.id not in ignore]
        ignored = [each for each in found if each.id in ignore]
        return cls(context, kept, ignored, {name: _verdict(context, kept, name) for name in BACKENDS})

    @property
    def snapshot(self) -> Snapshot:
        return self.context.snapshot

    @property
    def errors(self) -> list[Finding]:
        return [each for each in self.findings if each.severity == "error"]

    @property
    def faults(self) -> list[Finding]:
        """The errors and warnings."""
        return [each for each in self.findings if each.severity != "info"]

    @property
    def is_complete(self) -> bool:
        return all(each.id != INCOMPLETE for each in (*self.findings, *self.ignored))

    def usable(self, name: str) -> bool:
        """True if the backend ran and gave the right numbers, or was not meant to run and has no known fault."""
        status = self.backends[backend(name).name].status
        meant_to_run = not self.context.criteria["quick"] and not self.context.hardware.imagined
        return status == "ok" or (status == "unverified" and not meant_to_run and self.is_complete)

    @property
    def required(self) -> list[str]:
        """Everything that the command names: backends, imports, models and plugins."""
        preflight = self.snapshot["preflight"]
        files = [*preflight["models"], *preflight["plugins"]] if preflight else []
        return [*self.context.criteria["require"], *self.context.survey["imports"], *files]

    @property
    def unmet(self) -> dict[str, str]:
        """What is required and not usable, each with its status."""
        backends = self.context.criteria["require"]
        unmet: dict[str, str] = {
            name: self.backends[name].status for name in backends if not self.usable(name)
        }
        for name in self.required[len(backends) :]:
            failed = self.context.has_failed_step(import_probe(name))
            if failed or any(self._breaks(each, name) for each in self.errors):
                unmet.setdefault(name, "not usable")
        return unmet

    def concerns_required(self, found: Finding) -> bool:
        return any(name in found.backends or self._breaks(found, name) for name in self.required)

    def _breaks(self, found: Finding, name: str) -> bool:
        """Whether a finding breaks a module or file. A model has to work only in the required runtimes."""
        runtimes = {each for each in self.context.criteria["require"] if BACKENDS[each].runs_models}
        is_for_other_runtimes = runtimes and found.backends and runtimes.isdisjoint(found.backends)
        return name in found.affected.modules or (name in found.affected.files and not is_for_other_runtimes)

    @property
    def passed(self) -> bool:
        ignores_errors = bool(self.context.criteria["require"])  # Then only what is required counts.
        return self.is_complete and not self.unmet and (ignores_errors or not self.errors)

    @property
    def exit_status(self) -> int:
        return 0 if self.passed else 1 if self.is_complete else EnvdoctorError.exit_status

    def to_dict(self) -> dict[str, Any]:
        hardware, python = self.context.hardware, self.context.survey["python"]
        return {
            "schema": JSON_SCHEMA,
            "passed": self.passed,
            "image": self.snapshot["image"],
            "python": {"executable": python["executable"], "version": python["version"]},
            "hardware": {
                "gpus": [{"name": gpu.name, "sm": gpu.sm} for gpu in hardware.gpus],
                "driver": driver_text(hardware.driver) or None,
                "cuda": dotted(hardware.cuda) or None,
                "imagined": hardware.imagined,
            },
            "backends": {name: vars(verdict) for name, verdict in self.backends.items()},
            "findings": [each.to_dict() for each in self.findings],
            "ignored": [each.to_dict() for each in self.ignored],
        }


def _verdict(context: Context, findings: list[Finding], name: str) -> Verdict:
    component = context.packages.get(BACKENDS[name].package)
    if component is None or name not in component.record["backends"]:
        return Verdict("absent")
    steps = [step for steps in context.steps.values() for step in steps if name in step["backends"]]
    status: Status = "ok" if any(step["verifies"] for step in steps) else "unverified"
    has_error = any(each.severity == "error" and name in each.backends for each in findings)
    if has_error or any(step["outcome"] != "passed" for step in steps):
        status = "broken"
    cuda = dotted(context.cuda_of(component)) if name in context.gpu_backends else ""
    return Verdict(status, component.record["version"], cuda or None)
