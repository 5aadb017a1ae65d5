"""Facts from the kernel: the platform, NVIDIA's devices, and the limits of a container."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import partial
from typing import Iterator

from ..records import Host
from ..system import first_group, paths_in, read_text

_NVIDIA_VENDOR, _DISPLAY_CLASS = "0x10de", "0x03"
_CONTAINER_FILES = (".dockerenv", "run/.containerenv", ".singularity.d", "run/secrets/kubernetes.io")
_CONTAINER_VARIABLES = ("container", "KUBERNETES_SERVICE_HOST")


def describe_host(root: str) -> Host:
    at = partial(os.path.join, root)
    kernel = read_text(at("proc/sys/kernel/osrelease")).strip()
    soc_family = read_text(at("sys/devices/soc0/family")).lower()
    is_jetson = os.path.exists(at("etc/nv_tegra_release")) or soc_family.startswith("tegra")
    driver = read_text(at("proc/driver/nvidia/version"))
    nodes = sorted(paths_in(at("dev"), r"nvidia\d+|dxg"))
    memory = first_group(r"^MemTotal:\s+(\d+) kB", read_text(at("proc/meminfo")))
    total = int(memory) * 1024 if memory else None
    limits = map(int, filter(str.isdigit, read_memory_cgroups(root, "memory.limit_in_bytes", "memory.max")))
    return {
        "system": first_group(r'^PRETTY_NAME="?([^"\n]+)', read_text(at("etc/os-release"))),
        "kernel": kernel,
        "platform": "jetson" if is_jetson else "wsl2" if "microsoft" in kernel.lower() else None,
        "container": any(os.path.exists(at(file)) for file in _CONTAINER_FILES)
        or any(name in os.environ for name in _CONTAINER_VARIABLES),
        "kernel_module": first_group(r"^NVRM.*?\s(\d{3}\.[\d.]+)", driver),
        "pci_gpus": sum(map(_is_nvidia_gpu, paths_in(at("sys/bus/pci/devices"), ".*"))),
        "device_nodes": [os.path.basename(node) for node in nodes],
        "denied_nodes": [os.path.basename(node) for node in nodes if _is_closed_to_this_user(node)],
        "memory": total,
        "memory_limit": min((limit for limit in limits if not total or limit < total), default=None),
        "shared_memory": _size_of_mount(at("dev/shm")),
        "unmet_requirement": None,  # Only the container engine can tell.
    }


def _is_closed_to_this_user(node: str) -> bool:
    """Whether the file's mode denies access. Joining a group fixes that, but not a denial by a cgroup."""
    open_to_all = os.path.exists(node) and os.stat(node).st_mode & 0o006 == 0o006
    return not open_to_all and not os.access(node, os.R_OK | os.W_OK)


def _is_nvidia_gpu(device: str) -> bool:
    is_nvidia = read_text(f"{device}/vendor").startswith(_NVIDIA_VENDOR)
    return is_nvidia and read_text(f"{device}/class").startswith(_DISPLAY_CLASS)


def read_memory_cgroups(root: str, in_version_1: str, in_version_2: str) -> Iterator[str]:
    """The text of one file in this process's cgroup and in each parent.

    The parents include the root, because a container sees its own cgroup there.
    """
    for line in read_text(os.path.join(root, "proc/self/cgroup")).splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, file = ("memory", in_version_1) if controllers else ("", in_version_2)
        names = [name for name in group.split("/") if name]
        for depth in range(len(names), -1, -1):
            yield read_text(os.path.join(root, "sys/fs/cgroup", mount, *names[:depth], file)).strip()


def _size_of_mount(path: str) -> int | None:
    with suppress(OSError):
        mount = os.statvfs(path)
        return mount.f_blocks * mount.f_frsize or None
    return None
