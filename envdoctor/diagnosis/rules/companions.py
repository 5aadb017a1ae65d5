"""Companion packages, such as torchvision, that were compiled for another release of torch."""

from __future__ import annotations

from typing import Iterator

from envdoctor.catalog.libraries import TORCH_INDEXES
from envdoctor.catalog.packages import PACKAGES
from envdoctor.catalog.symbols import readable
from envdoctor.diagnosis.context import Component, Context
from envdoctor.diagnosis.failures import Failure, failures
from envdoctor.diagnosis.fixes.builds import other_builds
from envdoctor.findings import Finding, Fix, error
from envdoctor.phrases import file_name, listed
from envdoctor.versions import dotted

_COMPANIONS = [name for name, package in PACKAGES.items() if package.built_for_torch]


def is_companion_fault(failure: Failure) -> bool:
    """Whether a loader problem is only a symptom of a package that does not match the installed torch."""
    problem = failure.problem
    from_torch = problem["name"].startswith(("libtorch", "libc10", "libcudart"))
    unversioned = problem["kind"] == "symbol" and not problem["name"]
    return (
        failure.component.kind == "package"
        and failure.component.name in _COMPANIONS
        and problem["kind"] != "bad-elf"
        and (from_torch or unversioned)
    )


def judge(context: Context) -> Iterator[Finding]:
    torch = context.packages.get("torch")
    for component in (context.packages[name] for name in _COMPANIONS if name in context.packages):
        if torch is None:
            summary = f"{component.name} is installed without torch"
            fixes = other_builds(context, [], [component.name])
            yield error("python.missing-package", summary, component.everything, *fixes)
        elif evidence := list(_mismatches(context, component, torch)):
            yield _conflict(context, component, torch, evidence)


def _conflict(context: Context, component: Component, torch: Component, evidence: list[str]) -> Finding:
    pins = [f"It asks for {line}." for line in component.record["requires"] if line.startswith("torch")]
    fixes = (
        other_builds(context, [component])
        if torch.record["cuda"]
        else [_cpu_build(context, component, torch)]
    )
    summary = f"{component.title} is not built for this {torch.title}"
    return error(
        "python.package-conflict",
        summary,
        component.everything,
        *evidence,
        *pins[:1],
        *fixes,
        packages=[torch.distribution],
    )


def _mismatches(context: Context, component: Component, torch: Component) -> Iterator[str]:
    own_cuda, torch_cuda = context.cuda_of(component)[:1], context.cuda_of(torch)[:1]
    if own_cuda and own_cuda != torch_cuda:
        target = f"CUDA {dotted(torch_cuda)}" if torch_cuda else "the CPU"
        yield f"It is built for CUDA {dotted(own_cuda)}, and torch for {target}."
    for failure in filter(is_companion_fault, failures(context, component, component.loads)):
        problem = failure.problem
        symbols = f"symbols that this torch lacks, such as {listed(map(readable, problem['details'][:1]))}"
        yield f"{file_name(problem['requester'])} needs {problem['name'] or symbols}."
    if not component.record["backends"] and not context.has_failed_step("torch"):
        steps = context.steps.get(component.probe, ())
        yield from (step["error"].splitlines()[-1] for step in steps if step["error"])


def _cpu_build(context: Context, component: Component, torch: Component) -> Fix:
    installer, name = context.installer, component.name
    install = installer.install(f"torch=={torch.record['version']}", name, index=f"{TORCH_INDEXES}cpu")
    command = f"{installer.uninstall(name)} && {install}"
    return Fix(f"Install the CPU build of {name} that goes with this torch.", command)
