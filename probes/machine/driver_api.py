"""CUDA's driver API through ctypes, which needs no framework and no toolkit."""

from __future__ import annotations

import ctypes
import os
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any, Iterator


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
        """Calls a function that writes its result to its first argument, and returns that result."""
        result = kind()
        self.call(function, byref(result), *arguments)
        return result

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
        """The address of new device memory, which is freed with the context."""
        return int(self.get(c_uint64, "cuMemAlloc_v2", c_size_t(size)).value)

    def upload(self, address: int, data: bytes) -> None:
        self.call("cuMemcpyHtoD_v2", c_uint64(address), data, c_size_t(len(data)))

    def download(self, address: int, size: int) -> bytes:
        self.call("cuCtxSynchronize")
        return bytes(self.get(ctypes.c_ubyte * size, "cuMemcpyDtoH_v2", c_uint64(address), c_size_t(size)))


def use_only_gpu(index: int) -> None:
    """Hides every other GPU, so that this one becomes GPU 0. This works only before CUDA starts."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    os.environ["CUDA_VISIBLE_DEVICES"] = visible.split(",")[index] if visible else str(index)
