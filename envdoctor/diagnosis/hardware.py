"""The GPUs and driver to judge for: those that were found, or those that were asked about."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from envdoctor.catalog.drivers import driver_cuda, parse_driver
from envdoctor.catalog.gpus import Gpu, identify, parse_gpu
from envdoctor.snapshot.schema import Snapshot
from envdoctor.versions import Version, parse_version


class Hardware(NamedTuple):
    gpus: tuple[Gpu, ...] = ()
    driver: Version = ()
    reported_cuda: Version = ()  # What the driver's library reports. Forward compatibility raises it.
    imagined: bool = False  # True if --gpu or --driver replaced what was found.

    @property
    def cuda(self) -> Version:
        """The newest CUDA that the driver supports, if known."""
        return self.reported_cuda or driver_cuda(self.driver)

    @property
    def kinds(self) -> list[Gpu]:
        """The distinct GPUs, so that eight identical ones are judged once."""
        return list(dict.fromkeys(self.gpus))


def hardware_of(snapshot: Snapshot, gpus: Sequence[str], driver: str | None) -> Hardware:
    """The hardware to judge for. With only --gpu the driver is unknown. With only --driver the GPUs stay."""
    found = _found(snapshot)
    if not gpus and not driver:
        return found
    named = tuple(map(parse_gpu, gpus))
    return Hardware(named or found.gpus, () if driver is None else parse_driver(driver), imagined=True)


def _found(snapshot: Snapshot) -> Hardware:
    cuda, nvml, host = snapshot["cuda"], snapshot["nvml"], snapshot["host"]
    gpus = [identify(device["name"], device["sm"]) for device in cuda["devices"]] if cuda else []
    if not gpus and nvml:
        gpus = [identify(each["name"] or "GPU", each["sm"]) for each in nvml["devices"] if each["sm"]]
    driver = (nvml and nvml["driver"]) or (host and host["kernel_module"]) or ""
    reported = cuda["cuda"] if cuda and cuda["status"] == 0 else None
    return Hardware(tuple(gpus), parse_version(driver), parse_version(reported or ""))
