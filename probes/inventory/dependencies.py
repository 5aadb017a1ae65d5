"""Finds the packages that a package requires and always imports, but that are not installed."""

from __future__ import annotations

import os
import re
from typing import Iterator

from ..system import read_text
from .modules import locate, locate_import
from .wheels import Wheel, Wheels

# An import that is not indented is in no `try`, `if` or function, so it always runs.
_IMPORT = re.compile(r"^from (\.*)([\w.]*) import (\([^)]*\)|.*)|^import ([\w.]+)", re.MULTILINE)


def absent_dependencies(path: str, wheel: Wheel, wheels: Wheels) -> list[str]:
    """The missing requirements that the source imports. Many declared ones are needed only by some tool."""
    # Compiled modules import NumPy from C, where no source shows it.
    absent = ["numpy"] if "numpy" in wheel.dependencies and not locate("numpy") else []
    suspects = [name for name in wheel.dependencies if name not in wheels.by_name and name != "numpy"]
    modules = set(_imported_by(path)) if suspects else set()
    return absent + [name for name in suspects if any(_is_absent_part(name, each) for each in modules)]


def _is_absent_part(distribution: str, module: str) -> bool:
    """Whether a module is missing and belongs to the distribution, as google.protobuf does to protobuf."""
    parts = module.split(".")[:2]
    spellings = (distribution.replace("-", "_"), re.sub(r"^py(thon-)?|-py(thon)?$", "", distribution))
    prefixes = (parts[:length] for length, part in enumerate(parts, 1) if part.lower() in spellings)
    return any(not locate_import(".".join(prefix)) for prefix in prefixes)


def _imported_by(package: str) -> Iterator[str]:
    """The modules of other packages that importing this one is sure to import."""
    site, name = os.path.split(package)
    waiting: list[tuple[str, ...]] = [(name,)]
    seen = set()
    for module in waiting:
        if module in seen:
            continue
        seen.add(module)
        source = read_text(os.path.join(site, *module, "__init__.py"))
        parent = module if source else module[:-1]
        source = source or read_text(os.path.join(site, *module) + ".py")
        for dots, origin, names, plain in _IMPORT.findall(source):
            start = parent[: len(parent) - len(dots) + 1] if dots else ()
            target = (*start, *filter(None, (origin or plain).split(".")))
            if target[:1] != (name,):
                yield ".".join(target)
                continue
            waiting += (target[:length] for length in range(1, len(target) + 1))
            waiting += ((*target, each) for each in re.findall(r"(?:^|[(,])\s*(\w+)", names))
