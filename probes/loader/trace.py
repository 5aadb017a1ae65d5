"""Runs a package's loads in a simulated process, and records each of them."""

from __future__ import annotations

import re
import sys
from typing import Callable, Sequence

from ..binary.elf import Elf
from ..records import Load, Need
from .process import Opened, Process
from .search import Mapped


class Trace:
    """The loads made so far. Set `backends` to the backends that the next loads are for."""

    def __init__(self, process: Process, version_of: Callable[[Elf, str], str | None]) -> None:
        self.process = process.fork()
        self.backends: Sequence[str] = ()
        self.loads: list[Load] = []
        self.seen: dict[str, Elf] = {}  # Every file that a load reached, even one that failed.
        self._version_of = version_of
        self.in_use: set[Mapped] = set()  # The libraries whose own parts are already loaded.

    def fork(self) -> Trace:
        """Another process with the same history, which records into the same list."""
        twin = Trace(self.process, self._version_of)
        twin.backends, twin.loads, twin.seen = self.backends, self.loads, self.seen
        return twin

    def load(
        self, name: str, need: Need = "required", caller: Mapped | None = None, globally: bool = False
    ) -> Opened:
        """Simulates dlopen, called from `caller` or else from Python's ctypes."""
        caller = caller or (None if name.startswith("/") else self._ctypes())
        attempt = self.process.fork()
        opened = attempt.dlopen(name, caller, globally)
        # We go on after a required load fails, to find later problems. Other failures leave nothing loaded.
        if need == "required" or not opened.failed:
            self.process = attempt
        self.seen.update((library.path, library.elf) for library in attempt.libraries)
        backends, links, problems = list(self.backends), opened.links, opened.problems
        self.loads.append(Load(name=name, backends=backends, need=need, links=links, problems=problems))
        return opened

    def would_load(self, name: str) -> bool:
        return not self.process.fork().dlopen(name, self._ctypes()).failed

    def load_first(self, names: Sequence[str], need: Need, caller: Mapped | None = None) -> Mapped | None:
        """Loads the first of several names that exists, or fails on the last."""
        searcher = caller or self._ctypes() or self.process.search.program
        process = self.process
        found = (name for name in names if process.loaded(name) or process.search.find(name, searcher).elf)
        return self.load(next(found, names[-1]), need, caller).root

    def reached(self) -> list[Mapped]:
        """The libraries that the current backends asked for, whoever loaded them first."""
        loads = (load for load in self.loads if set(self.backends) <= set(load["backends"]))
        paths = {link["path"] for load in loads for link in load["links"]}
        return [library for library in self.process.libraries if library.path in paths]

    def version(self, library: Mapped) -> list[str]:
        return re.findall(r"\d+", self._version_of(library.elf, library.path) or "")

    def _ctypes(self) -> Mapped | None:
        """The module that calls dlopen for Python. In conda, its RPATH leads to the environment's lib."""
        file = getattr(sys.modules.get("_ctypes"), "__file__", None)
        return self.process.dlopen(file).root if file else None
