"""Two backends that want different copies of one library, where a process can have only one."""

from __future__ import annotations

from typing import Iterator

from envdoctor.compat.libraries import cuda_majors_of
from envdoctor.findings import Finding, Fix
from envdoctor.phrases import file_name, listed
from envdoctor.probes.records import Load, Order
from envdoctor.rules.case import Case, Subject
from envdoctor.rules.cudnn import cudnn_findings
from envdoctor.rules.failures import failures


def judge(case: Case) -> Iterator[Finding]:
    told: set[frozenset[str]] = set()
    rivals = [
        (subject, order)
        for subject in case.packages.values()
        for order in subject.package["orders"]
        if not order["borrowed"]
    ]
    harms = [_harm(case, subject, order) for subject, order in rivals]
    for (subject, order), harm in sorted(zip(rivals, harms), key=lambda pair: not pair[1]):
        pair, other = frozenset([subject.name, *order["after"]]), listed(order["after"])
        alone, after = _chosen(subject.loads), _chosen(order["loads"])
        changed = [
            name
            for name, path in after.items()
            if alone.get(name, path) != path and (harm or cuda_majors_of(name))
        ]
        evidence = [f"{name} is {alone[name]} alone, and {after[name]} after {other}." for name in changed]
        if harm:
            summary = f"{subject.name} breaks if {other} is imported first"
            fix = Fix(f"Put `import {subject.name}` first, or use the two in separate processes.")
            yield Finding(
                "loader.duplicate-runtime",
                "warning",
                summary,
                subject.everything,
                (*harm, *evidence),
                (fix,),
            )
        elif changed and pair not in told:
            summary = f"{subject.name} and {other} use different copies of {listed(changed)}"
            yield Finding("loader.duplicate-runtime", "info", summary, (), tuple(evidence))
        told.add(pair)


def _chosen(loads: list[Load]) -> dict[str, str]:
    links = (link for load in reversed(loads) for link in reversed(load["links"]))
    return {file_name(link["name"]): link["path"] for link in links if link["path"]}


def _harm(case: Case, subject: Subject, order: Order) -> list[str]:
    """What fails in this order and not alone."""

    def faults(loads: list[Load]) -> list[str]:
        problems = (
            each.problem
            for each in failures(case, subject, loads)
            if each.problem["kind"] in ("version", "symbol")
        )
        lacks = [
            f"{file_name(each['requester'])} does not get {listed(each['details'])}." for each in problems
        ]
        return [
            *lacks,
            *(
                f"{each.summary}."
                for each in cudnn_findings(case, subject, loads)
                if each.severity == "error"
            ),
        ]

    alone = faults(subject.loads)
    return [fault for fault in faults(order["loads"]) if fault not in alone]
