"""The probe that gives the user's models to ONNX Runtime. It loads them, and runs none."""

from __future__ import annotations

import ctypes
import json
import os
import re
import sys
from collections import Counter
from contextlib import contextmanager
from functools import partial
from typing import Any, Callable, Iterator

from ..actions import Action
from ..protocol import Probe
from ..smoke.onnxruntime import CPU, open_session
from ..system import read_text
from .tasks import Task, files_of, open_plugins

_VERBOSE, _INFO, _WARNING = 0, 1, 2
_UNREGISTERED = re.compile(r"is not a registered function/op|No Op registered for")
_TOO_NEW = re.compile(r"Unsupported model IR version|official released onnx opset")
_CHATTER = re.compile(r"\[[VI]:onnxruntime")
_PLACED = re.compile(r"VerifyEachNodeIsAssignedToAnEp\] +(?:.* placed on \[(\w+)\]|(\S+) \((.*)\))")
_CHOSEN_FOR_CPU = re.compile(r"Force fallback to CPU execution for node: (.*?) because")

Options = Callable[[], Any]


def run(probe: Probe) -> None:
    onnxruntime = probe.import_package("onnxruntime", [])
    plugins = open_plugins(probe, lambda path: onnxruntime.SessionOptions().register_custom_ops_library(path))
    options = partial(_options, onnxruntime, plugins)
    tasks = files_of(probe)
    for task in (each for each in tasks if each["ask"]):
        ask = partial(_ask, onnxruntime, options, task["ask"])
        if task["by_samples"]:
            ask = partial(_ask_by_samples, onnxruntime, options, task)
        if not probe.step(Action("ask-about-model", task["path"]), [], ask) and task["ask"] != task["path"]:
            try_each = partial(_try_each_operator, onnxruntime, options, task)
            probe.step(Action("try-operators", task["path"]), [], try_each)
    for backend in probe.arguments["usable"]:
        for task in (each for each in tasks if each["load"] and each["engine_offset"] is None):
            action = Action("load-model", task["path"], backend, gpu=None if backend == CPU else 0)
            if backend == CPU:
                probe.step(action, [], partial(_load_on_cpu, onnxruntime, options, task["path"]))
            else:
                libraries = probe.arguments["tensorrt_plugins"] if backend.endswith("tensorrt") else []
                load = partial(_load, onnxruntime, options, task, backend, libraries)
                probe.isolated_step(action, [], load)


def _options(onnxruntime: Any, plugins: list[str]) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for path in plugins:
        options.register_custom_ops_library(path)
    return options


def _ask(onnxruntime: Any, options: Options, model: Any) -> None:
    settings = options()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    open_session(onnxruntime, model, settings, CPU)


def _complaints(onnxruntime: Any, options: Options, task: Task) -> Iterator[tuple[str, int, Exception]]:
    """The refused operators. Each is tried in its own session, since a session stops at its first error."""
    with open(task["stem"] + ".json") as file:
        samples = json.load(file)
    for position, (typed, model) in samples.items():
        try:
            _ask(onnxruntime, options, bytes.fromhex(model))
        except Exception as error:  # ONNX Runtime's exceptions have no other common base class.
            if _UNREGISTERED.search(str(error)):
                yield "unregistered", int(position), error
            elif typed and "NOT_IMPLEMENTED" in str(error):
                yield "without_kernel", int(position), error
            elif _TOO_NEW.search(str(error)):
                yield "too_new", int(position), error


def _ask_by_samples(onnxruntime: Any, options: Options, task: Task) -> None:
    for _, _, error in _complaints(onnxruntime, options, task):
        raise error


def _try_each_operator(onnxruntime: Any, options: Options, task: Task) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {"unregistered": [], "without_kernel": [], "too_new": []}
    for kind, position, _ in _complaints(onnxruntime, options, task):
        found[kind].append(position)
    return found


def _load_on_cpu(onnxruntime: Any, options: Options, path: str) -> None:
    open_session(onnxruntime, path, options(), CPU)


def _load(onnxruntime: Any, options: Options, task: Task, backend: str, plugins: list[str]) -> dict[str, Any]:
    """Loads a model on a GPU provider, and returns the nodes that its verbose log places on the CPU."""
    for path in plugins:
        ctypes.CDLL(path, os.RTLD_GLOBAL)
    settings, log = options(), task["stem"] + ".log"
    settings.log_severity_level = _VERBOSE
    with _logging_to(onnxruntime, log):
        open_session(onnxruntime, task["path"], settings, backend, half=True)
    return {"on_cpu": nodes_on_cpu(read_text(log))}


@contextmanager
def _logging_to(onnxruntime: Any, path: str) -> Iterator[None]:
    original = os.dup(2)
    with open(path, "wb") as file:
        os.dup2(file.fileno(), 2)
    onnxruntime.set_default_logger_severity(_INFO)
    try:
        yield
    finally:
        onnxruntime.set_default_logger_severity(_WARNING)
        os.dup2(original, 2)
        os.close(original)
        sys.stderr.writelines(line for line in read_text(path).splitlines(True) if not _CHATTER.search(line))


def nodes_on_cpu(log: str) -> list[str]:
    """The nodes that a log places on the CPU, except shape operations, which are put there for speed."""
    chosen = Counter(_CHOSEN_FOR_CPU.findall(log))
    nodes, provider = [], ""
    for match in _PLACED.finditer(log):
        provider = match[1] or provider
        if provider != "CPUExecutionProvider":
            continue
        if "All nodes" in match[0]:
            return ["every node"]
        if match[2] and chosen[match[3]]:
            chosen[match[3]] -= 1
        elif match[2]:
            nodes.append(f"{match[3]} ({match[2]})" if match[3] else match[2])
    return nodes
