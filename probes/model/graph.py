"""Describes an ONNX model with the onnx library, and writes the weightless copy that ONNX Runtime is asked about."""

from __future__ import annotations

import json
import os
from itertools import islice
from mmap import ACCESS_READ, mmap
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from .operators import Census, domain_of, is_past_library, opsets_of, origin_of
from .records import Graph, ModelFile
from .weights import bad_external_data, bodies, make_weights_inputs, short_weights, write_weightless
from .wire import without_weights

_UNCHECKED_DOMAIN = "envdoctor.unchecked"
_LONGEST_MESSAGE = 600
_MOST_WEIGHTS = 5
_OBJECTIONS = (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError, RuntimeError)


def describe(path: str, stem: str) -> Graph | ModelFile:
    """Writes `stem`.onnx, and its one-node samples to `stem`.json."""
    with open(path, "rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
        try:
            model = onnx.ModelProto.FromString(without_weights(data, 0, len(data)))
        except (ValueError, DecodeError, RecursionError) as error:
            return {
                "engine": None,
                "flaw": f"it is cut short, or is something else ({error})",
                "is_lfs_pointer": False,
            }
        bad_data, dynamic_inputs = bad_external_data(model, path), _dynamic_inputs(model.graph)
        short = list(islice(short_weights(model), _MOST_WEIGHTS))
        write_weightless(model, data, stem, None if bad_data else os.path.dirname(path))
        make_weights_inputs(model, data)

    opsets = opsets_of(model)
    checked = model.ir_version <= onnx.IR_VERSION and not any(
        is_past_library(*each) for each in opsets.items()
    )
    census = Census(_with_types(model))
    with open(f"{stem}.json", "w") as samples:
        json.dump(census.samples, samples)
    _hide_custom_operators(model)
    invalid = _objection(model, strict=False) if checked else None
    return {
        "ir_version": model.ir_version,
        "opsets": opsets,
        "producer": f"{model.producer_name} {model.producer_version}".strip(),
        "reader": onnx.__version__,
        "checked": checked,
        "invalid": invalid,
        "inconsistent": _objection(model, strict=True) if checked and not invalid else None,
        "bad_data": bad_data,
        "short_weights": short,
        "dynamic_inputs": dynamic_inputs,
        "operators": census.operators,
    }


def _dynamic_inputs(graph: Any) -> list[str]:
    weights = {each.name for each in graph.initializer}
    found = []
    for value in graph.input:
        sizes = value.type.tensor_type.shape.dim
        fixed = [size.HasField("dim_value") and size.dim_value >= 0 for size in sizes]
        if value.name not in weights and not all(fixed):
            shown = (
                str(size.dim_value) if known else size.dim_param or "?" for size, known in zip(sizes, fixed)
            )
            found.append(f"{value.name} [{', '.join(shown)}]")
    return found


def _with_types(model: Any) -> Any:
    try:
        return onnx.shape_inference.infer_shapes(model)
    except _OBJECTIONS:
        return model  # The checker or the runtime will say what is wrong with it.


def _hide_custom_operators(model: Any) -> None:
    """The checker refuses them in ONNX's own domain, where a runtime or a plugin may still have them."""
    functions = {(domain_of(each), each.name) for each in model.functions}
    opsets = opsets_of(model)
    for body in bodies(model):
        for node in body.node:
            domain = domain_of(node)
            is_known = origin_of(domain, node.op_type, opsets.get(domain, 1)) == "standard"
            if not is_known and (domain, node.op_type) not in functions:
                node.domain = _UNCHECKED_DOMAIN
    for owner in (model, *model.functions):
        owner.opset_import.append(onnx.helper.make_opsetid(_UNCHECKED_DOMAIN, 1))


def _objection(model: Any, strict: bool) -> str | None:
    try:
        if strict:
            onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        else:
            onnx.checker.check_model(_with_ranks(model))
    except _OBJECTIONS as error:
        return " ".join(str(error).split())[:_LONGEST_MESSAGE]
    return None


def _with_ranks(model: Any) -> Any:
    """The checker demands a shape of each input and output, and no runtime does."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for value in (*copy.graph.input, *copy.graph.output):
        if value.type.WhichOneof("value") is None:
            value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.shape.SetInParent()
    return copy
