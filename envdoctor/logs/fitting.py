"""Fits a log's cures to its Python and its kind of machine."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Sequence

from envdoctor.catalog.wheel_pythons import usual_python, wheels_of
from envdoctor.findings import Fix
from envdoctor.versions import Version, dotted

_REQUIREMENT = r"(?<=[ '])([a-z][a-z\d-]*)(?:\[[\w,-]+\])?([<>=!~]=?\d[\w<>=!~.,*]*)"
# A platform, a pattern for the commands that can't work on it, and what does their job there.
_REPLACEMENTS = (
    (
        "Jetson",
        r"pip install.* '?(?:torch|tensorflow|onnxruntime-gpu|jax)(?![\w-])",
        Fix("On a Jetson, the index's GPU builds don't work. Install NVIDIA's own wheel for your JetPack."),
    ),
    (
        "Jetson",
        r"install.* '?(?:nvidia-cu|nvidia-nv|tensorrt|cudatoolkit|cudnn)",
        Fix(
            "On a Jetson, CUDA, cuDNN and TensorRT come with JetPack. Install that, and use packages and images "
            "that were built for its release. Start a container with --runtime nvidia, and make a virtual "
            "environment with --system-site-packages.",
            "sudo apt-get install nvidia-jetpack",
        ),
    ),
    (
        "WSL",
        r"dkms|modprobe|fabricmanager",
        Fix(
            "WSL 2 uses Windows' own NVIDIA driver. Update that and Windows, remove any driver that is installed "
            "inside WSL, and then run `wsl --update` and `wsl --shutdown` in Windows."
        ),
    ),
    ("WSL", r"mkswap", Fix("Raise memory and swap in Windows' .wslconfig, and run `wsl --shutdown` there.")),
)


def fitted(cures: Sequence[Fix], python: Version, platform: str) -> tuple[Fix, ...]:
    return tuple(dict.fromkeys(_for_python(python, _for_platform(platform, each)) for each in cures))


def _for_platform(platform: str, cure: Fix) -> Fix:
    command = cure.command or ""
    others = (fix for name, sign, fix in _REPLACEMENTS if name == platform and re.search(sign, command))
    return next(others, cure)


def _for_python(python: Version, cure: Fix) -> Fix:
    """The cure, which says so if what it installs needs another Python."""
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
