"""NVIDIA's shared libraries: which CUDA a soname belongs to, and which package holds it."""

from __future__ import annotations

import re

from envdoctor.catalog import tables
from envdoctor.probes.inventory.names import fits_any

TORCH_INDEXES = "https://download.pytorch.org/whl/"  # The name of the build follows, such as cu126 or cpu.
_FIRST_CUDA_SPLIT_ON_CONDA = 12


def cuda_majors_of(soname: str) -> tuple[int, ...]:
    """Every CUDA major that has a library of this name: (11, 12) for libcudnn.so.8."""
    return tuple(row.cuda_major for row in _rows(soname))


def cuda_major_of(soname: str) -> int | None:
    """The CUDA major that a soname belongs to, or None if several share it, as with libcudnn.so.9."""
    # CUDA 10 has no wheels, so a name that only 10 and 11 share, libcufft.so.10, nearly always means 11.
    majors = cuda_majors_of(soname)
    return majors[-1] if len(majors) == 1 or majors == (10, 11) else None


def wheel_for_library(soname: str, cuda_major: int | None = None) -> str | None:
    """The pip requirement that provides a library. `cuda_major` decides where the soname doesn't."""
    row = _provider(soname, cuda_major)
    return (row.wheel or None) if row else None


def conda_for_library(soname: str, cuda_major: int | None = None) -> tuple[str, ...]:
    """The conda-forge specs that provide a library, such as ("libcublas", "cuda-version=12"), or none."""
    row = _provider(soname, cuda_major)
    if row is None or not row.conda:
        return ()
    toolkit = "cuda-version" if row.cuda_major >= _FIRST_CUDA_SPLIT_ON_CONDA else "cudatoolkit"
    return tuple(dict.fromkeys([row.conda, f"{toolkit}={row.cuda_major}"]))


def system_library(soname: str) -> tables.SystemLibraryRow | None:
    rows = tables.system_libraries()
    return next((row for row in rows if fits_any(soname, row.sonames)), None)


def with_major_only(soname: str) -> str:
    return re.sub(r"(\.so\.[0-9]+)[.0-9]*$", r"\1", soname)


def _provider(soname: str, cuda_major: int | None) -> tables.LibraryRow | None:
    major = cuda_major_of(soname) or cuda_major
    return next((row for row in _rows(soname) if row.cuda_major == major), None)


def _rows(soname: str) -> list[tables.LibraryRow]:
    name = with_major_only(soname)
    rows = [row for row in tables.libraries() if fits_any(name, row.sonames)]
    # Up to CUDA 10.0, a soname had the toolkit's own version. Later toolkits use libcufft.so.10 for another file.
    is_of_10 = soname.endswith(".so.10.0")
    return [row for row in rows if row.cuda_major == 10 or not is_of_10]


def wheel_folder(requirement: str) -> str:
    """Where in site-packages one of NVIDIA's wheels, or TensorRT's, puts its libraries."""
    name = requirement.partition("=")[0]
    if name.startswith("tensorrt"):
        return "tensorrt" if requirement.startswith("tensorrt==8.5") else "tensorrt_libs"
    if name.startswith("cutensor"):
        return "cutensor/lib"
    own = re.fullmatch(r"nvidia-(.*)-cu\d+", name)  # From CUDA 13, the toolkit's wheels share one folder.
    return f"nvidia/{own[1].replace('-', '_') if own else 'cu13'}/lib"


def major_of(soname: str) -> str:
    return soname.partition(".so.")[2].partition(".")[0]
