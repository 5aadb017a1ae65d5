"""Packages that are compiled for one release of torch, beside another."""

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
    """Then the loader's complaint is a symptom, and the cause is which packages are installed."""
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
            yield error(
                "python.missing-package",
                summary,
                component.everything,
                *other_builds(context, [], [component.name]),
            )
            continue
        evidence = _mismatch(context, component, torch)
        if evidence:
            fixes = (
                other_builds(context, [component])
                if torch.record["cuda"]
                else [_match_cpu_build(context, component, torch)]
            )
            summary = f"{component.title} is not built for this {torch.title}"
            yield error(
                "python.package-conflict",
                summary,
                component.everything,
                *evidence,
                *fixes,
                packages=[torch.record["distribution"]],
            )


def _mismatch(context: Context, component: Component, torch: Component) -> tuple[str, ...]:
    evidence = []
    for failure in filter(is_companion_fault, failures(context, component, component.loads)):
        problem = failure.problem
        lacking = (
            problem["name"]
            or f"symbols that this torch lacks, such as {listed(map(readable, problem['details'][:1]))}"
        )
        evidence.append(f"{file_name(problem['requester'])} needs {lacking}.")
    own, torchs = context.cuda_of(component)[:1], context.cuda_of(torch)[:1]
    if own and own != torchs:
        evidence.insert(
            0,
            f"It is built for CUDA {dotted(own)}, and torch for {f'CUDA {dotted(torchs)}' if torchs else 'the CPU'}.",
        )
    if not component.record["backends"] and not any(
        step["outcome"] != "passed" for step in context.steps.get("torch", ())
    ):
        evidence += (
            step["error"].splitlines()[-1] for step in context.steps.get(component.probe, ()) if step["error"]
        )
    pins = [line for line in component.record["requires"] if line.startswith("torch")]
    return (*evidence, *(f"It asks for {pin}." for pin in pins[:1])) if evidence else ()


def _match_cpu_build(context: Context, component: Component, torch: Component) -> Fix:

    pin = f"torch=={torch.record['version']}"
    commands = [
        context.installer.uninstall(component.name),
        context.installer.install(pin, component.name, index=f"{TORCH_INDEXES}cpu"),
    ]
    return Fix(f"Install the CPU build of {component.name} that goes with this torch.", " && ".join(commands))
