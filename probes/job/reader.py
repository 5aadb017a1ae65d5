"""Follows a job through its local modules, and finds the installed modules that it imports."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from importlib.util import find_spec
from typing import Sequence

from ..inventory.modules import locate, locate_installed, source_of
from ..inventory.names import normalized
from ..inventory.stack import Stack
from ..records import JobImport, JobScript
from ..system import read_bytes
from . import names, notebook
from .statements import Import, Statements

MOST_FILES = 5000
_NOT_ON_LINUX = ("msvcrt", "winreg", "winsound", "_winapi", "nt")
_STANDARD_LIBRARY = os.path.dirname(os.__file__)


def read_job(stack: Stack, arguments: Sequence[str], folder: str) -> JobScript | None:
    """The job that Python's arguments start. None if it is not required, and we can't tell all that it uses."""
    reader, (first, *rest) = _Reader(stack, folder), arguments
    name = first if not first.startswith("-") else " ".join(arguments[:2] if first == "-m" else [first])
    script = os.path.join(folder, first)
    is_tool = os.path.dirname(os.path.abspath(script)) == os.path.dirname(sys.executable)
    # A launcher such as torchrun or `python -m pdb` is followed by the real script.
    launched = [
        path
        for each in rest
        if each.endswith((".py", ".ipynb")) and os.path.isfile(path := os.path.join(folder, each))
    ]
    if first == "-c":
        reader.read_code("".join(rest[:1]), name)
    elif first == "-m":
        is_tool = reader.read_module("".join(rest[:1]), name)
    else:
        reader.read_script(script)
    for path in launched if is_tool else ():
        reader.read_script(path)
    job = reader.finish(name)
    # Any other tool, such as pytest or uvicorn, may run code that we don't see.
    is_opaque = (
        is_tool
        and not launched
        and not any(
            stack.wheels.by_name.get(each["distribution"] or "") in stack.members for each in job["imports"]
        )
    )
    return job if job["is_required"] or not (is_opaque or reader.is_incomplete) else None


class _Reader:
    def __init__(self, stack: Stack, folder: str) -> None:
        self._stack, self._folder = stack, folder
        self._roots: list[str] = []  # The folders in which local modules are found.
        self._files: dict[str, None] = {}
        self._waiting: list[tuple[str, int | None, Import]] = []
        self._imports: list[JobImport] = []
        self._uses: set[str] = set()
        self._unreadable: list[str] = []
        self._changes_path = self._installs = False
        self._written: list[str] = []  # Modules that a notebook writes for itself.
        self.is_incomplete = False

    def read_script(self, path: str) -> None:
        folder = os.path.dirname(os.path.realpath(path))
        self._roots.append(folder)
        while os.path.exists(f"{folder}/__init__.py") and folder != "/":  # It may be started with -m.
            folder = os.path.dirname(folder)
        self._roots.append(folder)
        self._read_file(os.path.abspath(path), is_main=True)

    def read_code(self, code: str, name: str) -> None:
        self._roots.append(self._folder)
        self._parse(code, name, None, is_main=True)

    def read_module(self, module: str, name: str) -> bool:
        """Returns whether the module is installed, and not local."""
        self._roots.append(self._folder)
        self._waiting.append((name, None, Import(module, [], 0, True)))
        root = self._root_of(module.split("."), [])
        for file in ("__main__.py", "") if root else ():
            path = os.path.join(root or "", *module.split(".")) + (f"/{file}" if file else ".py")
            if os.path.isfile(path):
                self._read_file(path, is_main=True)
        return not root

    def finish(self, name: str) -> JobScript:
        for file, cell, found in self._waiting:  # It grows as local modules are read.
            self._follow(file, cell, found)
        packages = {each["module"].partition(".")[0] for each in self._imports}
        return {
            "name": name,
            "is_required": self._stack.plan["job_is_required"],
            "files": list(self._files),
            "imports": self._imports,
            "uses": sorted(each for each in self._uses if "." in each and each.partition(".")[0] in packages),
            "unreadable": self._unreadable,
        }

    def _read_file(self, path: str, is_main: bool = False) -> None:
        if path in self._files:
            return
        if len(self._files) >= MOST_FILES:
            self._unreadable = list(dict.fromkeys([*self._unreadable, f"it has over {MOST_FILES} files"]))
            self.is_incomplete = True
            return
        self._files[path] = None
        if not os.access(path, os.R_OK):
            self._fail(path, None, "it can't be opened")
        elif not path.endswith(".ipynb"):
            self._parse(read_bytes(path), path, None, is_main)
        else:
            self._read_notebook(path)

    def _read_notebook(self, path: str) -> None:
        try:
            for cell in notebook.code_cells(read_bytes(path)):
                installed = self._stack.wheels.by_name
                self._installs = self._installs or any(
                    normalized(name) not in installed for name in cell.installs
                )
                self._roots += [os.path.join(self._roots[-1], folder) for folder in cell.folders]
                self._written += cell.writes
                self._parse(cell.python, path, cell.number, is_main=True)
        except ValueError as error:
            self._fail(path, None, str(error))

    def _parse(self, source: str | bytes, file: str, cell: int | None, is_main: bool) -> None:
        try:
            statements = Statements(source, is_main)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            line = getattr(error, "lineno", None)
            self._fail(file, cell, f"line {line}: {getattr(error, 'msg', '')}" if line else str(error))
            statements = _plain_imports(os.fsdecode(source))
        self._waiting += ((file, cell, each) for each in statements.imports)
        self._uses |= statements.uses
        self.is_incomplete = self.is_incomplete or statements.runs_other_code
        if statements.path_hints is not None:
            # Such code nearly always adds a folder that is near the file, or one that it spells out.
            self._changes_path, here = True, os.path.dirname(file)
            bases = (self._folder, here, os.path.dirname(here), os.path.dirname(os.path.dirname(here)))
            self._roots += (
                os.path.join(base, hint) for hint in (*statements.path_hints, "") for base in bases
            )

    def _fail(self, file: str, cell: int | None, reason: str) -> None:
        self._unreadable.append(f"{file}, {f'cell {cell}, ' if cell else ''}{reason}")
        self.is_incomplete = True

    def _follow(self, file: str, cell: int | None, found: Import) -> None:
        module = found.module.lstrip(".")
        parts, dots = list(filter(None, module.split("."))), len(found.module) - len(module)
        if not dots and (
            not parts or not all(map(str.isidentifier, parts)) or parts[0] in (*_NOT_ON_LINUX, *self._written)
        ):
            return
        root = (
            os.path.normpath(os.path.join(file, *[".."] * dots))
            if dots
            else self._root_of(parts, found.names)
        )
        if root:
            paths = [os.path.join(root, *parts[:length]) for length in range(1 - bool(dots), len(parts) + 1)]
            for path in (*paths, *(os.path.join(paths[-1], name) for name in found.names)):
                for source in filter(os.path.isfile, (f"{path}/__init__.py", f"{path}.py")):
                    self._read_file(os.path.abspath(source))
            if not _is_module(paths[-1]):  # Such as an extension that was never built.
                absent = ".".join([os.path.basename(root)] * bool(dots) + parts)
                self._add(absent, found._replace(names=[]), file, cell, is_local=True)
        elif _is_namespace(module):
            for name in found.names or [""]:  # Each part of a namespace package may come from another wheel.
                self._add(f"{module}.{name}".rstrip("."), found._replace(names=[]), file, cell)
        elif not _is_standard(parts[0]) or (found.names and not module.startswith("__")):
            self._add(module, found, file, cell)

    def _root_of(self, parts: list[str], wanted: list[str]) -> str | None:
        """The folder that has this local package. None if it is installed, or absent."""
        package = parts[0]
        if package in sys.builtin_module_names:
            return None
        local = locate(package, self._roots)
        path = local or locate(package)
        if path:
            is_installed = (
                _is_standard(package) or self._stack.wheels.providing(package) or "-packages/" in path
            )
            return os.path.dirname(path) if local or not is_installed else None
        # A folder without __init__.py, such as one of logs, counts only if it has what is imported.
        inner = [*parts[1:], *wanted][:1]
        return next(
            (root for root in self._roots if inner and _is_module(os.path.join(root, package, *inner))), None
        )

    def _add(self, module: str, found: Import, file: str, cell: int | None, is_local: bool = False) -> None:
        known = {name for each in self._imports if each["module"] == module for name in ("", *each["names"])}
        new = [name for name in found.names if name not in known]
        if known and not new:
            return
        wheels, (first, *parts) = self._stack.wheels, module.split(".")
        wheel = next(
            filter(None, map(wheels.providing, [*(f"{module}.{name}" for name in new[:1]), module])), None
        )
        parents = (".".join([first, *parts[:length]]) for length in range(len(parts)))
        lacking = [f"{parent}.{part}" for parent, part in zip(parents, parts) if names.lacks(parent, part)]
        self._imports.append(
            {
                "module": module,
                "names": new,
                "file": file,
                "cell": cell,
                "line": found.line,
                "distribution": wheel.name if wheel else None,
                "is_installed": not is_local and bool(locate_installed(module) or (not parts and wheel)),
                "may_appear": self._installs or (self._changes_path and not self._stack.knows(first)),
                "lacks": lacking[:1] or [f"{module}.{name}" for name in new if names.lacks(module, name)],
            }
        )


def _plain_imports(source: str) -> Statements:
    """What can still be read of a file that has a syntax error: the imports that take one unindented line."""
    lines = []
    for line in source.split("\n"):
        lines.append("")
        with suppress(SyntaxError, ValueError):
            lines[-1] = line if re.match("import |from ", line) and Statements(line) else ""
    return Statements("\n".join(lines))


def _is_standard(package: str) -> bool:
    with suppress(ImportError, ValueError):
        origin = getattr(find_spec(package), "origin", None) or ""
        return origin in ("built-in", "frozen") or (
            origin.startswith(_STANDARD_LIBRARY) and "-packages/" not in origin
        )
    return True  # It is loaded already, as __main__ is.


def _is_module(path: str) -> bool:
    return os.path.isdir(path) or bool(locate(os.path.basename(path), [os.path.dirname(path)]))


def _is_namespace(module: str) -> bool:
    first = module.partition(".")[0]
    return not locate(first) and not source_of(module) and os.path.isdir(locate_installed(module) or "")
