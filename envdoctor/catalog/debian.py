"""Which package of Debian has a library or a header. scripts/list_debian_files.py writes the list."""

from __future__ import annotations

import os
import re

from envdoctor.catalog import tables
from envdoctor.catalog.libraries import system_library, with_major_only
from envdoctor.catalog.listings import lines_of

FILES = os.path.join(tables.DATA, "debian_files.txt.gz")


def package_of_library(soname: str) -> str:
    row = system_library(soname)
    return row.debian if row else _package(re.escape(with_major_only(soname)))


def package_of_bare_name(name: str) -> str:
    """For a library that is named as in `-lzbar`. The package for developers brings the one that has it."""
    return _package(rf"(?i:lib{re.escape(name)})(?:-[\w.]+)?\.so") or package_of_header(f"{name.lower()}/")


def package_of_header(path: str) -> str:
    return _package(re.escape(path)) or _package(re.escape(path[: path.find("/") + 1]))


def _package(name: str) -> str:
    return next((cells[1] for cells in lines_of(FILES, f"{name} ")), "") if name else ""
