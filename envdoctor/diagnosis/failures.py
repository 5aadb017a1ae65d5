"""The loader's problems that matter to a component."""

from __future__ import annotations

from typing import NamedTuple

from envdoctor.diagnosis.context import Component, Context
from envdoctor.findings import Affected, Severity
from envdoctor.probes.loader.names import DRIVER_LIBRARIES
from envdoctor.probes.records import Link, Load, LoadProblem


class Failure(NamedTuple):
    component: Component
    load: Load
    problem: LoadProblem
    severity: Severity

    @property
    def affected(self) -> Affected:
        is_for_all = self.load["backends"] == self.component.record["backends"]
        return self.component.everything if is_for_all else Affected(tuple(self.load["backends"]))

    @property
    def link(self) -> Link | None:
        """How the file at fault came to be chosen."""
        links = (link for load in self.component.loads for link in load["links"])
        return next((link for link in links if link["name"] == self.problem["name"]), None)


def failures(context: Context, component: Component, loads: list[Load]) -> list[Failure]:
    """The component's problems, except those that it ignores. The driver's are left to the driver rules."""
    optional = False
    if component.kind == "import":
        # Only a real import shows which compiled modules a package loads, and what it preloads for them.
        if context.import_passed(component):
            return []
        optional = not context.steps.get(component.probe) and not all(load["problems"] for load in loads)
    if component.kind == "other":
        needs = ("required", "gpu") if context.expects_gpu else ("required",)
        loads = [
            each
            for each in loads
            if each["need"] in needs and not context.really_loads(component, each["name"])
        ]
    return [
        Failure(component, load, problem, "warning" if optional or load["need"] == "feature" else "error")
        for load in loads
        for problem in load["problems"]
        if load["need"] != "attempt" and problem["name"] not in DRIVER_LIBRARIES
    ]


def affected_by(group: list[Failure]) -> Affected:
    """What the most severe of the failures break."""
    severity = severity_of(group)
    return Affected.union(failure.affected for failure in group if failure.severity == severity)


def severity_of(group: list[Failure]) -> Severity:
    return "error" if any(failure.severity == "error" for failure in group) else "warning"
