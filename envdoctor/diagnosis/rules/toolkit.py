"""Faults of the CUDA compiler, which matter to users who build from source."""

from __future__ import annotations

import os
import shlex
from dataclasses import replace
from typing import Iterator

from envdoctor.catalog.architectures import first_toolkit_for, toolkit_compiles_for
from envdoctor.catalog.architectures import toolkit as toolkit_row
from envdoctor.diagnosis.context import Context
from envdoctor.findings import Finding, Fix, Severity, finding, note
from envdoctor.phrases import listed
from envdoctor.probes.records import Toolkit
from envdoctor.versions import Version, dotted, parse_version


def judge(context: Context) -> Iterator[Finding]:
    toolkit = context.snapshot["toolkit"]
    version = parse_version(toolkit["version"] or "") if toolkit else ()
    on_cpu_alone = context.offered and not context.gpu_backends and not context.survey["imports"]
    if not toolkit or not version or on_cpu_alone or context.survey["files"]:
        return
    # Wheels need no compiler, so these are notes unless something here is compiled for the GPU.
    imports = filter(None, context.survey["imports"].values())
    builds = "tvm" in context.gpu_backends or any(each["cuda"] for each in imports)
    severity: Severity = "warning" if builds else "info"
    which = f"A build would use {toolkit['nvcc']}."
    for fault, summary, fix in _faults(context, toolkit, version):
        yield finding(severity, fault, summary, which, fix)
    if toolkit["missing"]:
        summary = f"A build against cuDNN or cuBLAS would not find {listed(toolkit['missing'])}"
        fix = Fix("Install their development packages, or build in a `cudnn-devel` image.")
        yield replace(note("toolkit.not-found", summary, which, fix), is_detail=not builds)


def _faults(context: Context, toolkit: Toolkit, version: Version) -> Iterator[tuple[str, str, Fix]]:
    nvcc = f"nvcc {dotted(version)}"
    if not toolkit["headers"]:
        fix = Fix("Install the CUDA runtime's development package.")
        yield "toolkit.not-found", f"{nvcc} finds no CUDA headers", fix
    elif parse_version(toolkit["headers"]) != version:
        fix = Fix("Take the other toolkit off CPATH, or install one toolkit whole.")
        yield "toolkit.version-mismatch", f"{nvcc} finds the headers of CUDA {toolkit['headers']}", fix
    torch = context.packages["torch"].built_for_cuda if "torch" in context.packages else ()
    if torch and torch[0] != version[0]:
        summary = f"{nvcc} can't build extensions for this torch, which is built with CUDA {dotted(torch)}"
        yield "toolkit.version-mismatch", summary, _other_toolkit(toolkit, torch[:1])
    row, gcc = toolkit_row(version), parse_version(toolkit["gcc"] or "")
    if row and gcc and gcc[0] > row.max_gcc:
        compiler = f"g++-{row.max_gcc}"
        fix = Fix(
            f"Install {compiler}, and have nvcc use it.", f"export NVCC_PREPEND_FLAGS='-ccbin {compiler}'"
        )
        yield "toolkit.version-mismatch", f"{nvcc} refuses gcc {gcc[0]}: it takes up to {row.max_gcc}", fix
    for gpu in context.hardware.kinds:
        if toolkit_compiles_for(version, gpu.sm) is False:
            first = first_toolkit_for(gpu.sm)
            wanted = f"CUDA {dotted(first)} or newer" if first > version else "an older CUDA toolkit"
            fix = Fix(f"Install {wanted}.")
            yield "arch.unsupported-by-toolkit", f"{nvcc} can't compile for {gpu.label}", fix


def _other_toolkit(toolkit: Toolkit, major: Version) -> Fix:
    for nvcc, version in toolkit["others"].items():
        if parse_version(version or "")[:1] == major:
            home = os.path.dirname(os.path.dirname(nvcc))
            return Fix(f"Use CUDA {version}.", f"export CUDA_HOME={shlex.quote(home)}")
    return Fix(f"Install a CUDA {dotted(major)} toolkit, and point CUDA_HOME at it.")
