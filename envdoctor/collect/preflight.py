"""Runs the probes for --model and --plugin: the reader beside the survey, and then the runtimes."""

from __future__ import annotations

import json
import os
import sys
from importlib.util import find_spec
from mmap import ACCESS_READ, mmap
from typing import Any, Mapping, Sequence

from envdoctor.collect.isolation import Job, Pool
from envdoctor.collect.transcript import Transcript
from envdoctor.probes.model import steps
from envdoctor.probes.model.records import Graph, Model, Preflight, Trial
from envdoctor.probes.records import Step
from envdoctor.probes.smoke.onnxruntime import PROVIDERS
from envdoctor.probes.smoke.rungs import SOFTMAX, attempt_named

_MOST_NODES_TO_ASK = 5000  # ONNX Runtime takes quadratic time to start a session: 100,000 take minutes.
_READER = "models"
_RUNTIMES = {"onnxruntime": "models in onnxruntime", "tensorrt": "models in tensorrt"}


class ModelProbes:
    def __init__(self, models: Sequence[str], plugins: Sequence[str], folder: str) -> None:
        self._stems = {path: os.path.join(folder, str(position)) for position, path in enumerate(models)}
        self._plugins = {path: _package_of(path) for path in plugins}
        self._tasks = os.path.join(folder, "tasks.json")

    def start_reader(self, pool: Pool) -> None:
        self._write_tasks({})
        # A folder of models named onnx passes for a package, but has no origin.
        own = find_spec("onnx")
        python = sys.executable if own and own.origin else None
        pool.start(Job(_READER, "model.reader", {"tasks": self._tasks}, python=python))

    def start_runtimes(self, pool: Pool, arguments: Mapping[str, dict[str, Any]]) -> None:
        """`arguments` are those of each installed package's own probe. Only what passed a rung gets to load."""
        self._write_tasks(_by_name(pool.transcripts[_READER]))
        for package in _RUNTIMES.keys() & arguments.keys():
            ladder = _by_name(pool.transcripts.get(package)).values()
            passed = filter(
                None, (attempt_named(step["name"]) for step in ladder if step["outcome"] == "passed")
            )
            more = {
                "tasks": self._tasks,
                "usable": [each.runner for each in passed if each.rung == SOFTMAX and not each.gpu],
                "plugins": [path for path, owner in self._plugins.items() if owner == package],
                "tensorrt_plugins": [path for path, owner in self._plugins.items() if owner == "tensorrt"],
            }
            pool.start(Job(_RUNTIMES[package], f"model.{package}", {**arguments[package], **more}))

    def take_answers(self, pool: Pool) -> Preflight:
        """Takes its transcripts out of the pool: these steps judge a model, and not a backend."""
        models = self._read(_by_name(pool.transcripts.pop(_READER)))
        taken: dict[str, Step] = {}
        for probe in _RUNTIMES.values():
            taken.update(_by_name(pool.transcripts.pop(probe, None)))
        for path, model in models.items():
            asked = taken.get(steps.ASK + path)
            if asked:
                asked["error"] = asked["error"].replace(self._stems[path] + ".onnx", path)
                model["asked"] = _trial(asked, taken.get(steps.SAMPLE + path, asked)["result"])
            for backend in (*PROVIDERS, "tensorrt"):
                step = taken.get(steps.load_step(backend, path))
                if step:
                    model["loads"][backend] = _trial(step, step["result"])
        registry = taken.get(steps.LIST_PLUGINS)
        return {
            "models": models,
            "plugins": {
                path: {"package": package, "step": taken.get(steps.OPEN_PLUGIN + path)}
                for path, package in self._plugins.items()
            },
            "tensorrt_plugins": registry["result"] if registry else None,
        }

    def _read(self, taken: dict[str, Step]) -> dict[str, Model]:
        last = next(reversed(taken.values()), None)
        models: dict[str, Model] = {}
        for path in self._stems:
            own = [taken[name] for name in (steps.IDENTIFY + path, steps.READ + path) if name in taken]
            results = [step["result"] for step in own if step["outcome"] == "passed"]
            file = next((each for each in reversed(results) if "flaw" in each), None)
            graph = next((each for each in results if "operators" in each), None)
            stopped = next((step for step in (*own, last) if step and step["outcome"] != "passed"), None)
            unread = None if graph or (file and any(file.values())) else stopped
            models[path] = {"file": file, "graph": graph, "unread": unread, "asked": None, "loads": {}}
        return models

    def _write_tasks(self, read: dict[str, Step]) -> None:
        tasks: list[steps.Task] = []
        for path, model in self._read(read).items():
            file, graph = model["file"], model["graph"]
            sound = bool(file and not file["flaw"] and not (graph and graph["bad_data"]))
            offset = file["engine"]["offset"] if file and file["engine"] else None
            tasks.append(
                {
                    "path": path,
                    "stem": self._stems[path],
                    "ask": f"{self._stems[path]}.onnx"
                    if graph
                    else path
                    if sound and offset is None
                    else None,
                    "by_samples": bool(graph and _is_long_and_sound(graph)),
                    "load": sound,
                    "engine_offset": offset,
                }
            )
        with open(self._tasks, "w") as stream:
            json.dump(tasks, stream)


def _is_long_and_sound(graph: Graph) -> bool:
    is_sound = graph["checked"] and not graph["invalid"] and not graph["inconsistent"]
    return is_sound and sum(each["count"] for each in graph["operators"]) > _MOST_NODES_TO_ASK


def _by_name(transcript: Transcript | None) -> dict[str, Step]:
    return {step["name"]: step for step in transcript.steps} if transcript else {}


def _trial(step: Step, result: Mapping[str, Any] | None) -> Trial:
    found = result or {}
    return {
        "step": {**step, "result": None},
        "unregistered": found.get("unregistered"),
        "without_kernel": found.get("without_kernel"),
        "on_cpu": found.get("on_cpu"),
    }


def _package_of(plugin: str) -> str:
    """Whose plugin it is, told without loading it: ONNX Runtime's must export this name."""
    if not os.path.getsize(plugin):
        return "tensorrt"
    with open(plugin, "rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
        return "onnxruntime" if data.find(b"RegisterCustomOps\0") >= 0 else "tensorrt"
