"""What the resolver is asked, and what it answers."""

from __future__ import annotations

from typing import Mapping, NamedTuple

from envdoctor.catalog.gpus import Gpu
from envdoctor.versions import Version


class Platform(NamedTuple):
    """The facts that pip can't change. An empty field is unknown, and rules nothing out."""

    gpus: tuple[Gpu, ...] = ()
    driver: Version = ()
    python: Version = ()
    machine: str = "x86_64"
    glibc: Version = ()
    driver_cuda: Version = ()  # The CUDA version that the driver itself reports.


class Installed(NamedTuple):
    version: str
    # The CUDA that it was built for: (12, 8) or (12,). If empty, it is read from the name or version.
    cuda: Version = ()


class Plan(NamedTuple):
    # Requirements to install, the NVIDIA wheels that they load included. Empty if all is in place.
    pins: tuple[str, ...]
    index_url: str | None  # An index to search besides PyPI, for a build of torch that isn't PyPI's.
    remove: tuple[str, ...]  # Distributions to uninstall first. Some may not be installed.
    versions: Mapping[str, str]  # Each package's version afterwards, kept ones included.
    cuda: Version
    reasons: tuple[str, ...]
    passed_over: tuple[str, ...]  # Why the newest releases were not taken.
    caveats: tuple[str, ...]


class Conflict(NamedTuple):
    summary: str
    collisions: tuple[str, ...]
    remedies: tuple[str, ...]  # Changes that would each be enough, smallest first.
