"""A simulated process: its libraries, and dlopen."""

from __future__ import annotations

import os
import re
from typing import Mapping, NamedTuple

from ..binary.elf import Elf
from ..binary.file import BinaryError
from ..records import Link, LoadProblem, ProblemKind
from .binding import Binder, problem
from .glibc import Glibc, ask_glibc
from .names import DRIVER_LIBRARIES
from .search import Mapped, Search

_REFUSES_EXECUTABLE_STACK = (2, 41)


class Opened(NamedTuple):
    root: Mapped | None
    links: list[Link]
    problems: list[LoadProblem]  # glibc stops at the first. The simulation goes on, to find them all.

    @property
    def failed(self) -> bool:
        """Whether it failed for a reason other than the driver, which another machine may have."""
        return any(each["name"] not in DRIVER_LIBRARIES for each in self.problems)


class Process:
    def __init__(self, search: Search, binder: Binder) -> None:
        self.search = search
        self.binder = binder
        self.executable_stack = True  # Whether a library may ask for one.
        self.checks_symbols = True
        self._named: dict[str, Mapped] = {}  # By each name that was asked for.
        self._reusable: dict[str, Mapped] = {}  # By soname too.
        self._by_identity: dict[tuple[int, int], Mapped] = {}
        self._global: list[Mapped] = []

    @classmethod
    def start(cls, executable: str, variables: Mapping[str, str], folder: str) -> Process:
        """The process as it is when the program's own code begins."""
        program = Elf(os.path.realpath(executable))
        glibc = ask_glibc(program)
        search = Search(glibc, program, variables, folder)
        process = cls(search, Binder(glibc.version))
        process._add(search.program)
        process._resolve(str(program.interpreter), search.program, Opened(None, [], []), [])
        preloads = [*re.findall("[^: ]+", variables.get("LD_PRELOAD", "")), *glibc.preloads]
        opened, new = Opened(None, [], []), [search.program]
        preloaded = [process._resolve(name, search.program, opened, new, search.program) for name in preloads]
        search.program.dependencies += filter(None, preloaded)
        process._map_dependencies(new, opened)
        process._global = _breadth_first(search.program)
        process.executable_stack = (
            glibc.version < _REFUSES_EXECUTABLE_STACK
            or "glibc.rtld.execstack=2" in variables.get("GLIBC_TUNABLES", "")
            or any(each.elf.wants_executable_stack for each in new)
        )
        return process

    @classmethod
    def unknown(cls, executable: str) -> Process:
        """A process for a loader that is not glibc's. Packages can be read, but loads mean nothing."""
        nothing = Glibc((), {"LIB": "", "PLATFORM": ""}, [""], [], {}, [])
        return cls(Search(nothing, Elf(executable), {}, "/"), Binder(()))

    def fork(self) -> Process:
        twin = Process(self.search, self.binder)
        twin.executable_stack, twin.checks_symbols = self.executable_stack, self.checks_symbols
        twin._named, twin._reusable = dict(self._named), dict(self._reusable)
        twin._by_identity, twin._global = dict(self._by_identity), self._global
        return twin

    @property
    def libraries(self) -> list[Mapped]:
        return list(self._by_identity.values())

    def loaded(self, name: str) -> Mapped | None:
        return self._reusable.get(name)

    def dlopen(self, name: str, caller: Mapped | None = None, globally: bool = False) -> Opened:
        """Simulates dlopen with RTLD_NOW. A failed load stays mapped, so fork first to be able to undo it."""
        opened = Opened(None, [], [])
        new: list[Mapped] = []
        root = self._resolve(name, caller or self.search.program, opened, new)
        if root is None:
            return opened
        self._map_dependencies(new, opened)
        group = _breadth_first(root)
        scope = list(dict.fromkeys(self._global + group))
        for library in new:
            opened.problems.extend(self.binder.version_problems(library, self._named))
        # A symbol is not reported as undefined while a library that might define it is missing.
        lacking = {name for each in scope for name in each.lacks}
        if self.checks_symbols and not opened.failed and lacking.issubset(DRIVER_LIBRARIES):
            for library in reversed(new):
                try:
                    opened.problems.extend(
                        self.binder.symbol_problems(library, scope, self._named, without_driver=bool(lacking))
                    )
                except BinaryError as error:
                    opened.problems.append(problem("bad-elf", name, None, library.path, [str(error)]))
        if globally:
            self._global = scope
        return opened._replace(root=root)

    def _map_dependencies(self, new: list[Mapped], opened: Opened) -> None:
        for library in new:  # It grows as it is walked, which makes the walk breadth-first.
            for name in library.elf.needed:
                dependency = self._resolve(name, library, opened, new, loader=library)
                if dependency:
                    library.dependencies.append(dependency)
                else:
                    library.lacks.add(name)

    def _resolve(
        self, name: str, searcher: Mapped, opened: Opened, new: list[Mapped], loader: Mapped | None = None
    ) -> Mapped | None:
        link: Link = {
            "name": name,
            "requester": loader.path if loader else None,
            "path": None,
            "reason": "already loaded",
            "reused": name in self._reusable,
            "losers": [],
        }
        opened.links.append(link)

        def report(kind: ProblemKind, path: str | None, *details: str) -> None:
            opened.problems.append(problem(kind, name, loader, path, list(details)))

        library = self._reusable.get(name)
        if library is None:
            found = self.search.find(name, searcher)
            link["reason"], link["losers"] = found.reason, found.losers
            if found.elf is None:
                if found.refused:
                    report("bad-elf", *found.refused)
                else:
                    report("missing", None, *found.places)
                return None
            library = self._by_identity.get(found.elf.identity)
            if library is None:
                library = Mapped(found.elf, loader)
                if found.elf.is_program:
                    report("bad-elf", library.path, "it is a program")
                    return None
                if found.elf.wants_executable_stack and not self.executable_stack:
                    report("exec-stack", library.path)
                self._add(library)
                new.append(library)
        self._named.setdefault(name, library)
        self._reusable.setdefault(name, library)
        link["path"] = library.path
        return library

    def _add(self, library: Mapped) -> None:
        self._by_identity[library.elf.identity] = library
        if library.elf.soname:
            self._reusable.setdefault(library.elf.soname, library)


def _breadth_first(root: Mapped) -> list[Mapped]:
    order, seen = [root], {root}
    for library in order:
        order += [each for each in dict.fromkeys(library.dependencies) if each not in seen]
        seen.update(library.dependencies)
    return order
