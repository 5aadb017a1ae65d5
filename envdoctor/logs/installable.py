"""Checks the releases that a cure installs against the Python of the log."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Sequence

from envdoctor.catalog.wheel_pythons import usual_python, wheels_of
from envdoctor.findings import Fix
from envdoctor.versions import Version, dotted

_REQUIREMENT = r"(?<=[ '])([a-z][a-z\d-]*)(?:\[[\w,-]+\])?([<>=!~]=?\d[\w<>=!~.,*]*)"


def for_python(python: Version, cures: Sequence[Fix]) -> tuple[Fix, ...]:
    """The cures, where one that needs another Python says so."""
    return tuple(_for_python(python, each) for each in cures)


def _for_python(python: Version, cure: Fix) -> Fix:
    command = (cure.command or "").partition("pip install")[2]
    # Another index has other wheels.
    for name, specifier in re.findall(_REQUIREMENT, "" if "-url" in command else command):
        wheels = wheels_of(name)
        pythons = wheels.pythons_for(specifier) if wheels and python in wheels.releases else []
        if pythons and python not in pythons:
            other = dotted(usual_python(pythons))
            note = f"Do it in an environment with Python {other}: {name}{specifier} has no wheel for {dotted(python)}."
            return replace(cure, description=f"{cure.description} {note}")
    return cure
