"""Predicts without a GPU whether TensorRT can parse a model, from its plugin registry and our tables."""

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

# These versions come from the parser's changelog and operator lists.
_FIRST_WITH_FUNCTIONS = (9,)
_FIRST_WITH_TYPE: dict[str, Version] = {
    "uint8": (8, 5),
    "bfloat16": (9,),
    "float8e4m3fn": (9,),
    "int4": (10,),
}
_NEVER_SUPPORTED = {"string", "complex64", "complex128", "int16", "uint16", "uint32", "uint64"}
_LAST_WITH_UINT8_ONLY_FOR_IO = (10, 1)  # The type lists of later releases have not been checked.
_DATA_DEPENDENT = ("NonZero", "NonMaxSuppression")
_CASK_ERROR = (
    "TensorRT 8.6 ends such a calibration with 'Cask (shader run failed)'. Builds without INT8 work."
)


def title(model: ModelContext) -> str:
    return f"TensorRT {dotted(model.tensorrt_version[:2])}"


def _is_in_tables(version: Version) -> bool:
    return tables.tensorrt()[0].version <= version[:2] <= tables.tensorrt()[-1].version


@lru_cache(maxsize=None)
def _rows() -> dict[str, tables.TensorRTOpRow]:
    return {row.op: row for row in tables.tensorrt_ops()}


def since(operator: Operator) -> str:
    """A sentence that names the first TensorRT that can parse the operator, or an empty string."""
    what, row = operator["name"], _rows().get(operator["name"])
    first = row.since if row else ()
    if operator["origin"] == "function":
        what, first = "local functions", _FIRST_WITH_FUNCTIONS
    return f"TensorRT {dotted(first)} and later can parse {what}." if first else ""


def lacks(model: ModelContext, operator: Operator, is_leaked: bool) -> bool:
    """Whether TensorRT is known to lack an operator. Its parser looks at the name and ignores the domain."""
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
    # For a release between two operator lists, the later list is used, to avoid a false error.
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
        evidence = "The parser goes on, but may misread an operator that has changed since."
        fix = Fix(f"Export it with opset {most} or lower.")
        yield from model.predict(
            "model.opset-too-new", summary, model.tensorrt, evidence, fix, severity="warning"
        )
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
        nodes, fixes = nodes_of(softmax + dependent), calibration_fixes(model.context)
        yield warning("tensorrt.int8-calibration", summary, Affected((INT8,)), _CASK_ERROR, *nodes, *fixes)


def _types(model: ModelContext, graph: Graph) -> Iterator[Finding]:
    operators = [
        each for each in graph["operators"] if any(_lacks_type(model, each, kind) for kind in each["types"])
    ]
    if operators:
        types = listed(kind for each in operators for kind in each["types"] if _lacks_type(model, each, kind))
        summary = f"{model.name} computes on {types}, which {title(model)} does not support"
        evidence = nodes_of(operators, True)
        fix = Fix("Use float32, float16 or int32 there. Quantize to int8, and cast a uint8 input first.")
        yield from model.predict("model.unsupported-dtype", summary, model.tensorrt, *evidence, fix)


def _lacks_type(model: ModelContext, operator: Operator, kind: str) -> bool:
    version = model.tensorrt_version[:2]
    if not _is_in_tables(version) or operator["origin"] == "custom":
        return False
    if kind == "uint8" and operator["name"] not in ("Cast", "Identity", "Constant"):
        return version <= _LAST_WITH_UINT8_ONLY_FOR_IO
    return kind in _NEVER_SUPPORTED or version < _FIRST_WITH_TYPE.get(kind, ())
