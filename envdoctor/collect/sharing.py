"""How the live probes may use the GPUs, which may be busy with someone's job."""

from __future__ import annotations

from typing import NamedTuple

from envdoctor.probes.records import Cuda, Nvml, NvmlDevice

_LEAST_FREE_MEMORY = 1 << 30  # A context with cuDNN and cuBLAS takes about half of it.
_ROOM_FOR_ALL_PROBES = 8 << 30


class Sharing(NamedTuple):
    variables: dict[str, str]  # Set in a probe before it first touches a GPU.
    in_turn: bool
    gpu_count: int  # Those that a probe then sees.


def visible_devices(cuda: Cuda | None, nvml: Nvml | None) -> list[NvmlDevice]:
    """NVML's records of the GPUs that CUDA shows, in CUDA's order. The two number them differently."""
    by_uuid = {device["uuid"]: device for device in nvml["devices"]} if nvml else {}
    uuids = [device["uuid"] for device in cuda["devices"]] if cuda else []
    return [by_uuid[uuid] for uuid in dict.fromkeys(uuids) if uuid in by_uuid]


def is_taken(device: NvmlDevice) -> bool:
    """Under MIG, NVML's figures are the whole GPU's and say nothing of one instance."""
    if device["mig_instances"] is not None:
        return False
    is_full = device["free_memory"] is not None and device["free_memory"] < _LEAST_FREE_MEMORY
    return is_full or bool(device["exclusive"] and _strangers(device))


def _strangers(device: NvmlDevice) -> bool:
    """The MPS server holds an exclusive GPU on everyone's behalf."""
    return any(not (process["name"] or "").startswith("nvidia-cuda-mps") for process in device["processes"])


def share(cuda: Cuda | None, nvml: Nvml | None) -> Sharing:
    """Taken GPUs are left alone while another is free. Probes take turns where they would crowd each other out."""
    devices = visible_devices(cuda, nvml)
    used = [device for device in devices if not is_taken(device)] or devices
    hide = len(used) < len(devices) and all(device["mig_instances"] is None for device in used)
    return Sharing(
        {"CUDA_VISIBLE_DEVICES": ",".join(str(device["uuid"]) for device in used)} if hide else {},
        any(
            each["exclusive"] or each["mig_instances"] or (each["free_memory"] or 0) < _ROOM_FOR_ALL_PROBES
            for each in used
        ),
        len(used) if hide else len(cuda["devices"]) if cuda else 0,
    )
