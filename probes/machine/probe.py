"""The probe that asks the machine. It imports no backend, and makes no context on a GPU."""

from __future__ import annotations

from ..actions import Action
from ..protocol import Probe
from . import cuda, nvml
from .host import describe_host
from .toolkit import describe_toolkit


def run(probe: Probe) -> None:
    """A step that hangs loses those after it, so the verdict's most needed facts come first."""
    probe.record("host", describe_host("/"))
    probe.step(Action("ask-driver"), [], lambda: probe.record("cuda", cuda.query()))
    binding = probe.arguments["pynvml"]
    probe.step(Action("ask-nvml"), [], lambda: probe.record("nvml", nvml.query(binding)))
    probe.step(Action("ask-nvcc"), [], lambda: probe.record("toolkit", describe_toolkit()))
