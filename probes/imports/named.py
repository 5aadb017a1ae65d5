"""The probe for --import: imports a module as `python -c` would find it."""

from __future__ import annotations

import os
import sys
from contextlib import closing
from importlib.machinery import ModuleSpec, PathFinder

from ..actions import Action
from ..inventory.modules import locate
from ..protocol import Probe
from ..scratch import temporary_folder
from .worker import Importer


class _WorkingFolderFinder:
    """Finds only the named package in the working folder, so that a stray json.py there is not run."""

    def __init__(self, package: str) -> None:
        self._package = package

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [os.getcwd()]) if name == self._package else None


def run(probe: Probe) -> None:
    module = probe.arguments["module"]
    package = module.partition(".")[0]
    if locate(package, [os.getcwd()]):
        sys.meta_path.insert(0, _WorkingFolderFinder(package))
        # The package may import its neighbours. They come last, so that they hide nothing.
        sys.path.append(os.getcwd())
    with temporary_folder() as home, closing(
        Importer(probe, probe.arguments["timeout"], home, ".")
    ) as importer:
        importer.step(Action("import", module, package=module))
