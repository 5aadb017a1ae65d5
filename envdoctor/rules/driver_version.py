"""Whether the driver is of a version that fits the GPUs and each CUDA runtime."""

from __future__ import annotations

import os
from typing import Iterator

from envdoctor.compat.architectures import first_toolkit_for, last_driver_branch
from envdoctor.compat.drivers import driver_text, driver_verdict, minimum_driver, native_branch
from envdoctor.findings import Finding, Fix
from envdoctor.phrases import listed
from envdoctor.rules.case import Case, Subject
from envdoctor.rules.installer import prepend
from envdoctor.rules.replacement import replace
from envdoctor.versions import Version, dotted, parse_version

_COMPAT_WORKS = "CUDA Driver OK"


def judge(case: Case) -> Iterator[Finding]:
    yield from _driver_against_gpus(case)
    yield from _driver_against_runtimes(case)


def _driver(case: Case) -> str:
    hardware = case.hardware
    return f"driver {driver_text(hardware.driver)}" if hardware.driver else "this driver"


def _driver_against_gpus(case: Case) -> Iterator[Finding]:
    """A GPU that is present has shown that its driver knows it."""
    hardware = case.hardware
    for gpu in hardware.kinds if hardware.imagined and hardware.driver and case.gpu_backends else ():
        branch = native_branch(first_toolkit_for(gpu.sm) or (0,))
        if branch and gpu.kind != "jetson" and hardware.driver[0] < branch:
            summary = f"{gpu.label} is newer than {_driver(case)}"
            fix = Fix(f"Use driver {branch} or newer.")
            yield Finding("driver.too-old", "error", summary, case.gpu_backends, (), (fix,))
        last = last_driver_branch(gpu.sm)
        if last and gpu.kind != "jetson" and hardware.driver[0] > last:
            summary = f"{gpu.label} is too old for {_driver(case)}"
            fix = Fix(f"Use driver {last}, the last that supports it.")
            yield Finding("driver.no-device", "error", summary, case.gpu_backends, (), (fix,))


def _driver_against_runtimes(case: Case) -> Iterator[Finding]:
    hardware = case.hardware
    too_new: dict[Version, list[Subject]] = {}
    for subject in case.subjects:
        cuda = case.cuda_of(subject)
        verdict = driver_verdict(hardware.driver, cuda, hardware.gpus, hardware.reported_cuda)
        if subject.on_gpu and subject.key != "torchvision" and verdict in ("too-old", "forward-compat"):
            too_new.setdefault(cuda[:1], []).append(subject)
    for subjects in too_new.values():
        yield _too_old(case, subjects, max(map(case.cuda_of, subjects)))


def _too_old(case: Case, subjects: list[Subject], cuda: Version) -> Finding:
    hardware = case.hardware
    backends = tuple(name for subject in subjects for name in subject.on_gpu)
    titles = listed(subject.title for subject in subjects)
    floor = minimum_driver(cuda)
    evidence = [f"CUDA {dotted(cuda)} needs driver {floor} or newer."] if floor else []
    evidence += [f"This one supports CUDA {dotted(hardware.cuda)}."] if hardware.cuda else []
    fixes = [*replace(case, subjects), Fix(f"Upgrade the driver to {floor or 'one for that CUDA'} or newer.")]
    if driver_verdict(hardware.driver, cuda, hardware.gpus, hardware.reported_cuda) == "forward-compat":
        package = f"cuda-compat-{cuda[0]}-{(*cuda, 0)[1]}"
        folders = _compat_folders(case, cuda)
        ngc_folder = next((folder for folder in folders if folder.endswith("/lib.real")), None)
        # NVIDIA's entrypoint leaves its verdict on that driver here. Empty means that it has not run yet.
        status = "" if hardware.imagined else case.variables.get("_CUDA_COMPAT_STATUS", "")
        summary = f"{titles} counts on forward compatibility with {_driver(case)}"
        if ngc_folder and not status:
            note = f"It works once NVIDIA's entrypoint script has turned on the driver in {ngc_folder}."
            fix = Fix("Start the job through that script, or use the driver directly.", _use(ngc_folder))
            return Finding("driver.forward-compat", "warning", summary, backends, (*evidence, note), (fix,))
        if ngc_folder and status != _COMPAT_WORKS:
            evidence.append(
                f"NVIDIA's entrypoint script tried the driver in {ngc_folder}, and found: {status}"
            )
        elif folders and hardware.imagined:
            note = f"It works where the container toolkit or LD_LIBRARY_PATH puts {folders[0]} first."
            return Finding("driver.forward-compat", "warning", summary, backends, (*evidence, note))
        elif folders:
            fixes.insert(0, Fix("Use the forward-compatibility driver that is installed.", _use(folders[0])))
        else:
            fixes.append(
                Fix(f"On this data center GPU, install {package} and put its folder on LD_LIBRARY_PATH.")
            )
    summary = f"{_driver(case).capitalize()} is too old for the CUDA {dotted(cuda)} of {titles}"
    return Finding("driver.too-old", "error", summary, backends, tuple(evidence), tuple(fixes))


def _use(folder: str) -> str:
    return prepend("LD_LIBRARY_PATH", [folder])


def _compat_folders(case: Case, cuda: Version) -> list[str]:
    copies = (path for path in case.survey["copies"].get("libcuda.so.1", []) if "compat" in path)
    needed = parse_version(minimum_driver(cuda) or "")[:1]
    return [os.path.dirname(path) for path in copies if parse_version(path.rpartition(".so.")[2]) >= needed]
