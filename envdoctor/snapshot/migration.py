"""Brings a snapshot of an earlier schema up to date. Validation follows, and names whatever is damaged."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from envdoctor.probes.actions import Action, ActionKind
from envdoctor.snapshot.schema import import_probe

# Schema 1 named each step with a sentence. The first pattern that matches wins.
_SENTENCES: tuple[tuple[str, ActionKind], ...] = (
    ("start", "start"),
    ("read the environment", "read-environment"),
    ("ask the CUDA driver", "ask-driver"),
    ("ask NVML", "ask-nvml"),
    ("ask nvcc", "ask-nvcc"),
    ("ask for the GPUs", "request-gpus"),
    ("import (?P<target>torch) and tvm in both orders", "import-together"),
    ("import (?P<target>.*)", "import"),
    ("find the GPUs", "find-gpus"),
    ("start (?P<target>CUDA|TensorRT)|copy a tensor to the GPU", "start-gpu"),
    ("launch a kernel on GPU {gpu}", "launch-kernel"),
    ("compute on (GPU {gpu}|the CPU)|check a model and infer its shapes|run a compiled operator", "compute"),
    ("compile (for GPU {gpu} and run|with LLVM and run|and run a layer)", "compile"),
    ("pass a tensor to NumPy", "convert-to-numpy"),
    (r"(?P<target>\w+) in (?P<precision>\w+) with (?P<runtime>\S+)( on GPU {gpu})?", "smoke-test"),
    ("identify (?P<target>.*)", "identify-model"),
    ("read (?P<target>.*)", "read-model"),
    ("ask about (?P<target>.*)", "ask-about-model"),
    (r"load in (?P<runtime>\S+): (?P<target>.*)", "load-model"),
    ("open (?P<target>.*)", "load-plugin"),
    (".*", "continue"),
)


def migrate(snapshot: dict[str, Any]) -> None:
    if snapshot["schema"] == 1:
        with suppress(AttributeError, KeyError, RecursionError, TypeError):
            _from_schema_1(snapshot)


def _from_schema_1(snapshot: dict[str, Any]) -> None:
    snapshot["schema"], snapshot["criteria"] = 2, snapshot.pop("question")
    _update_records(snapshot)
    snapshot["steps"] = {
        import_probe(probe.partition(" ")[2]) if probe.startswith("--import ") else probe: steps
        for probe, steps in snapshot["steps"].items()
    }


def _update_records(value: Any) -> None:
    """Updates the records at any depth. They occur in many places, so each is recognized by its fields."""
    if isinstance(value, list):
        for item in value:
            _update_records(item)
    if not isinstance(value, dict):
        return
    for item in value.values():
        _update_records(item)
    fields = set(value)
    if fields >= {"name", "on_gpu", "outcome"}:
        value.update(_action(value.pop("name"), value.pop("on_gpu"))._asdict())
    elif fields >= {"reason", "losers"}:
        value["reused"] = value["reason"] == "already loaded"
    elif fields >= {"containers", "targets"}:
        value["fatbins"] = value.pop("containers")
    elif fields >= {"engine", "flaw"}:
        value["is_lfs_pointer"] = value["flaw"] == "it is a Git LFS pointer"


def _action(sentence: str, on_gpu: bool) -> Action:
    matches = (
        (re.fullmatch(each.format(gpu="(?P<gpu>[0-9]{1,3})"), sentence, re.S), kind)
        for each, kind in _SENTENCES
    )
    found, kind = next((match.groupdict(""), kind) for match, kind in matches if match)
    action = Action(kind, found.get("target", ""), found.get("runtime", ""), found.get("precision", ""))
    if kind == "start-gpu":
        return action._replace(target=action.target or "CUDA")
    return action._replace(gpu=int(found.get("gpu") or 0)) if on_gpu and not action.on_gpu else action
