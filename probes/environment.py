"""The examined interpreter as the survey sees it: its packages, and a model of its process."""

from __future__ import annotations

import os
import sys
from typing import Callable, Sequence

from .binary.elf import Elf
from .build import Build
from .inventory.libraries import Libraries
from .inventory.modules import locate
from .inventory.wheels import Wheels
from .loader.glibc import UnknownLoaderError
from .loader.process import Process
from .loader.trace import Trace
from .protocol import import_own
from .records import Package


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
        survey: Callable[[Build], None] | None = None,
    ) -> Build:
        """What importing and using a package would load."""
        process = process or self.start
        build = Build(self, path, process, self.blank_record(name, path))
        (survey or import_own(f"backends.{name}").survey)(build)
        build.record["loads"] = [] if self.unpredictable else build.trace.loads
        if survey is None:
            self._after[process, name] = build.trace.process
        return build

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
