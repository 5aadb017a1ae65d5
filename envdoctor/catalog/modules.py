"""Which distribution has which module."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Iterable

from envdoctor.catalog import tables, wheel_pythons
from envdoctor.catalog.packages import PACKAGES
from envdoctor.catalog.stack import KNOWN
from envdoctor.probes.inventory.names import normalized

# The requirement that installs a module, for modules that people often lack.
MODULE_OWNERS = {
    "pkg_resources": "setuptools<81",
    "distutils": "setuptools",
    "cv2": "opencv-python-headless",
    "PIL": "pillow",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "yaml": "pyyaml",
    **{
        name: name
        for name in (
            "numpy",
            "scipy",
            "pandas",
            "packaging",
            "matplotlib",
            "onnx",
            "onnxscript",
            "onnxruntime",
        )
    },
    **{
        name: name
        for name in ("torch", "torchvision", "transformers", "accelerate", "diffusers", "peft", "vllm")
    },
}

# PEP 594, and the release notes of Python 3.12.
REMOVED_FROM_PYTHON = {
    **dict.fromkeys(["imp", "asyncore", "asynchat", "smtpd"], "3.12"),
    **dict.fromkeys(
        ["cgi", "audioop", "aifc", "sunau", "imghdr", "sndhdr", "pipes", "telnetlib", "crypt"], "3.13"
    ),
}


def distribution_of_conda(name: str) -> str:
    """PyPI's name for one of conda's packages."""
    names = {"tensorflow-gpu": "tensorflow", "opencv": "opencv-python"}
    return "torch" if name in ("pytorch", "pytorch-gpu", "pytorch-cpu") else names.get(name, name)


def module_row(name: str) -> tables.ModuleRow | None:
    """The row of a top-level module, or of a distribution."""
    return next((row for row in tables.modules() if name in (*row.modules, row.distribution)), None)


def distribution_of_module(module: str) -> str:
    """The distribution that usually has a module. Most have the module's own name."""
    top = "protobuf" if module.startswith("google.protobuf") else module.partition(".")[0]
    row = module_row(top)
    owner = MODULE_OWNERS.get(top) or (row.distribution if row else re.sub(r"_(?:\d_)?cuda$", "", top))
    return normalized(owner.partition("<")[0]).strip("-")


def is_project_module(top: str) -> bool:
    """Whether projects commonly give this name to a folder of their own."""
    usual = (
        r"_\w*|utils?|models?|src|libs?|configs?|data(?:set)?|core|common|tools|modules|scripts|ldm|library"
        r"|transformers_modules"
    )
    return bool(re.fullmatch(usual, top))


def is_known_module(top: str) -> bool:
    from envdoctor.catalog.api_history import surveyed

    names = {
        *(each.distribution for each in KNOWN),
        *(row.distribution for row in tables.modules()),
        *(row.distribution for row in tables.api_changes()),
        *wheel_pythons.listed(),
        *surveyed(),
        *PACKAGES,
    }
    return top in MODULE_OWNERS or distribution_of_module(top) in names


@lru_cache(maxsize=1)  # It reads every history, and both the verdict and its cure ask.
def module_that_defines(name: str) -> str:
    """The known module that code usually takes an undefined name from: that module itself, or one that has it."""
    from envdoctor.catalog.api_history import changes_of

    if is_known_module(name):
        return name
    if len(name) <= 8:  # So short a name tells nothing.
        return ""
    tops = {each.owner for each in changes_of(name) if re.fullmatch(r"[a-z]\w*", each.owner)}
    # Other packages pass on the names of these.
    tops = tops & MODULE_OWNERS.keys() or tops
    return tops.pop() if len(tops) == 1 else ""


def extension_among(names: Iterable[str]) -> str:
    """The distribution of the first of these modules or distributions that is a known extension of torch."""
    rows = filter(None, map(module_row, names))
    return next((row.distribution for row in rows if row.kind), "")
