"""TensorFlow, which opens CUDA's libraries by name and uses the CPU if any is missing."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

from ..actions import Action
from ..inventory.nvidia import cuda_soname
from ..loader.nvidia_parts import load_parts
from ..protocol import Probe
from ..replay import Replay
from ..results import compare
from ..system import first_group, read_text
from . import LEFT, PRODUCT, RIGHT

BACKENDS = ("tensorflow",)
_OPENED = ("cudart", "cublas", "cublasLt", "cufft", "cusolver", "cusparse")


def survey(replay: Replay) -> None:
    info = read_text(replay.file("python", "platform", "build_info.py"))
    gpu = "('is_cuda_build', True)" in info
    replay.offer(*BACKENDS, gpu=gpu)
    replay.uses_protobuf("core/framework/graph_pb2.py")
    runtime = replay.import_extension(replay.file("python"), "_pywrap_tensorflow_internal").root
    if not gpu:
        return
    # Recent releases name their CUDA only in the `and-cuda` extra.
    wheel = replay.environment.wheels.by_name.get(replay.record["distribution"] or "")
    info += " ".join(wheel.requirements if wheel else [])
    cuda_pattern = r"(?:'cuda_version', '|nvidia-cublas-cu|nvidia-cublas\W+)([\d.]+)"
    cuda = replay.record["cuda"] = first_group(cuda_pattern, info)
    cudnn = first_group(r"(?:'cudnn_version', '|nvidia-cudnn-cu\d+[^;]*?[>=]=)(\d+)", info)
    framework = replay.trace.process.loaded("libtensorflow_framework.so.2")
    kernels = replay.trace.process.loaded("libtensorflow_cc.so.2") or runtime
    if kernels:
        replay.record["kernels"]["tensorflow"] = kernels.path
    if framework and cuda and cudnn and (major := int(cuda.partition(".")[0])) >= 11:
        for name in [*(cuda_soname(library, major) for library in _OPENED), f"libcudnn.so.{cudnn}"]:
            replay.trace.load(name, caller=framework)
        load_parts(replay.trace)


def run(probe: Probe) -> None:
    os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"  # By default it takes all of each GPU.
    if not probe.use_gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    tf = probe.import_package("tensorflow", BACKENDS)
    tf.config.set_soft_device_placement(False)
    if not tf.test.is_built_with_cuda():
        probe.step(Action("compute"), BACKENDS, partial(_compute, tf, "CPU:0"))
    elif probe.use_gpu:
        for index in range(probe.setup(Action("find-gpus"), BACKENDS, partial(_count_gpus, tf))):
            probe.step(Action("compute", gpu=index), BACKENDS, partial(_compute, tf, f"GPU:{index}"))


def _count_gpus(tf: Any) -> int:
    count = len(tf.config.list_physical_devices("GPU"))
    if not count:
        raise RuntimeError("TensorFlow sees no GPU, and would use the CPU")
    return count


def _compute(tf: Any, device: str) -> None:
    with tf.device(device):
        left, right = tf.constant(LEFT), tf.constant(RIGHT)
        product = tf.nn.relu(tf.matmul(left, right))
        convolved = tf.nn.conv2d(tf.reshape(left, (1, 2, 2, 1)), tf.reshape(right, (2, 2, 1, 1)), 1, "VALID")
    if not product.device.endswith(device):
        raise RuntimeError(f"the result is on {product.device}, not on {device}")
    compare([*product.numpy().flat, *convolved.numpy().flat], [*PRODUCT, 70.0])
