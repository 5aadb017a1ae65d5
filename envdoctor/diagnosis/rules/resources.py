"""Memory on the GPUs and in the container, and what is special about this machine."""

from __future__ import annotations

import shlex
from typing import Iterator

from envdoctor.diagnosis.context import Context
from envdoctor.findings import Affected, Finding, Fix, Severity, finding, note, warning
from envdoctor.phrases import listed, memory
from envdoctor.probes.records import Host, NvmlDevice
from envdoctor.snapshot.devices import is_taken, visible_devices

_LEAST_MEMORY = 2 << 30  # Importing a GPU backend and starting CUDA take about this much.
_DOCKERS_SHARED_MEMORY = 64 << 20
_PLATFORMS = {
    "wsl2": "This is WSL2: the driver belongs to Windows, and none should be installed in Linux",
    "jetson": "This is a Jetson: it needs JetPack's own builds, and shares its memory with the GPU",
}


def judge(context: Context) -> Iterator[Finding]:
    host = context.snapshot["host"]
    if not host or not context.gpu_backends or context.hardware.imagined:
        return
    yield from _limits(context, host)
    if host["platform"]:
        yield note("host.platform", _PLATFORMS[host["platform"]])
    devices = visible_devices(context.snapshot["cuda"], context.snapshot["nvml"])
    free = [str(device["uuid"]) for device in devices if not is_taken(device)]
    for index, device in enumerate(devices):
        name = f"GPU {index}, {device['name']}," if device["name"] else f"GPU {index}"
        yield from _gpu(context, name, device, free)


def _limits(context: Context, host: Host) -> Iterator[Finding]:
    limit, shared = host["memory_limit"], host["shared_memory"]
    if limit is not None and limit < _LEAST_MEMORY:
        summary = f"This job may use only {memory(limit)} of memory, and the kernel kills it beyond that"
        fix = Fix("Raise the limit: `docker run --memory`, the pod's memory limit, or Slurm's --mem.")
        yield warning("host.out-of-memory", summary, Affected(context.gpu_backends), fix)
    if shared is not None and shared <= _DOCKERS_SHARED_MEMORY and "torch-cuda" in context.gpu_backends:
        summary = f"/dev/shm has {memory(shared)}, too little for torch's data loaders and for NCCL"
        fix = Fix("Start the container with `--shm-size 8g`, or mount an emptyDir in memory at /dev/shm.")
        yield warning("container.shm-too-small", summary, Affected(("torch-cuda",)), fix)


def _gpu(context: Context, name: str, device: NvmlDevice, free_gpus: list[str]) -> Iterator[Finding]:
    if device["mig_instances"]:
        summary = f"{name} is split by MIG, and a job gets one part: {listed(device['mig_instances'])}"
        yield note("host.platform", summary)
        return
    free, total, taken = device["free_memory"] or 0, device["memory"] or 0, is_taken(device)
    if not taken and free >= total / 2:
        return
    evidence = [
        f"{each['name'] or 'A process'} (pid {each['pid']}) holds "
        f"{memory(each['memory']) if each['memory'] else 'some of it'}."
        for each in sorted(device["processes"], key=lambda each: -(each["memory"] or 0))
    ]
    fixes = [Fix("Wait for the jobs that are on it.")]
    if taken and free_gpus:
        evidence.append("It is left out of the live probes.")
        command = f"export CUDA_VISIBLE_DEVICES={shlex.quote(','.join(free_gpus))}"
        fixes.insert(0, Fix("Use the other GPUs.", command))
    fault, summary = "gpu.out-of-memory", f"{name} has {memory(free)} free of {memory(total)}"
    if taken and device["exclusive"]:
        fault, summary = "driver.not-ready", f"{name} admits one process at a time, and is taken"
    severity: Severity = "warning" if taken else "info"
    yield finding(severity, fault, summary, Affected(context.gpu_backends), *evidence, *fixes)
