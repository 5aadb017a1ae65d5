"""Whether a library's GPU code runs on a GPU."""

from __future__ import annotations

from typing import Literal, Mapping, Sequence

from envdoctor.catalog.architectures import coverage, toolkit
from envdoctor.probes.records import GpuCode
from envdoctor.versions import Version, parse_version

# In the last two cases the library has suitable PTX, but the driver is too old for it or may not compile it.
Support = Literal["native", "jit", "none", "ptx-too-new", "jit-off"]


def main_code(code: Sequence[GpuCode]) -> list[GpuCode]:
    """The fatbins whose cubins cover the most GPU generations. The others are extras for one architecture."""
    widest = max(map(_generations, code), default=0)
    main = [each for each in code if _generations(each) == widest]
    # nvcc's link step adds one fatbin without kernels, which has the others' cubin targets and no PTX.
    stubs = [_cubins(each) for each in main if each["ptx_isa"]]
    return [{**each, "fatbins": each["fatbins"] - (each["targets"] in stubs)} for each in main]


def _cubins(code: GpuCode) -> list[str]:
    return [target for target in code["targets"] if target.startswith("sm_")]


def _generations(code: GpuCode) -> int:
    return len({sm // 10 for target in _cubins(code) for sm in parse_version(target[len("sm_") :])})


def targets_of(code: Sequence[GpuCode]) -> list[str]:
    """The targets that most of the main fatbins have. A target of only a few kernels is left out."""
    main = main_code(code)
    targets = dict.fromkeys(target for each in main for target in each["targets"])
    return [target for target in targets if _most(main, [target in each["targets"] for each in main])]


def support(
    code: Sequence[GpuCode], sm: int, built_with: Version, driver_cuda: Version, variables: Mapping[str, str]
) -> Support:
    main = main_code(code)
    forced = "1" in (variables.get("CUDA_FORCE_PTX_JIT"), variables.get("CUDA_FORCE_JIT"))
    verdicts = [
        coverage((t for t in each["targets"] if not (forced and t.startswith("sm_"))), sm, built_with)
        for each in main
    ]
    if _most(main, [verdict == "native" for verdict in verdicts]):
        return "native"
    if not _most(main, [verdict != "none" for verdict in verdicts]):
        return "none"
    if variables.get("CUDA_DISABLE_PTX_JIT") == "1":
        return "jit-off"
    row = toolkit(driver_cuda)
    newest = row.max_ptx_isa if row else None
    readable = [not newest or parse_version(each["ptx_isa"] or "") <= newest for each in main]
    return "jit" if _most(main, readable) else "ptx-too-new"


def _most(code: Sequence[GpuCode], chosen: Sequence[bool]) -> bool:
    """Whether the chosen groups hold more than half of the fatbins."""
    total = sum(each["fatbins"] for each in code)
    return 2 * sum(each["fatbins"] for each, is_chosen in zip(code, chosen) if is_chosen) > total
