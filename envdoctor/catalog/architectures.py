"""Which GPU code runs on which GPU, and which GPUs each NVIDIA release supports."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Iterable, Literal

from envdoctor.catalog import tables
from envdoctor.versions import Version, parse_version

Coverage = Literal["native", "jit", "none"]

JETSON_SMS = frozenset([32, 53, 62, 72, 87, 101, 110])
_TARGET = re.compile("(sm|compute)_([0-9]+)([af]?)")
_THOR_BEFORE_CUDA_13, _THOR = 101, 110
_RUBIN = 107
_GENERATIONS = (
    (100, "Blackwell"),
    (90, "Hopper"),
    (89, "Ada"),
    (80, "Ampere"),
    (75, "Turing"),
    (70, "Volta"),
    (60, "Pascal"),
    (50, "Maxwell"),
    (30, "Kepler"),
    (0, "Fermi"),
)


def runs_on(target: str, sm: int, cuda: Version = ()) -> bool:
    """Whether a cubin ("sm_90a") or PTX ("compute_100f") can run on a GPU.

    `cuda` is the toolkit that built the code. It matters only on Jetson Orin.
    """
    match = _TARGET.fullmatch(target)
    if not match:
        return False
    built, sm, suffix = _renamed(int(match[2])), _renamed(sm), match[3]
    if built == sm or suffix == "a":
        return built == sm
    if match[1] == "compute" and not suffix:
        return built < sm
    if sm == 87 and built in (80, 86):
        return cuda >= (13, 2)
    return built // 10 == sm // 10 and built < sm and not {built, sm} & JETSON_SMS


def coverage(targets: Iterable[str], sm: int, cuda: Version = ()) -> Coverage:
    """Whether a set of targets has native code for a GPU, only PTX for it, or nothing."""
    usable = [target for target in targets if runs_on(target, sm, cuda)]
    if any(target.startswith("sm_") for target in usable):
        return "native"
    return "jit" if usable else "none"


def generation(sm: int) -> str:
    """The architecture's name, such as "Ampere". A higher SM is not always newer: 107 came after 121."""
    if sm > max(known_sms()):
        return "unknown"
    return "Rubin" if sm == _RUBIN else next(name for first, name in _GENERATIONS if sm >= first)


@lru_cache(maxsize=None)
def known_sms() -> frozenset[int]:
    added = {parse_version(name)[0] for row in tables.toolkits() for name in row.added}
    return frozenset({20, 21, 30, 32, *added, *(row.sm for row in tables.gpus())})


def toolkit(cuda: Version) -> tables.ToolkitRow | None:
    """The table's row for a CUDA toolkit, or None if it has none."""
    return next((row for row in tables.toolkits() if row.cuda == cuda[:2]), None)


@lru_cache(maxsize=None)
def first_toolkit_for(sm: int) -> Version:
    """The CUDA that introduced an SM, or () for one that is older or newer than the table."""
    return next((row.cuda for row in tables.toolkits() if str(sm) in row.added), ())


def toolkit_compiles_for(cuda: Version, sm: int) -> bool | None:
    """Whether a toolkit's nvcc takes this SM as a target, or None when the table can't say."""
    row = toolkit(cuda)
    if row is None:
        return None
    removed = any(str(sm) in earlier.removed for earlier in tables.toolkits() if earlier.cuda <= row.cuda)
    return row.min_sm <= sm <= row.max_sm and first_toolkit_for(sm) <= row.cuda and not removed


@lru_cache(maxsize=None)
def cuda_min_sm(cuda: Version) -> int | None:
    """The oldest SM that the libraries of a CUDA major run on. Later releases never restore a dropped SM."""
    rows = [row for row in tables.toolkits() if row.cuda[:1] <= cuda[:1]]
    return rows[-1].min_sm if rows else None


def last_driver_branch(sm: int) -> int | None:
    """The last driver branch that supports a GPU, or None while it is still supported."""
    return 470 if sm < 50 else 580 if sm < 75 else None


def cudnn_min_sm(cudnn: Version) -> int:
    if cudnn >= (9, 11):
        return 75
    return 50 if cudnn >= (9,) else 35


def tensorrt_release(version: Version) -> tables.TensorRTRow | None:
    """The newest row at or before a version. Past the table's end that is the last row."""
    return next((row for row in reversed(tables.tensorrt()) if row.version <= (*version, 0, 0)), None)


def tensorrt_min_sm(version: Version) -> int | None:
    row = tensorrt_release(version)
    return row.min_sm if row else None


@lru_cache(maxsize=None)
def tensorrt_supports(version: Version, sm: int) -> bool | None:
    """Whether a TensorRT has kernels for a GPU, or None when the table can't say.

    It needs native code, so it supports no generation newer than the CUDA that it was built with.
    """
    row = tensorrt_release(version)
    if row is None or row.min_sm is None:
        return None
    if sm < row.min_sm:
        return False
    if sm not in known_sms() or version[:2] > tables.tensorrt()[-1].version[:2]:
        return None
    built_with = max(
        earlier.recommended_cuda for earlier in tables.tensorrt() if earlier.version <= row.version
    )
    return first_toolkit_for(sm) <= built_with


def _renamed(sm: int) -> int:
    return _THOR if sm == _THOR_BEFORE_CUDA_13 else sm
