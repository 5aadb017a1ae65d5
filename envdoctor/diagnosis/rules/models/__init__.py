"""Judges the user's models and plugins against each installed backend."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from envdoctor.diagnosis.context import Context
from envdoctor.diagnosis.failed_steps import cause_of, ending, last_words
from envdoctor.diagnosis.rules.models import engines, loads, operators, tensorrt, validity, versions
from envdoctor.diagnosis.rules.models.context import ModelContext
from envdoctor.findings import Affected, Finding, Fix, error
from envdoctor.phrases import file_name
from envdoctor.probes.model.records import Plugin, Preflight


def judge(context: Context, preflight: Preflight) -> Iterator[Finding]:
    for path, plugin in preflight["plugins"].items():
        yield from (_about(path, each) for each in _plugin(context, path, plugin))
    for path in preflight["models"]:
        model = ModelContext(context, preflight, path)
        found = [*validity.judge(model), *engines.judge(model)]
        graph = model.record["graph"]
        if graph:
            found += (each for rule in (versions, operators, tensorrt) for each in rule.judge(model, graph))
        found = loads.with_trials(model, [_about(path, each) for each in found])
        yield from (_about(path, each) for each in found)


def _about(path: str, found: Finding) -> Finding:
    return replace(found, affected=found.affected | Affected(files=(path,)))


def _plugin(context: Context, path: str, plugin: Plugin) -> Iterator[Finding]:
    step, package = plugin["step"], plugin["package"]
    component = context.packages.get(package)
    if step is None:
        reason = "did not start" if component else "is not installed"
        summary = f"{file_name(path)} was not loaded: it is taken for a plugin of {package}, which {reason}"
        evidence = "A library that exports RegisterCustomOps is ONNX Runtime's, and any other is TensorRT's."
        fix = Fix(f"Check it in an environment where {package} works.")
        yield error("model.unchecked", summary, evidence, fix)
    elif step["outcome"] != "passed":
        cause = cause_of(step)
        yield replace(
            cause,
            summary=f"Loading the plugin {file_name(path)} {ending(step)}",
            affected=Affected(tuple(component.record["backends"]) if component else ()),
            evidence=(f"{cause.summary}.", *last_words(step)),
        )
