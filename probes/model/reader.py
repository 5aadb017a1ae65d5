"""The probe that reads model files. It runs nothing in them."""

from __future__ import annotations

from functools import partial

from ..actions import Action
from ..protocol import Probe, import_own
from .identify import identify
from .tasks import files_of


def run(probe: Probe) -> None:
    graphs = []
    for task in files_of(probe):
        path = task["path"]
        is_readable = probe.step(Action("identify-model", path), [], partial(identify, path))
        if is_readable and not any(identify(path).values()):  # It is no engine, and has no flaw.
            graphs.append(task)
    if graphs:
        probe.import_package("onnx", [])
        describe = import_own("model.graph").describe
        for each in graphs:
            probe.step(Action("read-model", each["path"]), [], partial(describe, each["path"], each["stem"]))
