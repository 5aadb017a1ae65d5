"""Reads the details of all other messages: architectures, versions and sizes."""

from __future__ import annotations

import re
from functools import partial

from envdoctor.catalog import tables
from envdoctor.catalog.architectures import first_toolkit_for, generation
from envdoctor.catalog.debian import package_of_bare_name, package_of_header
from envdoctor.catalog.drivers import minimum_driver, native_branch
from envdoctor.catalog.modules import distribution_of_module, is_known_module
from envdoctor.logs.details.reading import Details, Readers, Values, sm_in
from envdoctor.phrases import memory
from envdoctor.text import first
from envdoctor.versions import dotted, parse_version

_SIZE = r"(\d[\d.]* [KMG]iB|0 bytes)"
_OF_CUDA = (
    r"(?i)(?<![a-z])(?:cu[a-z]{2}|nv|npp|host_|crt/|cub/)|cuda|ptx|libdevice|tensorrt|nccl|thrust|NoneType"
)
_UNITS = {"bytes": 0, "KiB": 10, "MiB": 20, "GiB": 30}


def _architecture(summary: str, lines: str, log: str) -> Details:
    sm = sm_in(lines)
    if not sm:
        return Details()
    since = first_toolkit_for(sm)
    notes = (f"CUDA {dotted(since)} was the first to compile for sm_{sm}.",) if since else ()
    dropped = next((row.cuda for row in tables.toolkits() if str(sm) in row.removed), (9, 0) * (sm < 30))
    # A toolkit that is too old is the likelier fault for a GPU that the current ones still support.
    values = {"first_toolkit": dotted(since), "dropped_in": dotted(dropped) if sm < 75 else ""}
    return Details(f"{summary} sm_{sm} ({generation(sm)})", notes, values)


def _old_driver(lines: str, log: str) -> Details:
    packed = first(lines, r"found version (\d{4,5})\b")  # 11040 is 11.4.
    cuda = dotted((int(packed) // 1000, int(packed) % 1000 // 10)) if packed else ""
    cuda = cuda or first(log, r"Driver Version: [\d.]+ +CUDA Version: (\d\d\.\d)")
    if cuda:
        summary = f"The driver supports CUDA up to {cuda}, and the build needs a newer one"
        return Details(summary, values={"driver_cuda": cuda})
    release = first(lines, r"Driver Release (\d+(?:\.\d+)*)")
    return Details(release and f"The image needs driver {release} or later")


def _new_ptx(lines: str, log: str) -> Details:
    ptx = parse_version(first(lines, r"Unsupported \.version ([\d.]*\d)"))
    cuda = next((row.cuda for row in tables.toolkits() if ptx and row.max_ptx_isa >= ptx), ())
    return Details(values={"cuda_for_ptx": dotted(cuda)})


def _image_requirement(lines: str, log: str) -> Details:
    cuda = parse_version(first(lines, r"cuda>=([\d.]+)"))
    if not cuda:
        return Details()
    branch, floor = native_branch(cuda), minimum_driver(cuda)
    note = f"That is driver {branch} or later. With NVIDIA_DISABLE_REQUIRE, {floor} may work."
    values = {"cuda": dotted(cuda), "branch": str(branch or "")}
    return Details(
        f"The image needs a driver for CUDA {dotted(cuda)}", (note,) if branch and floor else (), values
    )


def _absent_device(lines: str, log: str) -> Details:
    if "CUDA_VISIBLE_DEVICES is set" in lines:
        return Details()
    note = (
        "Either it expects more GPUs than the job has, as cuda:1 or a second rank does on a machine with one, "
        "or CUDA_VISIBLE_DEVICES hides some."
    )
    return Details("The program asked for a GPU that it does not have", (note,))


def _cudnn_versions(lines: str, log: str) -> Details:
    text = re.sub(r"\((\d+), (\d+), (\d+)\)", r"\1.\2.\3", lines)
    number = r":? (\d[\d.]*\d)"
    built = first(text, "(?:against|compiled with)(?: cuDNN| version)?" + number)
    loaded = first(text, "(?:runtime version|CuDNN library|loaded cuDNN|Found cuDNN version)" + number)
    if not (built and loaded):
        return Details()
    major, *_ = release = parse_version(built)
    values = {"built": dotted(release[:2]), "next_major": str(major + 1)} if major < 100 else {}
    return Details(f"cuDNN {loaded} is loaded, and the build is for {built}", values=values)


def _toolkit_versions(lines: str, log: str) -> Details:
    version = first(lines, r"detected CUDA version \(([\d.]+)\)")
    # torch names the first GCC that is too new, and nvcc the last that is not.
    too_new = first(
        lines, r"maximum required version by CUDA.*<=? ?(\d\d?)", r"version by CUDA [\d.]+ \((\d\d?)"
    )
    gcc = str(int(too_new) - 1) if too_new else first(lines, r"gcc versions later than (\d+)")
    return Details(
        version and f"nvcc is from CUDA {version}, and torch was built with another", values={"gcc": gcc}
    )


def _missing_tool(lines: str, log: str) -> Details:
    """The details if what is missing is no part of CUDA."""
    if "Python.h" in lines:
        return Details("Python's headers cannot be found")
    if re.search(r"(?i)\b(?:c|c\+\+|host) compiler|cc1plus|\bcl\b|MSVC|Visual [CS]", lines):
        return Details("The host's C or C++ compiler cannot be found")
    header = first(lines, r"(?:fatal error|include file):? \W?([\w+/-]+\.(?:h|hpp|cuh))\b")
    library = first(lines, r"cannot find -l([\w+-]+)", r"Could NOT find (\w+)", r"(\w+) headers not found")
    if re.search(_OF_CUDA, header or library or lines):
        return Details()
    package = package_of_header(header) or (library and package_of_bare_name(library))
    needed = header or library
    summary = f"{needed or 'A tool'}, which the build needs, cannot be found"
    return Details(summary, values={"header": header, "needed": needed, "debian": package})


def _crash(lines: str, log: str) -> Details:
    """The package in the innermost frame of faulthandler or of a debugger, or in a last line that imports one."""
    module = first(
        log,
        r"Current thread .*\n(?:.*File .*\n){0,12}?.*File \S*-packages[/\\]+(\w+)",
        r"(?m)^\W*(?:frame )?#? ?\d+\W.* (?:from|in|at) \S*-packages/(\w+)",
    )
    imported = first(log, r"\b(?:import|from) (\w+).*\n(?:.*\n)?.*(?:Segmentation|Aborted|core dumped)")
    module = module or imported
    if not is_known_module(module):
        return Details()
    name = distribution_of_module(module)
    return Details(f"Native code crashed in {name}", values={"crashed": name})


def _gpu_memory(lines: str, log: str) -> Details:
    size = first(lines, r"(?i)(?:to allocate|allocating) (\d[\d.,]* ?(?:[KMG]i?B|bytes))")
    count = first(lines, r"buffer of size (\d{7,15})\b", r"\((\d{7,15}) bytes\)")
    size = size or (count and f"{int(count) >> 20} MiB")
    return Details(size and f"The GPU ran out of memory, allocating {size}", values=_where_memory_went(lines))


def _where_memory_went(message: str) -> Values:
    """What torch's message shows: that other processes hold the memory, or that torch's is in fragments."""
    total = _bytes(message, f"capac\\w+ of {_SIZE}", f"{_SIZE} total capacity")
    free = _bytes(message, f"{_SIZE} (?:is )?free")
    used = _bytes(message, f"{_SIZE} (?:is allocated by PyTorch|already allocated)")
    unused = _bytes(message, f"{_SIZE} is reserved by PyTorch but")
    unused = unused or max(_bytes(message, f"{_SIZE} reserved in total") - used, 0)
    others = total - free - used - unused
    wanted = _bytes(message, f"to allocate {_SIZE}")
    return {
        "held_by_others": memory(others) if used and others > max(total // 3, 2 << 30) else "",
        "unused": memory(unused) if unused > max(wanted, total // 10) else "",
    }


def _bytes(text: str, *patterns: str) -> int:
    number, unit = (first(text, *patterns) or "0 bytes").split()
    return int(float(dotted(parse_version(number)[:2])) * (1 << _UNITS[unit]))


READERS: Readers = {
    "arch.no-kernel-image": partial(_architecture, "The build has no code for"),
    "arch.unsupported-by-toolkit": partial(_architecture, "The CUDA compiler does not support"),
    "container.requirement": _image_requirement,
    "cudnn.version-mismatch": _cudnn_versions,
    "driver.hidden-devices": _absent_device,
    "driver.ptx-too-new": _new_ptx,
    "driver.too-old": _old_driver,
    "gpu.out-of-memory": _gpu_memory,
    "host.native-crash": _crash,
    "toolkit.not-found": _missing_tool,
    "toolkit.version-mismatch": _toolkit_versions,
}
