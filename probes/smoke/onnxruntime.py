"""Runs a smoke model on one of ONNX Runtime's providers."""

from __future__ import annotations

import json
import os
from typing import Any

from ..scratch import temporary_folder
from .models import SmokeModel

CPU = "onnxruntime-cpu"
# A session gets its backend's provider, followed by the fallback that users normally add.
PROVIDERS = {
    "onnxruntime-cpu": ["CPUExecutionProvider"],
    "onnxruntime-cuda": ["CUDAExecutionProvider"],
    "onnxruntime-tensorrt": ["TensorrtExecutionProvider", "CUDAExecutionProvider"],
}


def run_model(onnxruntime: Any, model: SmokeModel, backend: str) -> None:
    import numpy

    example = model.example()
    inputs = {"input": numpy.array(example["input"], numpy.float32).reshape(example["shape"])}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if backend == CPU:
        (output,) = open_session(onnxruntime, model.path(), options, CPU).run(None, inputs)
    else:
        (output,) = _run_without_fallback(onnxruntime, model, backend, options, inputs)
    model.verify(output.ravel().tolist())


def open_session(onnxruntime: Any, model: str, options: Any, backend: str, half: bool = False) -> Any:
    providers = PROVIDERS[backend]
    settings: list[dict[str, str]] = [{} for _ in providers]
    if half and backend == "onnxruntime-tensorrt":
        settings[0]["trt_fp16_enable"] = "True"  # Without it, TensorRT refuses a model that has FP16 in it.
    session = onnxruntime.InferenceSession(model, options, providers, settings, enable_fallback=0)
    if providers[0] not in session.get_providers():
        raise RuntimeError(f"Failed to create {providers[0]}: the session fell back without it")
    session.disable_fallback()
    return session


def _run_without_fallback(
    onnxruntime: Any, model: SmokeModel, backend: str, options: Any, inputs: Any
) -> Any:
    """Runs a model, and raises if any node ran on another provider. Only the profile shows where each ran."""
    with temporary_folder() as folder:
        options.enable_profiling = True
        options.profile_file_prefix = os.path.join(folder, "profile")
        half = model.precision == "FP16"
        session = open_session(onnxruntime, model.path(), options, backend, half)
        outputs = session.run(None, inputs)
        with open(session.end_profiling()) as file:
            events = [event["args"] for event in json.load(file) if "provider" in event.get("args", ())]
    wanted = PROVIDERS[backend][0]
    used = {event["provider"] for event in events if not event["op_name"].startswith("Memcpy")}
    if used != {wanted}:
        others = " and ".join(sorted(used - {wanted})) or "no provider"
        raise RuntimeError(f"the model fell back from {wanted} to {others}")
    return outputs
