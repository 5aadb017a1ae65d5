"""The onnx library, which exporters and optimizers read and write models with."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..actions import Action
from ..protocol import Probe
from ..replay import Replay
from ..results import compare


def survey(replay: Replay) -> None:
    replay.offer("onnx")
    replay.import_extension(replay.path, "onnx_cpp2py_export")
    replay.uses_protobuf("onnx_ml_pb2.py")


def run(probe: Probe) -> None:
    onnx = probe.import_package("onnx", ["onnx"])
    probe.step(Action("compute"), ["onnx"], partial(_infer_shape, onnx))


def _infer_shape(onnx: Any) -> None:
    helper = onnx.helper
    source = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [2, 3])
    result = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
    graph = helper.make_graph([helper.make_node("Transpose", ["x"], ["y"])], "transpose", [source], [result])
    model = onnx.shape_inference.infer_shapes(helper.make_model(graph))
    onnx.checker.check_model(model)
    compare([size.dim_value for size in model.graph.output[0].type.tensor_type.shape.dim], [3, 2])
