"""Whether TensorRT's libraries fit its bindings and the GPUs."""

from __future__ import annotations

import re
from typing import Iterator

from envdoctor.catalog.architectures import coverage, tensorrt_min_sm, tensorrt_supports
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
    bindings = component.version[:2]
    for path, version in context.versions(component.loads, "libnvinfer.so").items():
        loaded = version[:2]
        if bindings and loaded and bindings != loaded:
            # Newer libraries keep the older interface, but then the version that Python reports is wrong.
            severity: Severity = "error" if loaded < bindings else "warning"
            summary = f"TensorRT's Python bindings are {dotted(bindings)}, and its libraries {dotted(loaded)}"
            evidence = f"The library is {path}."
            fixes = off_the_path(context.variables, path)
            fixes.append(Fix("Install the bindings and the libraries of one release."))
            yield finding(severity, "tensorrt.version-mismatch", summary, component.on_gpu, evidence, *fixes)


def unsupported_gpus(context: Context, component: Component) -> Iterator[Finding]:
    if component.kind != "package" or component.name not in ("tensorrt", "onnxruntime"):
        return
    resources = [match[1] for load in component.loads if (match := _RESOURCE.match(load["name"]))]
    for _, library, backends in list(context.libraries(component.loads, "libnvinfer.so"))[:1]:
        version = parse_version(library["version"] or "")
        name = f"TensorRT {dotted(version[:2])}".strip()
        targets = [each.replace("sm", "sm_") for each in resources if each != "ptx"]
        if not targets and version < (
            9,
        ):  # TensorRT 8 is one file, and needs native code even if it has PTX.
            targets = [each for each in targets_of(library["gpu_code"]) if each.startswith("sm_")]
        lacking = [gpu for gpu in context.hardware.kinds if not _runs(version, targets, gpu)]
        if not lacking:
            continue
        floor = tensorrt_min_sm(version) or 0
        gpus = listed(gpu.label for gpu in lacking)
        severity: Severity = "error"
        summary = f"{name} does not support {gpus}"
        if "ptx" in resources and all(gpu.sm >= floor for gpu in lacking):
            severity, summary = "warning", f"{name} has only PTX for {gpus}, so it builds slower engines"
        evidence = f"It supports sm_{floor} up to the GPUs of its time."
        if targets:
            evidence = f"It has kernels for {listed(targets)}."
        installed = [context.packages["tensorrt"]] if "tensorrt" in context.packages else []
        fixes = use_other_gpus(context, lacking) + other_builds(context, installed, ["tensorrt"])
        yield finding(severity, "tensorrt.unsupported-sm", summary, Affected(backends), evidence, *fixes)


def _runs(version: tuple[int, ...], targets: list[str], gpu: Gpu) -> bool:
    if targets and gpu.kind != "jetson":  # On a Jetson Orin, TensorRT uses the kernels for sm_86.
        return coverage(targets, gpu.sm) == "native" and gpu.sm >= (tensorrt_min_sm(version) or 0)
    return tensorrt_supports(version, gpu.sm) is not False
