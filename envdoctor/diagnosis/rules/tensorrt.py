"""Whether TensorRT's libraries fit its bindings and the GPUs."""

from __future__ import annotations

import re
from typing import Iterator

from envdoctor.catalog.architectures import (
    coverage,
    tensorrt_min_sm,
    tensorrt_supports,
)
from envdoctor.catalog.gpus import Gpu
from envdoctor.diagnosis.context import Component, Context
from envdoctor.diagnosis.coverage import targets_of
from envdoctor.diagnosis.fixes.builds import other_builds
from envdoctor.diagnosis.fixes.gpus import use_other_gpus
from envdoctor.diagnosis.installer import off_the_path
from envdoctor.findings import Affected, Finding, Fix, Severity, finding
from envdoctor.phrases import listed
from envdoctor.versions import dotted, parse_version

_RESOURCE = re.compile(r"libnvinfer_builder_resource_(sm\d+|ptx)\.")


def judge(context: Context) -> Iterator[Finding]:
    component = context.packages.get("tensorrt")
    if component is None:
        return
    bindings = parse_version(component.record["version"] or "")[:2]
    for path, library, _ in context.libraries(component.loads, "libnvinfer.so"):
        libraries = parse_version(library["version"] or "")[:2]
        if bindings and libraries and bindings != libraries:
            # Newer libraries keep the older interface, but then the version that Python reports is wrong.
            severity: Severity = "error" if libraries < bindings else "warning"
            summary = (
                f"TensorRT's Python bindings are {dotted(bindings)}, and its libraries {dotted(libraries)}"
            )
            fixes = [
                *off_the_path(context.variables, path),
                Fix("Install the bindings and the libraries of one release."),
            ]
            yield finding(
                severity,
                "tensorrt.version-mismatch",
                summary,
                component.on_gpu,
                f"The library is {path}.",
                *fixes,
            )


def unsupported_gpus(context: Context, component: Component) -> Iterator[Finding]:
    if component.kind != "package" or component.name not in ("tensorrt", "onnxruntime"):
        return
    resources = [match[1] for load in component.loads if (match := _RESOURCE.match(load["name"]))]
    for _, library, backends in list(context.libraries(component.loads, "libnvinfer.so"))[:1]:
        version = parse_version(library["version"] or "")
        name = f"TensorRT {dotted(version[:2])}".strip()
        targets = [each.replace("sm", "sm_") for each in resources if each != "ptx"]
        # Version 8 is in one file, and needs native code whatever PTX it holds.
        targets = targets or (
            [each for each in targets_of(library["gpu_code"]) if each.startswith("sm_")]
            if version < (9,)
            else []
        )
        lacking = [gpu for gpu in context.hardware.kinds if not _runs(version, targets, gpu)]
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
        fixes = use_other_gpus(context, lacking) + other_builds(
            context, [context.packages["tensorrt"]] if "tensorrt" in context.packages else [], ["tensorrt"]
        )
        yield finding(
            "warning" if by_ptx else "error",
            "tensorrt.unsupported-sm",
            summary,
            Affected(backends),
            evidence,
            *fixes,
        )


def _runs(version: tuple[int, ...], targets: list[str], gpu: Gpu) -> bool:
    if targets and gpu.kind != "jetson":  # On Orin it takes the kernels for sm_86.
        return coverage(targets, gpu.sm) == "native" and gpu.sm >= (tensorrt_min_sm(version) or 0)
    return tensorrt_supports(version, gpu.sm) is not False
