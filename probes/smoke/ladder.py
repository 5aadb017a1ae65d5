"""Takes rungs on the GPUs, in as few processes as is safe."""

from __future__ import annotations

from functools import partial
from typing import Callable, Sequence

from ..machine import cuda
from ..protocol import Probe
from .rungs import DETECTOR, ON_EACH_GPU, SOFTMAX, Attempt, Rung


def climb_gpus(
    probe: Probe,
    runners: Sequence[str],
    rungs: Sequence[Rung],
    start: Callable[[], None],
    take: Callable[[Attempt], None],
) -> None:
    """All of `rungs` on the first GPU, and the first two on each of the others.

    A process sees one GPU alone: TensorRT 10.14 to 10.16 fail when one process builds on two.
    """
    gpu_in_use = None
    for gpu in range(probe.wait_for_gpus()):
        for runner in runners:
            for rung in [each for each in rungs if not gpu or each in ON_EACH_GPU]:
                attempt = Attempt(rung, runner, gpu)
                if not probe.is_done(attempt.name) and gpu != gpu_in_use:
                    if gpu_in_use is not None:
                        probe.restart()
                    gpu_in_use = gpu
                    cuda.use_only_gpu(gpu)
                    start()
                passed = step_on_gpu(probe, attempt.name, attempt.backends, partial(take, attempt))
                if not passed and rung in (SOFTMAX, DETECTOR):
                    break  # These are controls: without them, the rungs above would tell nothing.
    if not rungs or not probe.wait_for_gpus():
        start()  # Nothing can be run, but how the backend starts, or fails to, is still evidence.


def step_on_gpu(probe: Probe, name: str, backends: Sequence[str], work: Callable[[], object]) -> bool:
    is_new = not probe.is_done(name)
    passed = probe.step(name, backends, work, on_gpu=True)
    if is_new and not passed:
        probe.restart()  # A CUDA error may stick to the context, and would fail every later step.
    return passed
