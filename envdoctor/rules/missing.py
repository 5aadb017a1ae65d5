"""Libraries that the loader can't find: absent, in another major, off the path, or found only in one order."""

from __future__ import annotations

import os
from typing import Iterator

from envdoctor.compat.libraries import cuda_major_of, major_of
from envdoctor.findings import Finding, Fix
from envdoctor.phrases import file_name, listed
from envdoctor.probes.loader.names import DRIVER_LIBRARIES
from envdoctor.probes.records import Load
from envdoctor.rules.case import Case, Subject
from envdoctor.rules.companions import is_companion_fault
from envdoctor.rules.failures import Failure, backends_of, failures, severity_of
from envdoctor.rules.installer import prepend
from envdoctor.rules.supply import supply
from envdoctor.versions import parse_version

_KINDS = ("missing", "orphan")
_PRODUCTS = {"libcudnn": "cuDNN", "libnvinfer": "TensorRT"}
_ABORT = "The loader then fails an assertion, which no `except` can catch."


def judge(case: Case) -> Iterator[Finding]:
    for subject in case.subjects:
        lasting = _unfound(case, subject, subject.loads)
        if lasting:
            yield _not_found(case, subject, lasting)
        names = {failure.problem["name"] for failure in lasting}
        rescued = [
            each
            for each in _unfound(case, subject, subject.package["loads"])
            if each.problem["name"] not in names
        ]
        if rescued:
            yield _only_in_one_order(case, subject, rescued)


def _unfound(case: Case, subject: Subject, loads: list[Load]) -> list[Failure]:
    found = (each for each in failures(case, subject, loads) if each.problem["kind"] in _KINDS)
    return [each for each in found if not is_companion_fault(each)]


def _aborts(group: list[Failure]) -> list[Failure]:
    """A missing dependency stops a load before its versions are looked at."""
    return [each for each in group if each.load["problems"][0]["kind"] == each.problem["kind"] == "orphan"]


def _fault(group: list[Failure]) -> str:
    return "loader.orphan-version-need" if _aborts(group) else "loader.missing-library"


def _wanted(subject: Subject, group: list[Failure]) -> list[str]:
    """A preload that stops early orphans libraries that are there, and may want some that no version names."""
    names = [each.problem["name"] for each in group if each.problem["kind"] == "missing"]
    orphans = [each.problem["name"] for each in group if each.problem["kind"] == "orphan"]
    attempts = (
        load
        for load in subject.loads
        if load["need"] == "attempt" and set(load["backends"]) & set(backends_of(group))
    )
    unloaded = [each["name"] for load in attempts for each in load["problems"] if each["kind"] == "missing"]
    causes = [name for name in unloaded if name not in DRIVER_LIBRARIES]
    return list(dict.fromkeys(names + (causes or orphans if orphans else [])))


def _copies(case: Case, name: str) -> list[str]:
    return [path for path in case.survey["copies"].get(file_name(name), []) if "/stubs/" not in path]


def _not_found(case: Case, subject: Subject, group: list[Failure]) -> Finding:
    backends, names = backends_of(group), _wanted(subject, group)
    off_path = {
        name: path for name in names for path in reversed(_copies(case, name)) if file_name(path) == name
    }
    absent = [name for name in names if name not in off_path]
    cuda = next(
        filter(None, [*map(cuda_major_of, names), *parse_version(subject.package["cuda"] or "")]), None
    )

    who = subject.called(backends)
    if _aborts(group):
        when = "first touches the GPU" if subject.key not in backends else "is loaded"
        summary = f"{who} will abort Python when it {when}"
    else:
        summary = f"{who} {_complaint(case, names, absent)}"
    products = cuda and _products(names, cuda)
    built_for = [f"{subject.title} is built for {products}."] if products else []
    evidence = (*built_for, *_who_needs_what(subject, group), *_whereabouts(case, group, absent, off_path))
    fixes = supply(case, subject, absent, [os.path.dirname(path) for path in off_path.values()], cuda)
    return Finding(_fault(group), severity_of(group), summary, backends, evidence, tuple(fixes))


def _other_majors(case: Case, absent: list[str]) -> dict[str, str]:
    """For each absent library that is installed in another major version, the name of that one."""
    others = {name: [file_name(path) for path in _copies(case, name) if ".so." in path] for name in absent}
    return {name: min(found, key=len) for name, found in others.items() if found}


def _in_no_version(absent: list[str], others: dict[str, str]) -> list[str]:
    """The parts of cuDNN and TensorRT change their names between majors, so the main library speaks for them."""
    products = tuple(name.partition(".so")[0] for name in others if _is_product(name))
    return [file_name(name) for name in absent if name not in others and not name.startswith(products)]


def _complaint(case: Case, names: list[str], absent: list[str]) -> str:
    """A wrong major version comes first, since installing what is absent would not cure that."""
    if not absent:
        return f"can't find {listed(names)}: installed, but off the search path"
    owners = case.survey["deleted"] or {}
    deleted = [name for name in map(file_name, absent) if name in owners]
    if deleted:
        return f"needs {listed(deleted)}, which {listed(owners[name] for name in deleted)} has lost"
    others = _other_majors(case, absent)
    nowhere = _in_no_version(absent, others)
    # Another CUDA is often just the machine's own toolkit, so it leads only if nothing else is wrong.
    wrong = [name for name in others if _is_product(name)] or ([] if nowhere else list(others))
    if wrong:
        found = [others[name] for name in wrong]
        return f"needs {listed(wrong)}, but {listed(found)} {'is' if len(found) == 1 else 'are'} installed"
    return f"needs {listed(nowhere)}, which {'is' if len(nowhere) == 1 else 'are'} not installed"


def _is_product(name: str) -> bool:
    """Whether it is the main library of something that is installed apart from the CUDA toolkit."""
    return name.partition(".so")[0] in _PRODUCTS


def _who_needs_what(subject: Subject, group: list[Failure]) -> Iterator[str]:
    for requester in dict.fromkeys(each.problem["requester"] for each in group):
        own = [each for each in group if each.problem["requester"] == requester]
        needed = listed(file_name(each.problem["name"]) for each in own)
        if _aborts(own):
            yield f"{file_name(requester)} needs versions from {needed}, and does not link them. {_ABORT}"
        else:
            yield f"{file_name(requester) or subject.name} {'needs' if requester else 'opens'} {needed}."


def _whereabouts(
    case: Case, group: list[Failure], absent: list[str], off_path: dict[str, str]
) -> Iterator[str]:
    others = _other_majors(case, absent)
    if others:
        yield f"Installed in another major version: {listed(others.values())}."
    nowhere = _in_no_version(absent, others)
    if nowhere and (others or off_path or _aborts(group)):
        yield f"Not installed: {listed(nowhere)}."
    if off_path:
        lying = listed(map(os.path.dirname, off_path.values()))
        yield f"Off the search path: {listed(off_path)}, in {lying}."
        searched = next(
            (each.problem["details"] for each in group if each.problem["kind"] == "missing"), None
        )
        if searched:
            yield f"Searched: {listed(searched)}."


def _products(names: list[str], cuda: int) -> str:
    products = [f"CUDA {cuda}"] if any(map(cuda_major_of, names)) else []
    for prefix, product in _PRODUCTS.items():
        products += (
            f"{product} {major_of(name)}" for name in names if name.startswith(prefix) and major_of(name)
        )
    return listed(products)


def _only_in_one_order(case: Case, subject: Subject, group: list[Failure]) -> Finding:
    assert subject.rescue
    backends, rescue = backends_of(group), subject.rescue
    folders = list(dict.fromkeys(map(os.path.dirname, rescue["borrowed"])))
    harm = "Python aborts" if _aborts(group) else "it fails, or falls back to the CPU"
    lacking = len(_unfound(case, subject, rescue["loads"]))
    fixes = [
        Fix(f"Call `{order['call']}` before the first use of the GPU.")
        if order["call"]
        else Fix(f"Put `import {', '.join(order['after'])}` before {subject.name} is loaded.")
        for order in subject.package["orders"]
        if order["borrowed"] and len(_unfound(case, subject, order["loads"])) <= lacking
    ]
    fixes.append(Fix("Put the libraries on the search path.", prepend("LD_LIBRARY_PATH", folders)))
    condition = f"{rescue['call']} is called" if rescue["call"] else f"{listed(rescue['after'])} is imported"
    return Finding(
        _fault(group),
        "warning",
        f"{subject.called(backends)} works only if {condition} first",
        backends,
        (
            f"Alone it can't find {listed(each.problem['name'] for each in group)}, and {harm}.",
            f"They are installed, but off the search path, in {listed(folders)}.",
        ),
        tuple(fixes),
    )
