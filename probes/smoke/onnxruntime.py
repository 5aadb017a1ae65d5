"""The ladder on ONNX Runtime's providers."""

from __future__ import annotations

import json
import os
from functools import partial
from typing import Any

from ..protocol import Probe
from ..scratch import temporary_folder
from .ladder import climb_gpus
from .rungs import FLOATING, Attempt

CPU = "onnxruntime-cpu"
# A session gets its backend's provider, then those that users put behind it.
PROVIDERS = {
    "onnxruntime-cpu": ["CPUExecutionProvider"],
    "onnxruntime-cuda": ["CUDAExecutionProvider"],
    "onnxruntime-tensorrt": ["TensorrtExecutionProvider", "CUDAExecutionProvider"],
}


def climb(probe: Probe, onnxruntime: Any) -> None:
    for rung in FLOATING:
        attempt = Attempt(rung, CPU)
        probe.step(attempt.name, attempt.backends, partial(take, onnxruntime, attempt))
    on_gpu = [name for name in PROVIDERS if name != CPU and name in probe.arguments["backends"]]
    if on_gpu and probe.use_gpu:
        touch = partial(_touch_gpu, onnxruntime)
        start = partial(probe.setup, "copy a tensor to the GPU", on_gpu, touch, on_gpu=True)
        climb_gpus(probe, on_gpu, FLOATING, start, partial(take, onnxruntime))


def _touch_gpu(onnxruntime: Any) -> None:
    """Unlike a session, this can't fall back to the CPU, so it fails as the user's job would."""
    import numpy

    onnxruntime.OrtValue.ortvalue_from_numpy(numpy.ones(1, numpy.float32), "cuda", 0)


def take(onnxruntime: Any, attempt: Attempt) -> None:
    import numpy

    example = attempt.rung.example()
    inputs = {"input": numpy.array(example["input"], numpy.float32).reshape(example["shape"])}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if attempt.runner == CPU:
        (output,) = open_session(onnxruntime, attempt.rung.model(), options, CPU).run(None, inputs)
    else:
        (output,) = _run_without_fallback(onnxruntime, attempt, options, inputs)
    attempt.rung.verify(output.ravel().tolist())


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


def _run_without_fallback(onnxruntime: Any, attempt: Attempt, options: Any, inputs: Any) -> Any:
    """A provider can start and still take no node. Only the profile tells where each one ran."""
    with temporary_folder() as folder:
        options.enable_profiling = True
        options.profile_file_prefix = os.path.join(folder, "profile")
        half = attempt.rung.precision == "FP16"
        session = open_session(onnxruntime, attempt.rung.model(), options, attempt.runner, half)
        outputs = session.run(None, inputs)
        with open(session.end_profiling()) as file:
            events = [event["args"] for event in json.load(file) if "provider" in event.get("args", ())]
    wanted = PROVIDERS[attempt.runner][0]
    used = {event["provider"] for event in events if not event["op_name"].startswith("Memcpy")}
    if used != {wanted}:
        others = " and ".join(sorted(used - {wanted})) or "no provider"
        raise RuntimeError(f"the model fell back from {wanted} to {others}")
    return outputs
