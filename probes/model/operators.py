"""Lists a model's operators, also in subgraphs and functions, and makes a one-node sample model of each."""

from __future__ import annotations

from collections import ChainMap
from functools import lru_cache
from typing import Any, Mapping

import onnx
from onnx import helper

from .records import Operator, Origin
from .weights import subgraphs, type_name

_NAMED_NODES = 3


def domain_of(entry: Any) -> str:
    return "" if entry.domain == "ai.onnx" else str(entry.domain)


def opsets_of(owner: Any) -> dict[str, int]:
    return {domain_of(entry): entry.version for entry in owner.opset_import}


@lru_cache(maxsize=None)
def is_newer_than_library(domain: str, opset: int) -> bool:
    known = onnx.defs.C.schema_version_map()
    return domain in known and opset > known[domain][1]


@lru_cache(maxsize=None)
def origin_of(domain: str, name: str, opset: int) -> Origin:
    try:
        return "custom" if onnx.defs.get_schema(name, min(opset, 1 << 30), domain).deprecated else "standard"
    except onnx.defs.SchemaError:
        return "unknown" if is_newer_than_library(domain, opset) else "custom"


class OperatorList:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._functions = {(domain_of(each), each.name) for each in model.functions}
        self._unvisited = list(model.functions)
        self._seen: dict[tuple[str, ...], Operator] = {}
        # For each operator's position: whether the sample's types are the real ones, and the sample in hex.
        self.samples: dict[int, tuple[bool, str]] = {}
        self._visit_graph(model.graph, "", {}, opsets_of(model))

    @property
    def operators(self) -> list[Operator]:
        return list(self._seen.values())

    def _visit_graph(self, graph: Any, place: str, outer: Mapping[str, Any], opsets: dict[str, int]) -> None:
        types = {each.name: helper.make_tensor_type_proto(each.data_type, None) for each in graph.initializer}
        values = (*graph.input, *graph.value_info, *graph.output)
        types.update((each.name, each.type) for each in values if _type_of(each.type))
        self._visit(graph, place, ChainMap(types, outer), opsets)  # type: ignore[arg-type]

    def _visit(self, body: Any, place: str, types: Mapping[str, Any], opsets: dict[str, int]) -> None:
        for position, node in enumerate(body.node):
            label = node.name or f"#{position}"
            self._count(node, label + place, types, opsets)
            for attribute, graph in subgraphs(node):
                self._visit_graph(graph, f" in {attribute} of {label}{place}", types, opsets)
            # Only functions that are called are visited, since the others can't make a runtime fail.
            for function in [each for each in self._unvisited if each.name == node.op_type]:
                if domain_of(function) == domain_of(node) and function in self._unvisited:
                    self._unvisited.remove(function)
                    inner_opsets = {**opsets, **opsets_of(function)}
                    self._visit(function, f" in function {function.name}", {}, inner_opsets)

    def _count(self, node: Any, label: str, types: Mapping[str, Any], opsets: dict[str, int]) -> None:
        domain, name = domain_of(node), node.op_type
        used = [_type_of(types[each]) for each in (*node.input, *node.output) if each in types]
        kinds = list(dict.fromkeys(used))
        key = (domain, name, *kinds)
        if key not in self._seen:
            is_call = (domain, name) in self._functions
            if not is_call and not any(subgraphs(node)):
                typed = all(each in types for each in node.input if each)
                self.samples[len(self._seen)] = (typed, self._sample(node, types, opsets))
            self._seen[key] = {
                "domain": domain,
                "name": name,
                "origin": "function" if is_call else origin_of(domain, name, opsets.get(domain, 1)),
                "types": kinds,
                "nodes": [],
                "count": 0,
            }
        operator = self._seen[key]
        operator["count"] += 1
        operator["nodes"] = [*operator["nodes"], label][:_NAMED_NODES]

    def _sample(self, node: Any, types: Mapping[str, Any], opsets: dict[str, int]) -> str:
        guess = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None)
        inputs = [helper.make_value_info(each, types.get(each, guess)) for each in {*node.input} if each]
        outputs = [helper.make_empty_tensor_value_info(each) for each in node.output if each]
        sample = helper.make_model(
            helper.make_graph([node], "sample", inputs, outputs),
            opset_imports=[helper.make_opsetid(*each) for each in opsets.items()],
        )
        sample.ir_version = self._model.ir_version
        return str(sample.SerializeToString().hex())


def _type_of(kind: Any) -> str:
    """A type's name, such as "float16" or "sequence", or an empty string if it is not known."""
    which = kind.WhichOneof("value") or ""
    if which != "tensor_type":
        return which.partition("_")[0]
    return type_name(kind.tensor_type.elem_type).lower() if kind.tensor_type.elem_type else ""
