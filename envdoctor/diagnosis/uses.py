"""Whether a finding concerns a package that the user requires, or the job."""

from __future__ import annotations

from typing import Iterable

from envdoctor.diagnosis.context import Context
from envdoctor.findings import Finding


def concerns_packages(
    context: Context, found: Finding, names: Iterable[str], parts: Iterable[str] = ()
) -> bool:
    """Whether it is about one of these distributions, about what they require, or about one of their `parts`."""
    names = set(names)
    required = context.declared.with_requirements(names)
    if not found.affected:
        return not required.isdisjoint(found.packages[:1])
    # What a package requires may serve it on the CPU, if no GPU is there or asked about.
    on_gpu_only = not found.affected.modules and set(found.backends) <= set(context.gpu_backends)
    counted = names if on_gpu_only and not context.expects_gpu else required
    broken = (each for each in context.components if each.everything.overlaps(found.affected))
    return any(each.distribution in counted for each in broken) or any(
        f"{part}.".startswith(f"{module}.") for part in parts for module in found.affected.modules
    )


def concerns_job(context: Context, found: Finding) -> bool:
    job = context.survey["job"]
    if not job:
        return False
    names = filter(None, (each["distribution"] for each in job["imports"]))
    parts = [
        *job["uses"],
        *(f"{each['module']}.{name}" for each in job["imports"] for name in ("", *each["names"])),
    ]
    return job["name"] in found.affected.files or concerns_packages(context, found, names, parts)
