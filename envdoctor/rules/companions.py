"""Packages that are compiled for one release of torch, beside another."""

from __future__ import annotations

from typing import Iterator

from envdoctor.compat.libraries import TORCH_INDEXES
from envdoctor.findings import Finding, Fix
from envdoctor.phrases import file_name, listed
from envdoctor.rules.case import Case, Subject
from envdoctor.rules.failures import Failure, failures
from envdoctor.rules.replacement import replace
from envdoctor.versions import dotted

_COMPANIONS = ("torchvision", "torch_tensorrt")


def is_companion_fault(failure: Failure) -> bool:
    """Then the loader's complaint is a symptom, and the cause is which packages are installed."""
    problem = failure.problem
    from_torch = problem["name"].startswith(("libtorch", "libc10", "libcudart"))
    unversioned = problem["kind"] == "symbol" and not problem["name"]
    return failure.subject.key in _COMPANIONS and problem["kind"] != "bad-elf" and (from_torch or unversioned)


def judge(case: Case) -> Iterator[Finding]:
    torch = case.packages.get("torch")
    for subject in (case.packages[name] for name in _COMPANIONS if name in case.packages):
        if torch is None:
            summary = f"{subject.name} is installed without torch"
            yield Finding(
                "python.missing-package",
                "error",
                summary,
                subject.everything,
                (),
                tuple(replace(case, [], [subject.name])),
            )
            continue
        evidence = _mismatch(case, subject, torch)
        if evidence:
            fixes = (
                replace(case, [subject])
                if torch.package["cuda"]
                else [_match_cpu_build(case, subject, torch)]
            )
            summary = f"{subject.title} is not built for this {torch.title}"
            yield Finding(
                "python.package-conflict", "error", summary, subject.everything, evidence, tuple(fixes)
            )


def _mismatch(case: Case, subject: Subject, torch: Subject) -> tuple[str, ...]:
    evidence = []
    for failure in filter(is_companion_fault, failures(case, subject, subject.loads)):
        problem = failure.problem
        lacking = (
            problem["name"] or f"symbols that this torch lacks, such as {listed(problem['details'][:1])}"
        )
        evidence.append(f"{file_name(problem['requester'])} needs {lacking}.")
    own, torchs = case.cuda_of(subject)[:1], case.cuda_of(torch)[:1]
    if own and own != torchs:
        evidence.insert(
            0,
            f"It is built for CUDA {dotted(own)}, and torch for {f'CUDA {dotted(torchs)}' if torchs else 'the CPU'}.",
        )
    if not subject.package["backends"] and not any(
        step["outcome"] != "passed" for step in case.steps.get("torch", ())
    ):
        evidence += (
            step["error"].splitlines()[-1] for step in case.steps.get(subject.key, ()) if step["error"]
        )
    pins = [line for line in subject.package["requires"] if line.startswith("torch")]
    return (*evidence, *(f"It asks for {pin}." for pin in pins[:1])) if evidence else ()


def _match_cpu_build(case: Case, subject: Subject, torch: Subject) -> Fix:

    pin = f"torch=={torch.package['version']}"
    commands = [
        case.installer.uninstall(subject.name),
        case.installer.install(pin, subject.name, index=f"{TORCH_INDEXES}cpu"),
    ]
    return Fix(f"Install the CPU build of {subject.name} that goes with this torch.", " && ".join(commands))
