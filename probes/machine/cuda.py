"""Asks CUDA for its version and its GPUs."""

from __future__ import annotations

import ctypes
import os
from ctypes import c_int

from ..records import Cuda, CudaDevice
from .driver_api import CudaError, Driver

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76
_RTLD_DI_LINKMAP = 2


class _LinkMap(ctypes.Structure):
    _fields_ = (("address", ctypes.c_void_p), ("name", ctypes.c_char_p))


def file_of(library: ctypes.CDLL) -> str:
    """The path under which the loader found it."""
    link_map, handle = ctypes.POINTER(_LinkMap)(), ctypes.c_void_p(library._handle)
    ctypes.CDLL("libdl.so.2").dlinfo(handle, _RTLD_DI_LINKMAP, ctypes.byref(link_map))
    return os.fsdecode(link_map.contents.name)


def query() -> Cuda:
    """The driver's CUDA version and GPUs. No CUDA context is created, so this takes no GPU memory."""
    found: Cuda = {"path": None, "error": None, "status": None, "cuda": None, "devices": []}
    try:
        driver = Driver()
        found["path"] = file_of(driver.library)
        version = driver.get(c_int, "cuDriverGetVersion").value
        found["cuda"] = f"{version // 1000}.{version % 1000 // 10}"
        driver.call("cuInit", 0)
        count = driver.get(c_int, "cuDeviceGetCount").value
        found["devices"] = [_describe(driver, index) for index in range(count)]
        found["status"] = 0
    except OSError as error:
        found["error"] = str(error)
    except CudaError as error:
        found["status"] = error.status
    return found


def _describe(driver: Driver, index: int) -> CudaDevice:
    device = driver.get(c_int, "cuDeviceGet", index)
    # Under MIG, this first version of the call gives the whole GPU's UUID, which is NVML's too.
    digits = bytes(driver.get(ctypes.c_ubyte * 16, "cuDeviceGetUuid", device)).hex()
    major = driver.get(c_int, "cuDeviceGetAttribute", _CAPABILITY_MAJOR, device).value
    minor = driver.get(c_int, "cuDeviceGetAttribute", _CAPABILITY_MINOR, device).value
    return {
        "uuid": "-".join(["GPU", digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]]),
        "name": os.fsdecode(driver.get(ctypes.c_char * 256, "cuDeviceGetName", 256, device).value),
        "sm": major * 10 + minor,
    }
