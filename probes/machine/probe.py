"""The probe that examines the machine. It imports no backend, and creates no CUDA context."""

from __future__ import annotations

from ..actions import Action
from ..protocol import Probe
from . import cuda, nvml
from .host import describe_host
from .toolkit import describe_toolkit


def run(probe: Probe) -> None:
    """Records the most important facts first, because no step runs after one that hangs."""
    probe.record("host", describe_host("/"))
    probe.step(Action("ask-driver"), [], lambda: probe.record("cuda", cuda.query()))
    binding = probe.arguments["pynvml"]
    probe.step(Action("ask-nvml"), [], lambda: probe.record("nvml", nvml.query(binding)))
    probe.step(Action("ask-nvcc"), [], lambda: probe.record("toolkit", describe_toolkit()))
