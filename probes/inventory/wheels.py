"""Installed Python distributions and their files. `importlib.metadata` would take longer than a whole check."""

from __future__ import annotations

import os
import re
from functools import cached_property
from typing import Iterable, Iterator

from ..records import Overwrite
from ..system import first_group, names_in, read_bytes, read_text

_METADATA_FOLDER = re.compile(r"([^-]+)(?:-([^-]+))?(?:-py[^-]+)?\.(?:dist|egg)-info")
_LIBRARY_LINE = re.compile(rb'"?(.*\.so(?:\.\d[\w.]*)?)"?,[^,]*,(\d*)\r?')
_LONGEST_HEADER = 1 << 16


def _normalized(name: str) -> str:
    return re.sub("[-_.]+", "-", name).lower()


class Wheel:
    def __init__(self, site: str, folder: str, name: str, version: str | None) -> None:
        self.site = site
        self._folder = os.path.join(site, folder)
        self.name = _normalized(name)
        self.version = version or first_group(r"^Version: (\S+)", self._metadata) or "unknown"

    @cached_property
    def _metadata(self) -> str:
        files = (os.path.join(self._folder, name) for name in ("METADATA", "PKG-INFO"))
        return "".join(read_text(file, _LONGEST_HEADER) for file in files).partition("\n\n")[0]

    @cached_property
    def _record(self) -> bytes:
        return b"\n" + read_bytes(os.path.join(self._folder, "RECORD")) + b"\n"

    @property
    def installer(self) -> str:
        return read_text(os.path.join(self._folder, "INSTALLER")).strip() or "unknown"

    @property
    def requirements(self) -> list[str]:
        return re.findall(r"^Requires-Dist: (.*\S)", self._metadata, re.MULTILINE)

    @cached_property
    def dependencies(self) -> list[str]:
        """The names of what it requires on every platform, and without an extra."""
        lines = (line for line in self.requirements if ";" not in line)
        return [_normalized(re.split(r"[^\w.-]", line)[0]) for line in lines]

    def installs(self, package: str) -> bool:
        return any(os.fsencode(f"\n{package}{file},") in self._record for file in ("/__init__.py", ".py"))

    @cached_property
    def libraries(self) -> dict[str, int | None]:
        """Each shared library's path, and its size when it was installed."""
        record, found = self._record, {}
        at = record.find(b".so")
        while at >= 0:
            end = record.index(b"\n", at)
            line = _LIBRARY_LINE.fullmatch(record, record.rindex(b"\n", 0, at) + 1, end)
            if line:
                path = os.path.normpath(os.path.join(self.site, os.fsdecode(line[1])))
                found[path] = int(line[2]) if line[2] else None
            at = record.find(b".so", end)
        return found


class Wheels:
    """Every distribution on a search path, in the order in which Python would meet them."""

    def __init__(self, search_path: Iterable[str]) -> None:
        sites: dict[str, str] = {}
        for site in search_path:  # lib64 is often a symlink to lib, and both are listed.
            sites.setdefault(os.path.realpath(site), os.path.abspath(site))
        self.sites = list(sites.values())
        self.all = [
            Wheel(site, match[0], match[1], match[2])
            for site in self.sites
            for match in filter(None, map(_METADATA_FOLDER.fullmatch, sorted(names_in(site))))
        ]
        self.by_name = {wheel.name: wheel for wheel in reversed(self.all)}

    @cached_property
    def libraries(self) -> dict[str, list[Wheel]]:
        owners: dict[str, list[Wheel]] = {}
        for wheel in self.all:
            for path in wheel.libraries:
                owners.setdefault(path, []).append(wheel)
        return owners

    def owner(self, library: str) -> Wheel | None:
        return _survivor(self.libraries.get(library, []), [library])

    def owners_of_deleted(self, names: set[str]) -> dict[str, str]:
        """The distribution that installed each of the named libraries, for those whose file is gone."""
        if not names:
            return {}
        listed = ((path, os.path.basename(path)) for path in self.libraries)
        gone = ((path, name) for path, name in listed if name in names and not os.path.lexists(path))
        return {name: self.libraries[path][0].name for path, name in gone}

    def installing(self, package: str, site: str | None = None) -> Wheel | None:
        """The distribution whose files a top-level package has, or should have."""
        # Searching every RECORD is slow, so we try distributions with a similar name first.
        alike = [wheel for wheel in self.all if package.partition("_")[0].lower() in wheel.name]
        for wheels in (alike, self.all) if site else (alike,):
            claimants = [wheel for wheel in wheels if site in (None, wheel.site) and wheel.installs(package)]
            if claimants:
                break
        return _survivor(claimants, [path for wheel in claimants for path in wheel.libraries])

    def overwrites(self, used: set[str]) -> Iterator[Overwrite]:
        """Distributions that install different files under the name of a library in use."""
        shared: dict[tuple[Wheel, ...], list[str]] = {}
        for path in sorted(used):
            owners = self.libraries.get(path, [])
            if len({wheel.name for wheel in owners}) > 1 and len({w.libraries[path] for w in owners}) > 1:
                shared.setdefault(tuple(owners), []).append(path)
        for wheels, paths in shared.items():
            survivor = _survivor(list(wheels), paths)
            names = sorted({wheel.name for wheel in wheels})
            yield {"paths": paths, "distributions": names, "survivor": survivor.name if survivor else None}


def _survivor(wheels: list[Wheel], paths: list[str]) -> Wheel | None:
    """Of the distributions that wrote the same files, the one whose files are there now."""
    if len(wheels) < 2:
        return next(iter(wheels), None)
    sizes = {path: os.path.getsize(path) if os.path.exists(path) else -1 for path in paths}
    return min(wheels, key=lambda w: sum(w.libraries.get(path, size) != size for path, size in sizes.items()))
