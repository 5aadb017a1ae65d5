"""The probe that asks TensorRT for its plugins, parses the user's models, and loads the user's engines."""

from __future__ import annotations

import ctypes
import os
from functools import partial
from typing import Any

from ..actions import Action
from ..machine.driver_api import Driver
from ..protocol import Probe
from ..smoke.tensorrt import builder_of, logger_of, parse
from .tasks import Task, files_of, open_plugins

# A library with one of these functions must be passed to the registry. Any other registers itself on loading.
_ENTRY_POINTS = ("getCreators", "getPluginCreators")


def run(probe: Probe) -> None:
    tensorrt = probe.import_package("tensorrt", [])
    register = partial(tensorrt.init_libnvinfer_plugins, logger_of(tensorrt), "")
    probe.setup(Action("register-plugins"), [], register)
    open_plugins(probe, partial(_open_plugin, tensorrt))
    probe.step(Action("list-plugins"), [], partial(_plugin_names, tensorrt))
    if not probe.arguments["usable"]:
        return
    for task in files_of(probe):
        if task["load"]:
            action = Action("load-model", task["path"], "tensorrt", gpu=0)
            probe.isolated_step(action, [], partial(_load, tensorrt, task))


def _open_plugin(tensorrt: Any, path: str) -> None:
    library, registry = ctypes.CDLL(path, os.RTLD_GLOBAL), tensorrt.get_plugin_registry()
    if hasattr(registry, "load_library") and any(hasattr(library, name) for name in _ENTRY_POINTS):
        registry.load_library(path)


def _plugin_names(tensorrt: Any) -> list[str]:
    registry = tensorrt.get_plugin_registry()
    creators = registry.all_creators if hasattr(registry, "all_creators") else registry.plugin_creator_list
    return sorted({each.name for each in creators if each is not None})


def _load(tensorrt: Any, task: Task) -> None:
    with Driver().context(0):
        if task["engine_offset"] is None:
            # We only parse, because a build could take an hour and needs shapes that only the user knows.
            parse(tensorrt, builder_of(tensorrt), task["path"])
        else:
            _deserialize(tensorrt, task["path"], task["engine_offset"])


def _deserialize(tensorrt: Any, path: str, offset: int) -> None:
    runtime = tensorrt.Runtime(logger_of(tensorrt))
    if hasattr(runtime, "engine_host_code_allowed"):
        runtime.engine_host_code_allowed = True  # A version-compatible engine brings its own runtime.
    with open(path, "rb") as file:
        file.seek(offset)
        if runtime.deserialize_cuda_engine(file.read()) is None:
            raise RuntimeError("TensorRT could not load the engine")
