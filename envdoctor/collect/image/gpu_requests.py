"""The ways to ask a container engine for its GPUs, and what its refusals mean."""

from __future__ import annotations

import re
from typing import Any, Iterator, Mapping, NamedTuple

from docker.types import DeviceRequest

from envdoctor.collect.image.engine import ContainerEngine

DISABLE_REQUIRE = "NVIDIA_DISABLE_REQUIRE"
_CDI_DEVICE = "nvidia.com/gpu=all"
_UNMET_REQUIREMENT = re.compile(r"requirement error|requirements not met|unsatisfied condition")
_ABOUT_GPUS = re.compile(r"device driver|(?i:nvidia.container)|nvidia\.com/gpu|\bCDI\b|GPU vendor")


class GpuRequest(NamedTuple):
    host_config: Mapping[str, Any] = {}
    defaults: Mapping[str, str] = {}  # Variables that --env can change.
    overrides: Mapping[str, str] = {}  # Variables that --env can't change.


class GpuRequests:
    """Offers one way after another until a container starts. The last way asks for no GPU."""

    def __init__(self, engine: ContainerEngine, wants_gpus: bool) -> None:
        self._ways = _ways_to_ask(engine) if wants_gpus else iter(())
        self._way = next(self._ways, None)
        self._refusals: list[str] = []
        self._unmet_requirement = ""

    @property
    def current(self) -> GpuRequest:
        way = self._way or GpuRequest()
        if self._way and not self._unmet_requirement:
            return way
        # An image whose NVIDIA_REQUIRE_* is not met is examined too.
        return way._replace(overrides={DISABLE_REQUIRE: "true"})

    @property
    def refusal(self) -> str:
        """Why the engine gave no GPU. Empty if it accepted a request."""
        return "" if self._way else "\n".join(dict.fromkeys(self._refusals))

    @property
    def unmet_requirement(self) -> str | None:
        """The engine's error about NVIDIA_REQUIRE_*. It is empty if there was none, and None if not tested."""
        return self._unmet_requirement or ("" if self._way else None)

    def try_next(self, reason: str) -> bool:
        """Moves to the next request, given why the container did not start. Returns False if that can't help."""
        if not self._way:
            return False
        if _UNMET_REQUIREMENT.search(reason) and not self._unmet_requirement:
            self._unmet_requirement = reason
        elif _ABOUT_GPUS.search(reason):
            self._refusals.append(reason)
            self._way = next(self._ways, None)
        else:
            return False
        return True


def _ways_to_ask(engine: ContainerEngine) -> Iterator[GpuRequest]:
    through_cdi = GpuRequest({"device_requests": [DeviceRequest(driver="cdi", device_ids=[_CDI_DEVICE])]})
    if engine.is_podman():  # Podman ignores the other ways.
        yield through_cdi
        return
    yield GpuRequest({"device_requests": [DeviceRequest(count=-1, capabilities=[["gpu"]])]})  # --gpus all
    # On Jetson and with mode=cdi, NVIDIA's toolkit refuses --gpus.
    info = engine.api.info()
    if "nvidia" in (info.get("Runtimes") or ()):
        yield GpuRequest({"runtime": "nvidia"}, {"NVIDIA_VISIBLE_DEVICES": "all"})
    if any(each.get("ID") == _CDI_DEVICE for each in info.get("DiscoveredDevices") or ()):
        yield through_cdi
