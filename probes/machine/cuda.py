"""CUDA's driver API through ctypes, which needs no framework and no toolkit."""

from __future__ import annotations

import ctypes
import os
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any, Iterator

from ..protocol import compare
from ..records import Cuda, CudaDevice
from .library import file_of

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76
_THREADS = 32
# Each thread writes its number times three. Every driver since CUDA 9 compiles this for any GPU from Maxwell on.
PTX = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry triple(.param .u64 result) {
    .reg .u32 %thread, %value;
    .reg .u64 %base, %address;
    ld.param.u64 %base, [result];
    cvta.to.global.u64 %base, %base;
    mov.u32 %thread, %tid.x;
    mul.lo.u32 %value, %thread, 3;
    mad.wide.u32 %address, %thread, 4, %base;
    st.global.u32 [%address], %value;
    ret;
}
"""


class CudaError(Exception):
    def __init__(self, function: str, status: int, name: str) -> None:
        super().__init__(f"{function} failed with CUDA error {status} {name}".rstrip())
        self.status = status


class Driver:
    """Raises OSError if there is no driver, and CudaError from any call that fails."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL("libcuda.so.1")

    def call(self, function: str, *arguments: Any) -> None:
        status = getattr(self.library, function)(*arguments)
        if status:
            name = c_char_p()
            self.library.cuGetErrorName(status, byref(name))
            raise CudaError(function, status, os.fsdecode(name.value or b""))

    def get(self, kind: Any, function: str, *arguments: Any) -> Any:
        """Calls a function whose first argument takes the result."""
        result = kind()
        self.call(function, byref(result), *arguments)
        return result

    def describe(self, index: int) -> CudaDevice:
        device = self.get(c_int, "cuDeviceGet", index)
        # Under MIG, this first version of the call gives the whole GPU's UUID, which is NVML's too.
        digits = bytes(self.get(ctypes.c_ubyte * 16, "cuDeviceGetUuid", device)).hex()
        major, minor = (
            self.get(c_int, "cuDeviceGetAttribute", each, device).value
            for each in (_CAPABILITY_MAJOR, _CAPABILITY_MINOR)
        )
        return {
            "uuid": "-".join(["GPU", digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]]),
            "name": os.fsdecode(self.get(ctypes.c_char * 256, "cuDeviceGetName", 256, device).value),
            "sm": major * 10 + minor,
        }

    @contextmanager
    def context(self, index: int) -> Iterator[None]:
        """Makes a GPU's primary context current. CUDA's runtime, and so every backend, uses that one."""
        self.call("cuInit", 0)
        device = self.get(c_int, "cuDeviceGet", index)
        self.call("cuCtxSetCurrent", self.get(c_void_p, "cuDevicePrimaryCtxRetain", device))
        try:
            yield
        finally:
            self.library.cuDevicePrimaryCtxRelease(device)

    def allocate(self, size: int) -> int:
        """Device memory, which lasts as long as the context."""
        return int(self.get(c_uint64, "cuMemAlloc_v2", c_size_t(size)).value)

    def upload(self, address: int, data: bytes) -> None:
        self.call("cuMemcpyHtoD_v2", c_uint64(address), data, c_size_t(len(data)))

    def download(self, address: int, size: int) -> bytes:
        self.call("cuCtxSynchronize")
        return bytes(self.get(ctypes.c_ubyte * size, "cuMemcpyDtoH_v2", c_uint64(address), c_size_t(size)))


def use_only_gpu(index: int) -> None:
    """Makes it GPU 0 and hides the others. That works only before CUDA starts."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    os.environ["CUDA_VISIBLE_DEVICES"] = visible.split(",")[index] if visible else str(index)


def query() -> Cuda:
    """Makes no context, so it takes no GPU memory."""
    found: Cuda = {"path": None, "error": None, "status": None, "cuda": None, "devices": []}
    try:
        driver = Driver()
        found["path"] = file_of(driver.library)
        version = driver.get(c_int, "cuDriverGetVersion").value
        found["cuda"] = f"{version // 1000}.{version % 1000 // 10}"
        driver.call("cuInit", 0)
        found["devices"] = [
            driver.describe(index) for index in range(driver.get(c_int, "cuDeviceGetCount").value)
        ]
        found["status"] = 0
    except OSError as error:
        found["error"] = str(error)
    except CudaError as error:
        found["status"] = error.status
    return found


def launch_kernel(index: int) -> None:
    driver = Driver()
    with driver.context(index):
        module = driver.get(c_void_p, "cuModuleLoadData", PTX)
        kernel = driver.get(c_void_p, "cuModuleGetFunction", module, b"triple")
        result = c_uint64(driver.allocate(_THREADS * 4))
        arguments = (c_void_p * 1)(ctypes.addressof(result))
        driver.call("cuLaunchKernel", kernel, 1, 1, 1, _THREADS, 1, 1, 0, None, arguments, None)
        values = memoryview(driver.download(result.value, _THREADS * 4)).cast("I")
    compare(values.tolist(), range(0, 3 * _THREADS, 3))
