"""A model's IR version and opset against ONNX Runtime's limits: its own word, and else the table's."""

from __future__ import annotations

import re
from typing import Iterator

from envdoctor.catalog import tables
from envdoctor.diagnosis.rules.models.context import CPU, ModelContext
from envdoctor.findings import Finding, Fix
from envdoctor.probes.model.records import Graph
from envdoctor.probes.system import first_group
from envdoctor.versions import Version, dotted, parse_version


def judge(model: ModelContext, graph: Graph) -> Iterator[Finding]:
    component = model.context.packages.get("onnxruntime")
    if component is None or (model.asked and not model.refusal):
        return
    rows, version = tables.onnxruntime(), parse_version(component.record["version"] or "")[:2]
    row = next((each for each in rows if each.version[:2] == version), None)
    ir_version, opset = graph["ir_version"], graph["opsets"].get("", 0)
    most_ir = int(first_group(r"max supported IR version: ([0-9]{1,9})", model.refusal) or 0)
    most_opset = _most_opset(model, "ai.onnx")
    if row and (most_ir or most_opset or not model.asked):  # One refusal hides the other.
        most_ir, most_opset = most_ir or row.max_ir, most_opset or row.max_opset
    fitting = next(
        (each.version for each in rows if each.max_ir >= ir_version and each.max_opset >= opset), ()
    )
    upgrade = [_upgrade(model, component.record["distribution"], fitting)] if fitting else []

    if 0 < most_opset < opset:
        summary = f"{model.name} has opset {opset}, and {component.title} supports up to {most_opset}"
        fixes = [Fix(f"Export it with opset {most_opset} or lower."), *upgrade]
        yield from model.predict("model.opset-too-new", summary, model.onnxruntime, (), fixes)
    for domain, used in graph["opsets"].items():
        most = _most_opset(model, domain) if domain else 0
        if 0 < most < used:
            summary = f"{model.name} has {domain} opset {used}, and {component.title} supports up to {most}"
            fixes = [Fix(f"Export it with {domain} opset {most} or lower, or upgrade ONNX Runtime.")]
            yield from model.predict("model.opset-too-new", summary, model.onnxruntime, (), fixes)
    if 0 < most_ir < ir_version:
        summary = f"{model.name} has IR version {ir_version}, and {component.title} reads up to {most_ir}"
        restamp = (
            f"Set model.ir_version = {most_ir} and save it again, which works unless it uses newer types."
        )
        yield from model.predict("model.ir-version", summary, model.onnxruntime, (), [*upgrade, Fix(restamp)])


def _most_opset(model: ModelContext, domain: str) -> int:
    return int(first_group(rf"domain {re.escape(domain)} is till opset ([0-9]{{1,9}})", model.refusal) or 0)


def _upgrade(model: ModelContext, distribution: str | None, version: Version) -> Fix:
    description = f"Upgrade to ONNX Runtime {dotted(version[:2])} or later"
    if model.onnxruntime != (CPU,) or not distribution:
        return Fix(f"{description}, which may need a newer CUDA.")
    return Fix(f"{description}.", model.context.installer.change(distribution, f">={dotted(version[:2])}"))
