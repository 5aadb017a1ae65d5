"""What TensorRT's parser will make of a model, told without a GPU: from its plugin registry and the tables."""

from __future__ import annotations

from functools import lru_cache
from typing import Iterator

from envdoctor.catalog import tables
from envdoctor.catalog.faults import FAULTS
from envdoctor.diagnosis.rules.models.context import ModelContext, nodes_of
from envdoctor.diagnosis.rules.smoke_tests import FIRST_TO_CALIBRATE_NMS, INT8, calibration_fixes
from envdoctor.findings import Affected, Finding, Fix, warning
from envdoctor.phrases import listed
from envdoctor.probes.model.records import Graph, Operator
from envdoctor.versions import Version, dotted

# From the parser's changelog and operator lists.
_FIRST_WITH_FUNCTIONS = (9,)
_FIRST_WITH_TYPE: dict[str, Version] = {
    "uint8": (8, 5),
    "bfloat16": (9,),
    "float8e4m3fn": (9,),
    "int4": (10,),
}
_NEVER_SUPPORTED = {"string", "complex64", "complex128", "int16", "uint16", "uint32", "uint64"}
_LAST_WITH_UINT8_ONLY_AT_THE_EDGES = (10, 1)  # The last whose list of types was read.
_DATA_DEPENDENT = ("NonZero", "NonMaxSuppression")


def title(model: ModelContext) -> str:
    return f"TensorRT {dotted(model.tensorrt_version[:2])}"


def _is_in_tables(version: Version) -> bool:
    return tables.tensorrt()[0].version <= version[:2] <= tables.tensorrt()[-1].version


@lru_cache(maxsize=None)
def _rows() -> dict[str, tables.TensorRTOpRow]:
    return {row.op: row for row in tables.tensorrt_ops()}


def _first_with(name: str) -> Version:
    row = _rows().get(name)
    return row.since if row else ()


def since(operator: Operator) -> str:
    first = _FIRST_WITH_FUNCTIONS if operator["origin"] == "function" else _first_with(operator["name"])
    what = "local functions" if operator["origin"] == "function" else operator["name"]
    return f"TensorRT {dotted(first)} and later can parse {what}." if first else ""


def lacks(model: ModelContext, operator: Operator, is_leaked: bool) -> bool:
    """False where it can't be known. The parser goes by the name alone, whatever the domain."""
    name, version = operator["name"], model.tensorrt_version
    if name in (model.plugins or ()) or name.startswith("TRT_"):
        return False
    if is_leaked:
        return True
    if not _is_in_tables(version):
        return False
    if operator["origin"] == "function" and version >= _FIRST_WITH_FUNCTIONS:
        return False
    row = _rows().get(name)
    if row is None:
        # Without the registry, a custom operator may be one of NVIDIA's plugins.
        return operator["origin"] != "custom" or model.plugins is not None
    if row.added_in:
        return version < row.added_in
    # Between two lists, the later one gives the benefit of the doubt.
    marks = [mark for release, mark in row.support.items() if release >= version[:2]]
    return (marks or list(row.support.values())[-1:])[0] != "Y"


def judge(model: ModelContext, graph: Graph) -> Iterator[Finding]:
    if not model.tensorrt:
        return
    version = model.tensorrt_version
    yield from _types(model, graph)
    opset = graph["opsets"].get("", 0)
    most = next((row.max_onnx_opset for row in tables.tensorrt() if row.version[:2] == version[:2]), None)
    if most and opset > most:
        summary = f"{model.name} has opset {opset}, and {title(model)} is made for up to {most}"
        evidence = ["The parser goes on, but may misread an operator that has changed since."]
        fixes = [Fix(f"Export it with opset {most} or lower.")]
        yield from model.predict("model.opset-too-new", summary, model.tensorrt, evidence, fixes, "warning")
    if graph["dynamic_inputs"]:
        fault = FAULTS["tensorrt.missing-profile"]
        summary = f"{model.name} has dynamic inputs, so TensorRT needs an optimization profile to build it"
        yield warning(fault.id, summary, Affected(model.tensorrt), *graph["dynamic_inputs"], *fault.remedies)
    softmax = [each for each in graph["operators"] if each["name"] == "Softmax"]
    dependent = [each for each in graph["operators"] if each["name"] in _DATA_DEPENDENT]
    if softmax and dependent and version and version < FIRST_TO_CALIBRATE_NMS:
        summary = (
            f"{title(model)} may fail to calibrate {model.name}: it has softmax and data-dependent shapes"
        )
        known = (
            "TensorRT 8.6 ends such a calibration with 'Cask (shader run failed)'. Builds without INT8 work."
        )
        lines = (known, *nodes_of(softmax + dependent))
        yield warning(
            "tensorrt.int8-calibration", summary, Affected((INT8,)), *lines, *calibration_fixes(model.context)
        )


def _types(model: ModelContext, graph: Graph) -> Iterator[Finding]:
    lacking = [
        (each, kind)
        for each in graph["operators"]
        for kind in each["types"]
        if _lacks_type(model, each, kind)
    ]
    if lacking:
        summary = (
            f"{model.name} computes on {listed(kind for _, kind in lacking)}, which {title(model)} can't"
        )
        operators = [each for each in graph["operators"] if any(each is other for other, _ in lacking)]
        fixes = [Fix("Use float32, float16 or int32 there. Quantize to int8, and cast a uint8 input first.")]
        yield from model.predict(
            "model.unsupported-dtype", summary, model.tensorrt, nodes_of(operators, True), fixes
        )


def _lacks_type(model: ModelContext, operator: Operator, kind: str) -> bool:
    version = model.tensorrt_version[:2]
    if not _is_in_tables(version) or operator["origin"] == "custom":
        return False
    if kind == "uint8" and operator["name"] not in ("Cast", "Identity", "Constant"):
        return version <= _LAST_WITH_UINT8_ONLY_AT_THE_EDGES
    return kind in _NEVER_SUPPORTED or version < _FIRST_WITH_TYPE.get(kind, ())
