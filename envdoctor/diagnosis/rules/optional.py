"""What a package has or needs only for some of its uses."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from envdoctor.catalog.symbols import readable
from envdoctor.diagnosis.context import Context
from envdoctor.diagnosis.rules import job
from envdoctor.findings import Affected, Finding, Fix, error, note
from envdoctor.phrases import counted, file_name, listed
from envdoctor.probes.records import Load
from envdoctor.versions import dotted, parse_version


def judge(context: Context) -> Iterator[Finding]:
    yield from _compiler(context)
    for component in context.others.values():
        extras = [load for load in component.loads if load["need"] == "extra" and load["problems"]]
        if extras and not any(load["problems"] for load in component.loads if load["need"] == "required"):
            summary = f"{component.title} has {counted(len(extras), 'optional file')} that can't be loaded"
            found = note(
                "loader.optional-module", summary, *map(_lacks, extras), packages=[component.distribution]
            )
            yield replace(found, is_detail=True)


def _lacks(load: Load) -> str:
    problem = load["problems"][0]
    lacking = file_name(problem["name"]) or listed(map(readable, problem["details"][:1]))
    return f"{file_name(load['name'])} lacks {lacking}."


def _compiler(context: Context) -> Iterator[Finding]:
    """An error if the job compiles. Otherwise a note, since most images have no compiler and need none."""
    python, script = context.survey["python"], context.survey["job"]
    lacking = python["lacks_to_compile"]
    uses = {*script["uses"], *(each["module"] for each in script["imports"])} if script else set()
    is_used = bool(uses & {"torch.compile", "triton"}) or "triton" in context.criteria["require"]
    if not lacking or not (is_used or context.expects_gpu or not context.criteria["quick"]):
        return
    headers = f"python{dotted(parse_version(python['version'])[:2])}-dev"
    packages = " ".join(headers if each == "Python.h" else "gcc libc6-dev" for each in lacking)
    summary = f"torch.compile and Triton will fail without {listed(lacking)}"
    fix = Fix("On Debian or Ubuntu, as root:", f"apt-get install {packages}")
    if is_used:
        yield error("toolkit.not-found", summary, job.itself(context), Affected(modules=("triton",)), fix)
    else:
        yield note("toolkit.not-found", summary, fix, packages=["triton"])
