"""Fixes that supply the libraries that a package can't find."""

from __future__ import annotations

from typing import Iterator

from envdoctor.catalog.architectures import cudnn_min_sm
from envdoctor.catalog.libraries import conda_for_library, major_of, wheel_for_library
from envdoctor.diagnosis.context import Component, Context
from envdoctor.diagnosis.fixes.builds import other_builds
from envdoctor.diagnosis.installer import prepend
from envdoctor.findings import Fix
from envdoctor.phrases import listed

_SYSTEM_PACKAGES = {
    "libz.so.1": "zlib1g",
    "libgomp.so.1": "libgomp1",
    "libGL.so.1": "libgl1",
    "libstdc++.so.6": "libstdc++6",
}


def provide_libraries(
    context: Context, component: Component, absent: list[str], folders: list[str], cuda: int | None
) -> Iterator[Fix]:
    if not absent:
        if set(folders) <= set(context.survey["configured_folders"]):
            yield Fix(
                "ld.so.conf lists that folder, so ld.so.cache is stale. Refresh it, as root.", "ldconfig"
            )
        yield Fix("Put that folder on the search path.", prepend("LD_LIBRARY_PATH", folders))
        return
    deleted = context.survey["deleted"] or {}
    owner = next((deleted[name] for name in absent if name in deleted), None)
    if owner:
        yield Fix(f"Install {owner} again.", context.installer.reinstall(owner))
        return
    if any("/" in name for name in absent):  # The package's own files are gone.
        yield Fix(f"Install {component.label} again.", context.installer.reinstall(component.distribution))
        return
    # Two major versions of CUDA or TensorRT overwrite each other's files, so another build is offered first.
    tensorrt = next((major_of(name) for name in absent if name.startswith("libnvinfer")), None)
    if tensorrt and component.name != "tensorrt":
        moves = other_builds(
            context, [], [f"tensorrt=={tensorrt}.*", component.distribution or component.name]
        )
    else:
        others = (each for each in context.packages.values() if each is not component)
        in_use = {context.cuda_of(each)[:1] for each in others if each.record["gpu_backends"]}
        moves = other_builds(context, [component]) if cuda and in_use - {(), (cuda,)} else []
    installs = _install(context, component, absent, folders, cuda)
    yield from [moves[0], *installs] if moves and moves[0].command else [*installs, *moves]


def _install(
    context: Context, component: Component, absent: list[str], folders: list[str], cuda: int | None
) -> Iterator[Fix]:
    wheels = {name: _wheel(context, component, name, cuda) for name in absent}
    from_conda = [conda_for_library(name, cuda) for name in absent]
    if context.installer.from_conda(component.distribution) and all(from_conda):
        specifications = dict.fromkeys(each for group in from_conda for each in group)
        yield Fix("Install them.", context.installer.conda_install(*specifications))
    elif any(wheels.values()):
        requirements = list(dict.fromkeys(filter(None, wheels.values())))
        installer = context.installer
        command = f"{installer.install(*requirements)} && {installer.put_on_path(requirements, folders)}"
        yield Fix("Install NVIDIA's wheels, and put them on the search path.", command)
    unknown = [name for name, wheel in wheels.items() if not wheel]
    if unknown and all(name in _SYSTEM_PACKAGES for name in unknown):
        packages = " ".join(_SYSTEM_PACKAGES[name] for name in unknown)
        yield Fix("On Debian or Ubuntu, as root:", f"apt-get install {packages}")
    elif unknown:
        yield Fix(f"Install the package that has {listed(unknown)}, or put its folder on LD_LIBRARY_PATH.")


def _wheel(context: Context, component: Component, library: str, cuda: int | None) -> str | None:
    """The requirement that installs a library. It is narrowed where the newest release won't work."""
    wheel = wheel_for_library(library, cuda) or ""
    name = wheel.partition("=")[0]
    if name.endswith("-libs") and component.name == "tensorrt" and component.record["version"]:
        return f"{name}=={component.record['version']}"
    has_old_gpu = any(gpu.sm < cudnn_min_sm((9, 11)) for gpu in context.hardware.gpus)
    if "cudnn" in name and wheel.endswith("==9.*") and has_old_gpu:
        return f"{name}==9.10.*"
    return wheel or None
