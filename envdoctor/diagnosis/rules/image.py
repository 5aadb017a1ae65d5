"""Whether a container of this image would start, and whether the engine gave it the GPUs."""

from __future__ import annotations

from typing import Iterator

from envdoctor.catalog.drivers import driver_text
from envdoctor.catalog.faults import FAULTS
from envdoctor.diagnosis.context import Context
from envdoctor.diagnosis.fixes.builds import find_an_image, platform_of
from envdoctor.errors import InputError
from envdoctor.findings import Affected, Finding, Fix, Severity, finding, note
from envdoctor.snapshot.schema import ENGINE_PROBE
from envdoctor.versions import dotted

_SKIP_CONDITIONS = Fix(
    "If no other fault is found, skip the condition: start the container with NVIDIA_DISABLE_REQUIRE=true."
)


def judge(context: Context) -> Iterator[Finding]:
    host = context.snapshot["host"]
    refusal = host["unmet_requirement"] if host and not context.hardware.imagined else None
    if refusal:
        summary = "NVIDIA's runtime refuses to start this image on this machine"
        yield _finding(context, "error", summary, [f"The engine said: {refusal}"], *_fixes(context))
    # A container that is checked from within has started, whatever its conditions say.
    elif (context.snapshot["image"] or context.hardware.imagined) and context.hardware.driver:
        yield from _conditions(context, has_started=refusal is not None)
    if context.gpu_backends and not context.hardware.imagined:
        yield from _no_gpu_attached(context)


def _conditions(context: Context, has_started: bool) -> Iterator[Finding]:
    if not any(name.startswith("NVIDIA_REQUIRE_") for name in context.variables):
        return
    from envdoctor.resolver.conditions import conditions_in, is_met

    driver = f"driver {driver_text(context.hardware.driver)}"
    for name, expression in conditions_in(context.variables).items():
        try:
            met = is_met(expression, platform_of(context))
        except InputError as error:
            fix = Fix("Correct the variable in the image.")
            yield _finding(context, "warning", f"The image's {name} is malformed", [f"{error}."], fix)
            continue
        if met or (met is None and has_started):
            continue
        first, *others = expression.split()
        exceptions = ", with exceptions for some GPUs and drivers" if others else ""
        evidence = [f"{name} asks for {first}{exceptions}."]
        if context.hardware.cuda:
            evidence.append(f"The {driver} supports CUDA {dotted(context.hardware.cuda)}.")
        fixes = _fixes(context)
        if has_started:
            summary = f"This engine does not enforce the image's {name}, and others may refuse it on {driver}"
            yield _finding(context, "info", summary, evidence)
        elif met is None:
            summary = f"NVIDIA's runtime starts this image on {driver} only with some GPUs"
            yield _finding(context, "warning", summary, evidence, *fixes)
        else:
            summary = f"NVIDIA's runtime hook will refuse to start this image on {driver}"
            evidence.append("An engine that passes GPUs through CDI does not check this.")
            yield _finding(context, "error", summary, evidence, *fixes)


def _fixes(context: Context) -> tuple[Fix, ...]:
    return find_an_image(context), Fix("Upgrade the host's driver."), _SKIP_CONDITIONS


def _finding(context: Context, severity: Severity, summary: str, evidence: list[str], *fixes: Fix) -> Finding:
    """A finding that affects every backend, even on the CPU, because the container does not start."""
    affected = Affected(tuple(context.offered))
    return finding(severity, "container.requirement", summary, affected, *evidence, *fixes)


def _no_gpu_attached(context: Context) -> Iterator[Finding]:
    """Notes on why the engine attached no GPU. The driver rule reports the error itself."""
    host, nvml = context.snapshot["host"], context.snapshot["nvml"]
    if not host or host["device_nodes"] or host["platform"] or (nvml and nvml["devices"]):
        return
    fault = FAULTS["container.no-gpu-runtime"]
    for request in context.snapshot["steps"].get(ENGINE_PROBE, ()):
        summary = f"{_cause(request['error'])}, so the image was examined without a GPU"
        said = [f"It said: {line}" for line in request["error"].splitlines()]
        evidence = said or ["Podman does so before version 5.4."]
        yield note(fault.id, summary, Affected(context.gpu_backends), *evidence, *fault.remedies)


def _cause(refusal: str) -> str:
    if "nvidia-container" in refusal or "NVIDIA Container" in refusal:
        return "NVIDIA's container runtime failed"
    if "nvidia.com/gpu" in refusal:
        return "The engine has no NVIDIA runtime that offers nvidia.com/gpu"
    return "The engine has no NVIDIA runtime" if refusal else "The engine ignored the request for GPUs"
