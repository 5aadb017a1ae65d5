"""How the live probes may use the GPUs, which may be busy with someone's job."""

from __future__ import annotations

from typing import NamedTuple

from envdoctor.probes.records import Cuda, Nvml
from envdoctor.snapshot.devices import is_taken, visible_devices

_ROOM_FOR_ALL_PROBES = 8 << 30


class Sharing(NamedTuple):
    variables: dict[str, str]  # Set in a probe before it first touches a GPU.
    in_turn: bool
    gpu_count: int  # How many GPUs a probe sees with these variables.


def share(cuda: Cuda | None, nvml: Nvml | None) -> Sharing:
    """Chooses the GPUs for the probes, free ones if possible. Probes take turns if there isn't room for all."""
    devices = visible_devices(cuda, nvml)
    used = [device for device in devices if not is_taken(device)] or devices
    hide = len(used) < len(devices) and all(device["mig_instances"] is None for device in used)
    in_turn = any(
        each["exclusive"] or each["mig_instances"] or (each["free_memory"] or 0) < _ROOM_FOR_ALL_PROBES
        for each in used
    )
    if not hide:
        return Sharing({}, in_turn, len(cuda["devices"]) if cuda else 0)
    uuids = ",".join(str(device["uuid"]) for device in used)
    return Sharing({"CUDA_VISIBLE_DEVICES": uuids}, in_turn, len(used))
