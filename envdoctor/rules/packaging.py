"""Faults in which Python packages are installed."""

from __future__ import annotations

import os
from typing import Iterator

from envdoctor.catalog.backends import BACKENDS, Backend
from envdoctor.findings import Finding, Fix, Severity
from envdoctor.phrases import file_name, listed
from envdoctor.probes.records import Overwrite, Shadow
from envdoctor.rules.case import Case, Subject
from envdoctor.rules.installer import without_folder
from envdoctor.rules.replacement import replace
from envdoctor.versions import parse_version


def judge(case: Case) -> Iterator[Finding]:
    yield from _numpy(case)
    yield from _protobuf(case)
    yield from (_overwritten(case, overwrite) for overwrite in case.survey["overwrites"])
    for subject in case.subjects:
        if subject.package["shadow"]:
            yield _shadowed(case, subject, subject.package["shadow"])
        elif subject.package["path"] is None:
            yield _gutted(case, subject)
    yield from _absent_dependencies(case)
    for name in case.question["require"]:
        if name not in case.offered:
            yield _absent(case, BACKENDS[name])
    yield from _nothing_to_examine(case)


def _absent_dependencies(case: Case) -> Iterator[Finding]:
    users: dict[str, list[Subject]] = {}
    for subject in case.subjects:
        if not case.import_passed(subject):
            for name in subject.package["absent_dependencies"] or ():
                users.setdefault(name, []).append(subject)
    for name, subjects in users.items():
        yield Finding(
            "python.missing-package",
            "error",
            f"{name} is not installed, and {listed(each.title for each in subjects)} can't be imported without it",
            tuple(each for subject in subjects for each in subject.everything),
            fixes=(Fix("Install what is required.", case.installer.install(*_pins(case, subjects), name)),),
        )


def _pins(case: Case, subjects: list[Subject]) -> list[str]:
    """Naming the installed versions makes the installer respect what they require."""
    installed = case.survey["distributions"]
    names = (each.package["distribution"] or "" for each in subjects)
    return [f"{name}=={installed[name]['version']}" for name in names if name in installed]


def _numpy(case: Case) -> Iterator[Finding]:
    # A package may import without the module that is old.
    old = [each for each in case.subjects if each.package["numpy_1_only"] and not case.import_passed(each)]
    if old:
        numpy = case.survey["distributions"].get("numpy", {"version": "2"})["version"]
        upgrades = [each.package["distribution"] or each.name for each in old]
        yield Finding(
            "python.numpy-abi",
            "error",
            f"{listed(each.title for each in old)} was compiled for NumPy 1, and NumPy {numpy} is installed",
            tuple(name for each in old for name in each.everything),
            tuple(
                f"{file_name(each.package['numpy_1_only'][0])} knows only NumPy 1's C API." for each in old
            ),
            (
                Fix("Go back to NumPy 1.", case.installer.change("numpy", "<2")),
                Fix(f"Upgrade {listed(upgrades)} to a release for NumPy 2."),
            ),
        )


def _protobuf(case: Case) -> Iterator[Finding]:
    installed = case.survey["distributions"].get("protobuf")
    version = parse_version(installed["version"]) if installed else ()
    for subject in case.packages.values() if installed else ():
        first, end = subject.package["protobuf_from"], subject.package["protobuf_below"]
        wanted = (
            f">={first}"
            if first and version < parse_version(first)
            else f"<{end}"
            if end and version >= parse_version(end)
            else ""
        )
        if installed and wanted and not case.import_passed(subject):
            yield Finding(
                "python.protobuf-mismatch",
                "error",
                f"{subject.title} needs protobuf{wanted}, and {installed['version']} is installed",
                subject.everything,
                ("Its generated code is refused by this protobuf, so the import fails.",),
                (Fix("Install a protobuf that it accepts.", case.installer.change("protobuf", wanted)),),
            )


def _overwritten(case: Case, overwrite: Overwrite) -> Finding:
    names, survivor = overwrite["distributions"], overwrite["survivor"]
    backends: list[str] = []
    keep = survivor or names[0]
    for subject in case.packages.values():
        users = {
            name
            for path, _, using in case.libraries(subject.loads, "")
            if path in overwrite["paths"]
            for name in using
        }
        # A backend is whole if the survivor also supplied its kernels.
        kernels = subject.package["kernels"]
        backends += (
            name
            for name in subject.package["gpu_backends"]
            if name in users and case.survey["owners"].get(kernels.get(name, "")) != survivor
        )
        marks = (
            "-gpu",
            *(f"-cu{major}" for major in case.cuda_of(subject)[:1]),
            *(f"-cuda{major}x" for major in case.cuda_of(subject)[:1]),
        )
        keep = next((name for name in names if users and name.endswith(marks)), keep)
    pin = (
        f"{keep}=={case.survey['distributions'][keep]['version']}"
        if keep in case.survey["distributions"]
        else keep
    )
    return Finding(
        "python.package-conflict",
        "error",
        f"{survivor} has overwritten {listed(name for name in names if name != survivor)}"
        if survivor
        else f"{listed(names)} overwrite each other",
        tuple(backends),
        (f"Both install {listed(map(file_name, overwrite['paths']))}, and the last one installed wins.",),
        (
            Fix(
                f"Remove both, and install {keep} alone.",
                f"{case.installer.uninstall(*names)} && {case.installer.install(pin)}",
            ),
        ),
    )


def _shadowed(case: Case, subject: Subject, shadow: Shadow) -> Finding:
    # A backend was examined in its installed copy. Whether the job starts in this folder is not known.
    harmless = case.import_passed(subject) or (shadow["in_working_folder"] and subject.key in case.packages)
    severity: Severity = "warning" if harmless else "error"
    parent = os.path.dirname(shadow["source"])
    if shadow["in_working_folder"]:
        fix = Fix("Run from another folder, or build the package in place.", "cd ..")
    else:
        fix = Fix(
            f"Take {parent} off PYTHONPATH, or build the package in place.",
            without_folder("PYTHONPATH", case.variables.get("PYTHONPATH", ""), parent),
        )
    return Finding(
        "python.shadowed-package",
        severity,
        f"{shadow['source']} hides the installed {file_name(shadow['installed'])}",
        subject.everything,
        (f"It lacks the compiled {listed(shadow['lacks'])}, which {shadow['installed']} has.",),
        (fix,),
    )


def _gutted(case: Case, subject: Subject) -> Finding:
    return Finding(
        "python.package-conflict",
        "error",
        f"{subject.title} is registered as installed, but its files are gone",
        (subject.key,),
        evidence=("That happens when another distribution of the same package is uninstalled.",),
        fixes=(Fix("Install it again.", case.installer.reinstall(subject.package["distribution"] or "")),),
    )


def _absent(case: Case, backend: Backend) -> Finding:
    from envdoctor.resolver import package_of

    subject = case.packages.get(backend.package)
    needs = [backend.requirement, *(["tensorrt"] if backend.name == "onnxruntime-tensorrt" else [])]
    is_cpu_build = (
        subject is not None and bool(subject.package["backends"]) and not subject.package["gpu_backends"]
    )
    if backend.name != "torch-cpu" and package_of(backend.requirement):
        fixes = replace(case, [subject] if subject and is_cpu_build else [], needs)
    else:
        fixes = [Fix("Install it.", case.installer.install(backend.requirement))]
    if subject and is_cpu_build:
        summary = f"{backend.name} is required, and {subject.title} is a CPU build"
        return Finding("python.cpu-only-build", "error", summary, (backend.name,), (), tuple(fixes))
    summary = f"{backend.name} is required, and {needs[-1 if subject else 0]} is not installed"
    return Finding("python.missing-package", "error", summary, (backend.name,), (), tuple(fixes))


def _nothing_to_examine(case: Case) -> Iterator[Finding]:
    python = case.survey["python"]["executable"]
    for name, package in case.survey["imports"].items():
        key = f"--import {name}"
        # An import hook can supply a module that has no file.
        if package is None and not any(step["outcome"] == "passed" for step in case.steps.get(key, ())):
            yield Finding("python.missing-package", "error", f"{python} has no module {name}", (key,))
    if not (case.packages or case.survey["imports"] or case.survey["files"] or case.question["require"]):
        yield Finding(
            "python.no-backend",
            "warning",
            f"No backend is installed in {python}",
            evidence=(
                "None of torch, ONNX, ONNX Runtime, TensorRT, TVM, TensorFlow, JAX and CuPy is there.",
            ),
            fixes=(Fix("Activate the environment that runs your job, or name it with --python."),),
        )
    cpu_builds = [
        each.title for each in case.packages.values() if each.package["backends"] and each.name != "onnx"
    ]
    if case.hardware.gpus and cpu_builds and not case.gpu_backends and not case.question["require"]:
        yield Finding(
            "python.cpu-only-build",
            "info",
            f"The GPU goes unused: only the CPU build of {listed(cpu_builds)} is installed",
        )
