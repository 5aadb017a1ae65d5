"""The probe that reads model files. It runs nothing in them."""

from __future__ import annotations

from functools import partial

from ..actions import Action
from ..protocol import Probe, import_own
from .identify import identify
from .tasks import files_of


def run(probe: Probe) -> None:
    files = files_of(probe)
    readable = [
        each
        for each in files
        if probe.step(Action("identify-model", each["path"]), [], partial(identify, each["path"]))
    ]
    graphs = [each for each in readable if not any(identify(each["path"]).values())]
    if graphs:
        probe.import_package("onnx", [])
        describe = import_own("model.graph").describe
        for each in graphs:
            probe.step(Action("read-model", each["path"]), [], partial(describe, each["path"], each["stem"]))
