"""Regenerates pythons.csv: the first and last release of each package that has a wheel for each Python.

    python scripts/list_pythons.py INDEX_URL [DISTRIBUTION]...

It reads only the index's lists of files. The distributions are added to those of the table.
"""

from __future__ import annotations

import csv
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version
from wheels import Wheel, wheels_of

from envdoctor.catalog.tables import DATA, read_table

MINORS = range(6, 15)
_LONGEST_STEP = 4  # From one release that fits to the next.
_SYSTEMS = {"Linux": "linux", "Windows": "win", "macOS": "macosx"}


def is_for(wheel: Wheel, minor: int) -> bool:
    """Whether it installs on that Python 3, on x86-64 Linux or Windows."""
    with suppress(InvalidSpecifier):
        if not any(f"3.{minor}.{patch}" in SpecifierSet(wheel.requires_python) for patch in (0, 20)):
            return False
    return any(
        tag.interpreter in ("py3", f"py3{minor}", f"cp3{minor}")
        or (tag.abi == "abi3" and int(tag.interpreter[3:]) <= minor)
        for tag in wheel.tags
        if tag.platform.endswith(("any", "win_amd64"))
        or ("linux" in tag.platform and "x86_64" in tag.platform)
    )


def row_of(index: str, distribution: str) -> list[str]:
    wheels = wheels_of(index, distribution)
    # A few early releases were pure Python, which would seem to fit every Python.
    compiled = [wheel.version for wheel in wheels if any(tag.platform != "any" for tag in wheel.tags)]
    wheels = [wheel for wheel in wheels if not compiled or wheel.version >= compiled[0]]
    platforms = " ".join(tag.platform for wheel in wheels for tag in wheel.tags)
    systems = [name for name, sign in _SYSTEMS.items() if sign in platforms or "any" in platforms.split()]
    releases = [{wheel.version for wheel in wheels if is_for(wheel, minor)} for minor in MINORS]
    every = sorted(set().union(*releases))
    return [distribution, " ".join(systems), *(span_of(each, every) for each in releases), "INDEX"]


def span_of(fitting: set[Version], every: list[Version]) -> str:
    """It leaves out early releases that stand apart, as when an old series gains wheels that later ones lack."""
    places = [at for at, version in enumerate(every) if version in fitting]
    pairs = zip(places[: len(places) // 2], places[1:])
    start = max((at for before, at in pairs if at - before > _LONGEST_STEP), default=min(places, default=0))
    return f"{every[start].base_version}-{every[places[-1]].base_version}" if places else ""


def main(index: str, *more: str) -> None:
    names = sorted({*more, *(row["distribution"] for row in read_table("pythons"))})
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(partial(row_of, index), names))
    with open(Path(DATA, "pythons.csv"), "w", encoding="utf-8", newline="") as file:
        heading = ["distribution", "systems", *(f"3.{minor}" for minor in MINORS), "source"]
        csv.writer(file, lineterminator="\n").writerows([heading, *rows])


if __name__ == "__main__":
    main(*sys.argv[1:])
