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


def judge(context: Context) -> Iterator[Finding]:
    told: set[frozenset[str]] = set()
    rivals = [
        (component, order)
        for component in context.packages.values()
        for order in component.record["orders"]
        if not order["borrowed"]
    ]
    harms = [_harm(context, component, order) for component, order in rivals]
    for (component, order), harm in sorted(zip(rivals, harms), key=lambda pair: not pair[1]):
        pair, other = frozenset([component.name, *order["after"]]), listed(order["after"])
        alone, after = _chosen(component.loads), _chosen(order["loads"])
        changed = [
            name
            for name, path in after.items()
            if alone.get(name, path) != path and (harm or cuda_majors_of(name))
        ]
        evidence = [f"{name} is {alone[name]} alone, and {after[name]} after {other}." for name in changed]
        if harm:
            others = (
                context.packages[name].record["distribution"]
                for name in order["after"]
                if name in context.packages
            )
            summary = f"{component.name} breaks if {other} is imported first"
            fix = Fix(f"Put `import {component.name}` first, or use the two in separate processes.")
            yield warning(
                "loader.duplicate-runtime",
                summary,
                component.everything,
                *harm,
                *evidence,
                fix,
                packages=others,
                files=changed,
            )
        elif changed and pair not in told:
            summary = f"{component.name} and {other} use different copies of {listed(changed)}"
            yield note("loader.duplicate-runtime", summary, *evidence)
        told.add(pair)


def _chosen(loads: list[Load]) -> dict[str, str]:
    links = (link for load in reversed(loads) for link in reversed(load["links"]))
    return {file_name(link["name"]): link["path"] for link in links if link["path"]}


def _harm(context: Context, component: Component, order: Order) -> list[str]:
    """What fails in this order and not alone."""

    def faults(loads: list[Load]) -> list[str]:
        problems = (
            each.problem
            for each in failures(context, component, loads)
            if each.problem["kind"] in ("version", "symbol")
        )
        lacks = [
            f"{file_name(each['requester'])} does not get {listed(map(readable, each['details']))}."
            for each in problems
        ]
        return [
            *lacks,
            *(
                f"{each.summary}."
                for each in cudnn_findings(context, component, loads)
                if each.severity == "error"
            ),
        ]

    alone = faults(component.loads)
    return [fault for fault in faults(order["loads"]) if fault not in alone]
