"""Two backends that want different copies of one library, where a process can have only one."""

from __future__ import annotations

from typing import Iterator

from envdoctor.catalog.libraries import cuda_majors_of
from envdoctor.catalog.symbols import readable
from envdoctor.diagnosis.context import Component, Context
from envdoctor.diagnosis.failures import failures
from envdoctor.diagnosis.rules.cudnn import cudnn_findings
from envdoctor.findings import Finding, Fix, note, warning
from envdoctor.phrases import file_name, listed
from envdoctor.probes.records import Load, Order

_FAULT = "loader.duplicate-runtime"


def judge(context: Context) -> Iterator[Finding]:
    reported: set[frozenset[str]] = set()
    conflicts = [
        (component, order, _harm(context, component, order))
        for component in context.packages.values()
        for order in component.record["orders"]
        if not order["borrowed"]
    ]
    # Harmful orders come first, so that a pair that has a warning does not get a note too.
    for component, order, harm in sorted(conflicts, key=lambda conflict: not conflict[2]):
        pair, other = frozenset([component.name, *order["after"]]), listed(order["after"])
        alone, after = _chosen(component.loads), _chosen(order["loads"])
        changed = [name for name in after if name in alone and alone[name] != after[name]]
        changed = [name for name in changed if harm or cuda_majors_of(name)]
        evidence = [f"{name} is {alone[name]} alone, and {after[name]} after {other}." for name in changed]
        if harm:
            others = [
                context.packages[name].distribution for name in order["after"] if name in context.packages
            ]
            summary = f"{component.name} breaks if {other} is imported first"
            fix = Fix(f"Put `import {component.name}` first, or use the two in separate processes.")
            yield warning(
                _FAULT, summary, component.everything, *harm, *evidence, fix, packages=others, files=changed
            )
        elif changed and pair not in reported:
            summary = f"{component.name} and {other} use different copies of {listed(changed)}"
            yield note(_FAULT, summary, *evidence)
        reported.add(pair)


def _chosen(loads: list[Load]) -> dict[str, str]:
    links = (link for load in reversed(loads) for link in reversed(load["links"]))
    return {file_name(link["name"]): link["path"] for link in links if link["path"]}


def _harm(context: Context, component: Component, order: Order) -> list[str]:
    """The faults that appear in this import order, and not when the package is imported alone."""
    alone = set(_faults(context, component, component.loads))
    return [fault for fault in _faults(context, component, order["loads"]) if fault not in alone]


def _faults(context: Context, component: Component, loads: list[Load]) -> Iterator[str]:
    for failure in failures(context, component, loads):
        if failure.problem["kind"] in ("version", "symbol"):
            lacking = listed(map(readable, failure.problem["details"]))
            yield f"{file_name(failure.problem['requester'])} does not get {lacking}."
    for found in cudnn_findings(context, component, loads):
        if found.severity == "error":
            yield f"{found.summary}."
