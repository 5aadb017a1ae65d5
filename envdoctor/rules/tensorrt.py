"""Whether TensorRT's libraries fit its bindings and the GPUs."""

from __future__ import annotations

import re
from typing import Iterator

from envdoctor.compat.architectures import (
    coverage,
    tensorrt_min_sm,
    tensorrt_supports,
)
from envdoctor.compat.gpus import Gpu
from envdoctor.findings import Finding, Fix, Severity
from envdoctor.phrases import listed
from envdoctor.rules.case import Case, Subject
from envdoctor.rules.coverage import targets_of
from envdoctor.rules.installer import off_the_path
from envdoctor.rules.other_gpus import use_other_gpus
from envdoctor.rules.replacement import replace
from envdoctor.versions import dotted, parse_version

_RESOURCE = re.compile(r"libnvinfer_builder_resource_(sm\d+|ptx)\.")


def judge(case: Case) -> Iterator[Finding]:
    subject = case.packages.get("tensorrt")
    if subject is None:
        return
    bindings = parse_version(subject.package["version"] or "")[:2]
    for path, library, _ in case.libraries(subject.loads, "libnvinfer.so"):
        libraries = parse_version(library["version"] or "")[:2]
        if bindings and libraries and bindings != libraries:
            # Newer libraries keep the older interface, but then the version that Python reports is wrong.
            severity: Severity = "error" if libraries < bindings else "warning"
            summary = (
                f"TensorRT's Python bindings are {dotted(bindings)}, and its libraries {dotted(libraries)}"
            )
            fixes = [
                *off_the_path(case.variables, path),
                Fix("Install the bindings and the libraries of one release."),
            ]
            yield Finding(
                "tensorrt.version-mismatch",
                severity,
                summary,
                subject.on_gpu,
                (f"The library is {path}.",),
                tuple(fixes),
            )


def unsupported_gpus(case: Case, subject: Subject) -> Iterator[Finding]:
    if subject.key not in ("tensorrt", "onnxruntime"):
        return
    resources = [match[1] for load in subject.loads if (match := _RESOURCE.match(load["name"]))]
    for _, library, backends in list(case.libraries(subject.loads, "libnvinfer.so"))[:1]:
        version = parse_version(library["version"] or "")
        name = f"TensorRT {dotted(version[:2])}".strip()
        targets = [each.replace("sm", "sm_") for each in resources if each != "ptx"]
        # Version 8 is in one file, and needs native code whatever PTX it holds.
        targets = targets or (
            [each for each in targets_of(library["gpu_code"]) if each.startswith("sm_")]
            if version < (9,)
            else []
        )
        lacking = [gpu for gpu in case.hardware.kinds if not _runs(version, targets, gpu)]
        if not lacking:
            continue
        floor = tensorrt_min_sm(version) or 0
        by_ptx = "ptx" in resources and all(gpu.sm >= floor for gpu in lacking)
        gpus = listed(gpu.label for gpu in lacking)
        summary = (
            f"{name} has only PTX for {gpus}, so it builds slower engines"
            if by_ptx
            else f"{name} does not support {gpus}"
        )
        evidence = (
            f"It has kernels for {listed(targets)}."
            if targets
            else f"It supports sm_{floor} up to the GPUs of its time."
        )
        fixes = use_other_gpus(case, lacking) + replace(
            case, [case.packages["tensorrt"]] if "tensorrt" in case.packages else [], ["tensorrt"]
        )
        yield Finding(
            "tensorrt.unsupported-sm",
            "warning" if by_ptx else "error",
            summary,
            backends,
            (evidence,),
            tuple(fixes),
        )


def _runs(version: tuple[int, ...], targets: list[str], gpu: Gpu) -> bool:
    if targets and gpu.kind != "jetson":  # On Orin it takes the kernels for sm_86.
        return coverage(targets, gpu.sm) == "native" and gpu.sm >= (tensorrt_min_sm(version) or 0)
    return tensorrt_supports(version, gpu.sm) is not False
