"""Whether a container of this image would start, and whether the engine gave it the GPUs."""

from __future__ import annotations

from typing import Iterator

from envdoctor.catalog.faults import FAULTS
from envdoctor.collect.snapshot import ENGINE_PROBE
from envdoctor.compat.drivers import driver_text
from envdoctor.errors import InputError
from envdoctor.findings import Finding, Fix, Severity
from envdoctor.rules.case import Case
from envdoctor.rules.replacement import find_an_image, platform_of
from envdoctor.versions import dotted

_SKIP_CONDITIONS = Fix(
    "If no other fault is found, skip the condition: start the container with NVIDIA_DISABLE_REQUIRE=true."
)


def judge(case: Case) -> Iterator[Finding]:
    host = case.snapshot["host"]
    refusal = host["unmet_requirement"] if host and not case.hardware.imagined else None
    if refusal:
        summary = "NVIDIA's runtime refuses to start this image on this machine"
        yield _finding(case, "error", summary, [f"The engine said: {refusal}"], *_fixes(case))
    # A container that is checked from within has started, whatever its conditions say.
    elif (case.snapshot["image"] or case.hardware.imagined) and case.hardware.driver:
        yield from _conditions(case, has_started=refusal is not None)
    if case.gpu_backends and not case.hardware.imagined:
        yield from _no_gpu_attached(case)


def _conditions(case: Case, has_started: bool) -> Iterator[Finding]:
    if not any(name.startswith("NVIDIA_REQUIRE_") for name in case.variables):
        return
    from envdoctor.resolver.conditions import conditions_in, is_met

    driver = f"driver {driver_text(case.hardware.driver)}"
    for name, expression in conditions_in(case.variables).items():
        try:
            met = is_met(expression, platform_of(case))
        except InputError as error:
            fix = Fix("Correct the variable in the image.")
            yield _finding(case, "warning", f"The image's {name} is malformed", [f"{error}."], fix)
            continue
        if met or (met is None and has_started):
            continue
        first, *others = expression.split()
        exceptions = ", with exceptions for some GPUs and drivers" if others else ""
        evidence = [f"{name} asks for {first}{exceptions}."]
        evidence += (
            [f"The {driver} supports CUDA {dotted(case.hardware.cuda)}."] if case.hardware.cuda else []
        )
        fixes = _fixes(case)
        if has_started:
            summary = f"This engine does not enforce the image's {name}, and others may refuse it on {driver}"
            yield _finding(case, "info", summary, evidence)
        elif met is None:
            summary = f"NVIDIA's runtime starts this image on {driver} only with some GPUs"
            yield _finding(case, "warning", summary, evidence, *fixes)
        else:
            summary = f"NVIDIA's runtime hook will refuse to start this image on {driver}"
            evidence.append("An engine that passes GPUs through CDI does not check this.")
            yield _finding(case, "error", summary, evidence, *fixes)


def _fixes(case: Case) -> tuple[Fix, ...]:
    return find_an_image(case), Fix("Upgrade the host's driver."), _SKIP_CONDITIONS


def _finding(case: Case, severity: Severity, summary: str, evidence: list[str], *fixes: Fix) -> Finding:
    """A container that does not start runs no backend, not even on the CPU."""
    return Finding("container.requirement", severity, summary, tuple(case.offered), tuple(evidence), fixes)


def _no_gpu_attached(case: Case) -> Iterator[Finding]:
    """A note beside the driver's own finding, which has the verdict."""
    host, nvml = case.snapshot["host"], case.snapshot["nvml"]
    got_nothing = (
        host and not host["device_nodes"] and not host["platform"] and not (nvml and nvml["devices"])
    )
    for request in case.snapshot["steps"].get(ENGINE_PROBE, ()) if got_nothing else ():
        refusal = request["error"]
        yield Finding(
            "container.no-gpu-runtime",
            "info",
            f"{_cause(refusal)}, so the image was examined without a GPU",
            case.gpu_backends,
            tuple(f"It said: {line}" for line in refusal.splitlines())
            or ("Podman does so before version 5.4.",),
            FAULTS["container.no-gpu-runtime"].remedies,
        )


def _cause(refusal: str) -> str:
    if "nvidia-container" in refusal or "NVIDIA Container" in refusal:
        return "NVIDIA's container runtime failed"
    if "nvidia.com/gpu" in refusal:
        return "The engine has no NVIDIA runtime that offers nvidia.com/gpu"
    return "The engine has no NVIDIA runtime" if refusal else "The engine ignored the request for GPUs"
