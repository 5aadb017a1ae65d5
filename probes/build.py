"""What a backend's `survey` works with."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Sequence

from .inventory.modules import extension, protobuf_range
from .loader.process import Opened, Process
from .records import Package
from .system import paths_in

if TYPE_CHECKING:
    from .environment import Environment


class Build:
    """One installed package, and the record that is being made of it."""

    def __init__(self, environment: Environment, path: str, before: Process, record: Package) -> None:
        self.environment = environment
        self.path = path
        self._before = before
        self.trace = environment.new_trace(before)
        self.record = record
        self.numpy_users: list[str] = []

    def file(self, *parts: str) -> str:
        return os.path.join(self.path, *parts)

    def offer(self, *backends: str, gpu: bool = False) -> None:
        self.record["backends"] += backends
        self.record["gpu_backends"] += backends if gpu else ()
        self.trace.backends = list(self.record["backends"])

    def import_first(self, *packages: str) -> None:
        self.trace.process = self.environment.process_after(packages, self._before).fork()

    def import_extension(self, folder: str, module: str) -> Opened:
        path = extension(folder, module)
        self.numpy_users.append(path)
        return self.trace.load(path)

    def uses_protobuf(self, generated_file: str) -> None:
        self.record["protobuf_from"], self.record["protobuf_below"] = protobuf_range(
            self.file(generated_file)
        )

    def attempt_folder(self, folder: str) -> None:
        for path in paths_in(folder, r"[^.].*\.so.*"):
            self.trace.load(path, "attempt")


def wheel_copies(name: str, sites: Sequence[str] = ()) -> list[str]:
    """Where NVIDIA's wheels have put a library."""
    folders = (
        folder
        for site in sites or sys.path
        for folder in sorted(paths_in(os.path.join(site, "nvidia"), r"\w+"))
    )
    return [path for folder in folders if os.path.exists(path := os.path.join(folder, "lib", name))]


def cuda_soname(library: str, cuda_major: int) -> str:
    """For packages that put these names together while they run, so that no file spells them out."""
    version = {
        "cudart": "11.0" if cuda_major == 11 else cuda_major,
        "nvrtc": "11.2" if cuda_major == 11 else cuda_major,
        "cufft": cuda_major - 1,
        "curand": 10,
        "cusolver": max(cuda_major - 1, 11),
        "cusparse": min(cuda_major, 12),
    }.get(library, cuda_major)
    return f"lib{library}.so.{version}"
