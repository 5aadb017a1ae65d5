"""Judges the user's models and plugins against each installed backend."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from envdoctor.findings import Finding, Fix
from envdoctor.phrases import file_name
from envdoctor.probes.model.records import Plugin, Preflight
from envdoctor.rules.case import Case
from envdoctor.rules.live import diagnose, ending, last_words
from envdoctor.rules.models import engines, loads, operators, tensorrt, validity, versions
from envdoctor.rules.models.exam import Exam


def judge(case: Case, preflight: Preflight) -> Iterator[Finding]:
    for path, plugin in preflight["plugins"].items():
        yield from (replace(each, named=(path,)) for each in _plugin(case, path, plugin))
    for path in preflight["models"]:
        exam = Exam(case, preflight, path)
        found = [*validity.judge(exam), *engines.judge(exam)]
        graph = exam.model["graph"]
        if graph:
            found += (each for rule in (versions, operators, tensorrt) for each in rule.judge(exam, graph))
        yield from (replace(each, named=(path,)) for each in loads.with_trials(exam, found))


def _plugin(case: Case, path: str, plugin: Plugin) -> Iterator[Finding]:
    step, package = plugin["step"], plugin["package"]
    subject = case.packages.get(package)
    if step is None:
        reason = "did not start" if subject else "is not installed"
        summary = f"{file_name(path)} was not loaded: it is taken for a plugin of {package}, which {reason}"
        evidence = (
            "A library that exports RegisterCustomOps is ONNX Runtime's, and any other is TensorRT's.",
        )
        fix = Fix(f"Check it in an environment where {package} works.")
        yield Finding("model.unchecked", "error", summary, (), evidence, (fix,))
    elif step["outcome"] != "passed":
        cause = diagnose(step)
        yield replace(
            cause,
            summary=f"Loading the plugin {file_name(path)} {ending(step)}",
            backends=tuple(subject.package["backends"]) if subject else (),
            evidence=(f"{cause.summary}.", *last_words(step)),
        )
