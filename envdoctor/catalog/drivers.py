"""Which CUDA runtimes a driver can run."""

from __future__ import annotations

import os
import re
from functools import lru_cache
from typing import Iterable, Literal

from envdoctor import images
from envdoctor.catalog import tables
from envdoctor.catalog.architectures import first_toolkit_for
from envdoctor.catalog.gpus import Gpu
from envdoctor.errors import InputError
from envdoctor.versions import Version, parse_version

# With "forward-compat" the runtime works only if a cuda-compat package is installed and loaded.
Verdict = Literal["native", "minor-version", "forward-compat", "too-old", "unknown"]

_DRIVER = re.compile(r"[rv]?([0-9]{3}(?:\.[0-9]{1,4}){0,2})(?:\.x|\.\*|-open|-server)*", re.IGNORECASE)
_FIRST_MINOR_COMPATIBLE_MAJOR = 11


def parse_driver(text: str) -> Version:
    """(535, 104, 5), or (535,) for a bare branch, which stands for the branch's newest release."""
    match = _DRIVER.fullmatch(text.strip())
    if match:
        return parse_version(match[1])
    cuda = parse_version(text)
    branch = native_branch(cuda) if len(cuda) > 1 else None
    hint = f" If you meant CUDA {text.strip()}, its driver is {branch}." if branch else ""
    raise InputError(f"{text!r} is not a driver version, such as 535 or 535.104.05.{hint}")


def driver_text(driver: Version) -> str:
    """The version as NVIDIA writes it: 535.104.05."""
    return ".".join(f"{part:02}" for part in driver)


def driver_at_least(driver: Version, floor: Version) -> bool:
    return driver >= floor[: len(driver)]


def driver_cuda(driver: Version) -> Version:
    """The newest CUDA (major, minor) that a driver supports natively: a lower bound past the table's end."""
    return max((row.cuda[:2] for row in tables.drivers() if (row.branch,) <= driver), default=())


def native_branch(cuda: Version) -> int | None:
    """The driver branch that came with this CUDA."""
    return next((row.branch for row in tables.drivers() if row.cuda[:2] == (*cuda, 0)[:2]), None)


def first_driver_branch(gpu: Gpu) -> int | None:
    """The oldest driver that knows a GPU. Jetson's drivers are numbered in another way."""
    return None if gpu.kind == "jetson" else native_branch(first_toolkit_for(gpu.sm))


def minimum_driver(cuda: Version) -> str | None:
    """The oldest driver that runs this CUDA without forward compatibility, such as "525.60.13"."""
    rows = [row for row in tables.drivers() if row.cuda[:1] == cuda[:1] and row.cuda[:2] <= (*cuda, 0)[:2]]
    return rows[-1].min_driver if rows else None


def driver_verdict(
    driver: Version, cuda: Version, gpus: Iterable[Gpu] = (), reported_cuda: Version = ()
) -> Verdict:
    """Whether and how a driver runs a CUDA runtime. The driver's own `reported_cuda` overrides the table."""
    if not cuda or not (driver or reported_cuda):
        return "unknown"
    supported = reported_cuda[:2] or driver_cuda(driver)
    if supported >= cuda[:2]:
        return "native"
    if not reported_cuda and driver[0] > tables.drivers()[-1].branch and cuda[0] > supported[0]:
        return "unknown"
    if supported[:1] == cuda[:1] and cuda[0] >= _FIRST_MINOR_COMPATIBLE_MAJOR:
        floor = parse_version(minimum_driver(cuda) or "")
        # A driver that reports a CUDA of its own may be numbered otherwise, as on WSL2 and Jetson.
        if reported_cuda or driver_at_least(driver, floor):
            return "minor-version"
    kinds = {gpu.kind for gpu in gpus}
    is_supported = kinds == {"jetson"} or not driver or driver[0] >= _oldest_forward_compatible_branch(cuda)
    return "forward-compat" if kinds and kinds <= {"datacenter", "jetson"} and is_supported else "too-old"


@lru_cache(maxsize=None)
def _oldest_forward_compatible_branch(cuda: Version) -> int:
    """The oldest branch that NVIDIA's images accept for this CUDA. A later CUDA never accepts an older one."""
    rows = tables.read_table("require_cuda", os.path.dirname(images.__file__))
    earlier = (row for row in rows if parse_version(row["cuda"]) <= (*cuda, 0)[:2])
    return max((min(map(int, row["older_branches"].split())) for row in earlier), default=0)
