"""Whether each backend has code for each GPU."""

from __future__ import annotations

from typing import Iterator

from envdoctor.compat.architectures import (
    cuda_min_sm,
    cudnn_min_sm,
)
from envdoctor.compat.gpus import Gpu
from envdoctor.findings import Finding, Fix, Severity
from envdoctor.phrases import file_name, listed
from envdoctor.probes.records import Library
from envdoctor.rules.case import Case, Subject
from envdoctor.rules.coverage import Support, support, targets_of
from envdoctor.rules.other_gpus import use_other_gpus
from envdoctor.rules.replacement import replace
from envdoctor.rules.tensorrt import unsupported_gpus
from envdoctor.versions import dotted, parse_version

_VERDICTS: dict[Support, tuple[str, Severity, str]] = {
    "none": ("arch.no-kernel-image", "error", "has no kernels for {}"),
    "jit-off": (
        "arch.no-kernel-image",
        "error",
        "has only PTX for {}, and CUDA_DISABLE_PTX_JIT forbids compiling it",
    ),
    "ptx-too-new": (
        "driver.ptx-too-new",
        "error",
        "has only PTX for {}, and the driver is too old to compile it",
    ),
    "jit": ("arch.jit-only", "warning", "has only PTX for {}, so its first start can take many minutes"),
}


def judge(case: Case) -> Iterator[Finding]:
    for subject in case.subjects if case.hardware.gpus else ():
        own = [*_own_kernels(case, subject), *unsupported_gpus(case, subject)]
        yield from own
        for backend, path in subject.package["kernels"].items():
            if path not in kernel_libraries(case, subject):
                summary = f"{file_name(path)} has no GPU code that can be read, so {backend}'s kernels were not judged"
                yield Finding("arch.unknown", "info", summary, (backend,))
        # NVIDIA's libraries hold code for single architectures, and dummies, so their versions are judged.
        if subject.package["gpu_backends"] and not any(each.severity == "error" for each in own):
            yield from _dropped_by_nvidia(case, subject)


def kernel_libraries(case: Case, subject: Subject) -> dict[str, tuple[str, ...]]:
    """A backend's own library of kernels, or all that the user named. Each with what counts on it."""
    paths: dict[str, tuple[str, ...]]
    if subject.key in case.packages:
        paths = {path: (backend,) for backend, path in subject.package["kernels"].items()}
    else:
        home = subject.package["path"] or ""
        inside = (
            path
            for path, _, _ in case.libraries(subject.loads, "")
            if path == home or path.startswith(f"{home}/")
        )
        paths = dict.fromkeys(inside, subject.on_gpu)
    libraries = case.survey["libraries"]
    return {path: users for path, users in paths.items() if path in libraries and libraries[path]["gpu_code"]}


def support_of(case: Case, subject: Subject, library: Library, gpu: Gpu) -> Support:
    return support(library["gpu_code"], gpu.sm, case.cuda_of(subject), case.hardware.cuda, case.variables)


def _own_kernels(case: Case, subject: Subject) -> Iterator[Finding]:
    for path, backends in kernel_libraries(case, subject).items():
        library = case.survey["libraries"][path]
        for verdict, (fault, severity, complaint) in _VERDICTS.items():
            gpus = [gpu for gpu in case.hardware.kinds if support_of(case, subject, library, gpu) == verdict]
            if gpus:
                who = subject.title if subject.key in case.packages else file_name(path)
                summary = f"{who} {complaint.format(listed(gpu.label for gpu in gpus))}"
                evidence = f"{file_name(path)} has code for {listed(targets_of(library['gpu_code']))}."
                yield Finding(
                    fault,
                    severity,
                    summary,
                    backends,
                    (evidence,),
                    tuple(_kernel_fixes(case, subject, verdict, gpus)),
                )


def _kernel_fixes(case: Case, subject: Subject, verdict: Support, gpus: list[Gpu]) -> Iterator[Fix]:
    if verdict == "none":
        yield from use_other_gpus(case, gpus)
    for variable in ("CUDA_DISABLE_PTX_JIT", "CUDA_FORCE_PTX_JIT", "CUDA_FORCE_JIT"):
        if case.variables.get(variable) == "1" and ("FORCE" in variable or verdict == "jit-off"):
            yield Fix("Let CUDA choose the code.", f"unset {variable}")
    if subject.key in case.packages:
        yield from replace(case, [subject], flawless=verdict == "jit")
    else:
        flags = " ".join(f"-gencode arch=compute_{gpu.sm},code=sm_{gpu.sm}" for gpu in gpus)
        torch_list = ";".join(f"{gpu.sm // 10}.{gpu.sm % 10}" for gpu in gpus)
        yield Fix(f"Rebuild it with `{flags}`; a torch extension with TORCH_CUDA_ARCH_LIST='{torch_list}'.")
    if verdict == "ptx-too-new":
        yield Fix("Upgrade the driver to the one for the CUDA that it was built with.")
    if verdict == "jit":
        yield Fix("Keep the compiled code between starts.", "export CUDA_CACHE_MAXSIZE=4294967296")


def _dropped_by_nvidia(case: Case, subject: Subject) -> Iterator[Finding]:
    cuda = case.cuda_of(subject)
    floors = {f"CUDA {dotted(cuda)}": (cuda_min_sm(cuda) or 0) if cuda else 0}
    for _, library, _ in case.libraries(subject.loads, "libcudnn.so"):
        version = parse_version(library["version"] or "")
        floors[f"cuDNN {dotted(version[:2])}"] = cudnn_min_sm(version)
    for product, floor in floors.items():
        gpus = [gpu for gpu in case.hardware.kinds if gpu.sm < floor]
        if gpus:
            summary = (
                f"{subject.title} uses {product}, which does not support {listed(gpu.label for gpu in gpus)}"
            )
            older = [] if product.startswith("CUDA") else _older_cudnn(case, subject)
            fixes = (*use_other_gpus(case, gpus), *(older or replace(case, [subject])))
            yield Finding(
                "arch.unsupported-by-toolkit",
                "error",
                summary,
                subject.on_gpu,
                (f"It needs sm_{floor} or newer.",),
                fixes,
            )
            return


def _older_cudnn(case: Case, subject: Subject) -> list[Fix]:
    owners = (case.survey["owners"].get(path) for path, _, _ in case.libraries(subject.loads, "libcudnn.so"))
    pinned = any("cudnn" in line and "extra" not in line for line in subject.package["requires"])
    return [
        Fix("Install the last cuDNN that does.", case.installer.change(owner, "==9.10.*"))
        for owner in owners
        if owner in case.survey["distributions"] and not pinned
    ]
