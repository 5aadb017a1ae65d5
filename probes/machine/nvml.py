"""Asks NVML, which sees every GPU whatever CUDA_VISIBLE_DEVICES says."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import sys
from typing import Any, Callable

from ..records import GpuProcess, Nvml, NvmlDevice
from ..system import read_text
from .cuda import file_of


def query(binding: str) -> Nvml:
    """NVML's driver version and GPUs.

    `binding` is envdoctor's own pynvml.py, since the examined environment may have none or a deprecated one.
    """
    found: Nvml = {"path": None, "error": None, "status": None, "driver": None, "devices": []}
    try:
        found["path"] = file_of(ctypes.CDLL("libnvidia-ml.so.1"))
    except OSError as error:
        found["error"] = str(error)
        return found
    nvml = _import(binding)
    try:
        nvml.nvmlInit()
    except nvml.NVMLError as error:
        found["status"] = error.value
        return found

    def ask(function: str, *arguments: Any) -> Any:
        """The result of an NVML call, or None if it fails.

        WSL2, Jetson, MIG and old drivers each refuse some calls. Driver 555 on WSL2 garbles the GPU's name.
        """
        try:
            return getattr(nvml, f"nvml{function}")(*arguments)
        except (nvml.NVMLError, UnicodeDecodeError):
            return None

    handles = (ask("DeviceGetHandleByIndex", index) for index in range(ask("DeviceGetCount") or 0))
    found["status"], found["driver"] = 0, ask("SystemGetDriverVersion")
    found["devices"] = [_describe(ask, handle) for handle in handles if handle is not None]
    return found


def _import(path: str) -> Any:
    spec = importlib.util.spec_from_file_location("pynvml", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _describe(ask: Callable[..., Any], device: Any) -> NvmlDevice:
    capability, memory = ask("DeviceGetCudaComputeCapability", device), ask("DeviceGetMemoryInfo", device)
    instances = None
    if (ask("DeviceGetMigMode", device) or [0])[0]:
        slots = range(ask("DeviceGetMaxMigDeviceCount", device) or 0)
        handles = (ask("DeviceGetMigDeviceHandleByIndex", device, slot) for slot in slots)
        instances = [ask("DeviceGetName", handle) or "unknown" for handle in handles if handle is not None]
    return {
        "uuid": ask("DeviceGetUUID", device),
        "name": ask("DeviceGetName", device),
        "sm": capability[0] * 10 + capability[1] if capability else None,
        "memory": memory.total if memory else None,
        "free_memory": memory.free if memory else None,
        "exclusive": bool(ask("DeviceGetComputeMode", device)),
        "mig_instances": instances,
        "processes": [_process(each) for each in ask("DeviceGetComputeRunningProcesses", device) or []],
    }


def _process(process: Any) -> GpuProcess:
    # Only the name is recorded, because a command line can hold a secret.
    name = read_text(os.path.join("/proc", str(process.pid), "comm")).strip()
    return {"pid": process.pid, "name": name or None, "memory": process.usedGpuMemory}
