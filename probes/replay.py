"""Replays the imports of packages on a model of the examined interpreter's process."""

from __future__ import annotations

import os
import sys
from typing import Callable, Sequence

from .binary.elf import Elf
from .inventory.libraries import Libraries
from .inventory.modules import extension, locate, protobuf_range
from .inventory.wheels import Wheels
from .loader.glibc import UnknownLoaderError
from .loader.process import Opened, Process
from .loader.trace import Trace
from .protocol import import_own
from .records import Package
from .system import paths_in


class Environment:
    def __init__(self) -> None:
        self.wheels = Wheels(sys.path)
        self.unpredictable: str | None = None
        try:
            self.start = Process.start("/proc/self/exe", os.environ, os.getcwd())
        except UnknownLoaderError as error:
            self.unpredictable = str(error)
            self.start = Process.unknown("/proc/self/exe")
        self.libraries = Libraries(self.wheels, self.start.search)
        self.seen: dict[str, Elf] = {}
        self._after: dict[tuple[Process, str], Process] = {}

    def new_trace(self, process: Process) -> Trace:
        trace = Trace(process, self.libraries.version)
        trace.seen = self.seen
        return trace

    def replay(
        self,
        name: str,
        path: str,
        process: Process | None = None,
        survey: Callable[[Replay], None] | None = None,
    ) -> Replay:
        """What importing and using a package would load."""
        process = process or self.start
        replay = Replay(self, path, process, self.blank_record(name, path))
        (survey or import_own(f"backends.{name}").survey)(replay)
        replay.record["loads"] = [] if self.unpredictable else replay.trace.loads
        if survey is None:
            self._after[process, name] = replay.trace.process
        return replay

    def process_after(self, packages: Sequence[str], process: Process | None = None) -> Process:
        process = process or self.start
        for name in packages:
            if (process, name) not in self._after and (path := locate(name)):
                self.replay(name, path, process)
            process = self._after.get((process, name), process)
        return process

    def blank_record(self, name: str, path: str | None) -> Package:
        wheel = self.wheels.installing(name, os.path.dirname(path) if path else None)
        wheel = wheel or self.wheels.by_name.get(name.replace("_", "-").lower())  # Editable, or no RECORD.
        return {
            "path": path,
            "distribution": wheel.name if wheel else None,
            "version": wheel.version if wheel else None,
            "backends": [],
            "gpu_backends": [],
            "cuda": None,
            "kernels": {},
            "loads": [],
            "orders": [],
            "shadow": None,
            "numpy_1_only": [],
            "protobuf_from": None,
            "protobuf_below": None,
            "imports": [],
            "absent_dependencies": [],
            "requires": [line for line in wheel.requirements if line.startswith(("torch", "nvidia-cudnn"))]
            if wheel
            else [],
        }


class Replay:
    """Replays the loads of one installed package on the loader model, and fills in its record."""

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
        self.record["imports"] = list(packages)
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
