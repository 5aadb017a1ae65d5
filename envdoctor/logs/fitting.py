"""Fits a log's cures to its Python and its machine, and completes what they install."""

from __future__ import annotations

import re
import shlex
from dataclasses import replace
from typing import Sequence

from envdoctor.catalog import tables
from envdoctor.catalog.libraries import TORCH_INDEXES
from envdoctor.catalog.wheel_pythons import usual_python, wheels_of
from envdoctor.findings import Fix
from envdoctor.logs.details.packages import source_of
from envdoctor.logs.details.values import LogValues, tag_of
from envdoctor.requirement import name_in
from envdoctor.text import first
from envdoctor.versions import Version, dotted, parse_version

_REQUIREMENT = r"(?<=[ '])([a-z][a-z\d-]*)(?:\[[\w,-]+\])?([<>=!~]=?\d[\w<>=!~.,*]*)"
_UNISOLATED = "--no-build-isolation"  # An extension's build imports the installed torch.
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
    (
        "Windows",
        r"dkms|modprobe",
        Fix(
            "Update the NVIDIA driver, and reboot. If a long kernel was running, Windows has ended it: raise TdrDelay."
        ),
    ),
    ("WSL", r"mkswap", Fix("Raise memory and swap in Windows' .wslconfig, and run `wsl --shutdown` there.")),
)


def fitted(cures: Sequence[Fix], values: LogValues) -> tuple[Fix, ...]:
    return tuple(dict.fromkeys(_fitted(each, values) for each in cures))


def _fitted(cure: Fix, values: LogValues) -> Fix:
    cure = _for_platform(values.platform(), cure)
    try:
        return _completed(_for_python(parse_version(values.python_version()), cure), values)
    except ValueError:  # The log asks for versions in an old form, such as >=1.2.*.
        return cure


def _completed(cure: Fix, values: LogValues) -> Fix:
    """The cure, whose command installs each package from where it is published, and with those that must match it."""
    start, install, rest = (cure.command or "").rpartition(" pip install ")
    if not install or re.search("&&|-url|--no-deps", rest):
        return cure
    words = shlex.split(rest)
    specifiers = {name_in(each): first(each, r"([<>=!~].*)") for each in words}
    words = [source_of(each) or each for each in words]
    extensions = {f"git+{row.repository}" for row in tables.modules() if row.kind}
    if extensions.intersection(words) and _UNISOLATED not in words:
        words.insert(0, _UNISOLATED)
    more = []
    if specifiers.get("jax"):
        more.append(f"jaxlib{specifiers['jax']}")
    if re.search(r"<3(?:\.0)?$", specifiers.get("keras", "")) and values.framework() == "TensorFlow":
        more.append("tensorflow<2.16")
    if "torch" in specifiers:
        more += values.beside_torch()
    words += [each for each in more if name_in(each) not in specifiers]
    # PyPI's torch for Windows has no CUDA.
    build = (
        "torch" in specifiers and values.platform() == "Windows" and values.usual_torch(specifiers["torch"])
    )
    if build:
        words = [
            f"torch=={build.version}+{tag_of(build)}" if name_in(each) == "torch" else each for each in words
        ]
        words += ["--extra-index-url", TORCH_INDEXES + tag_of(build)]
    return replace(cure, command=start + install + shlex.join(words))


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
            reason = f"{name}{specifier} has no wheel for {dotted(python)}"
            note = f"The command needs an environment with Python {other}: {reason}."
            return replace(cure, description=f"{cure.description} {note}")
    return cure
