"""Which releases of popular packages have a wheel for which Python."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple, Sequence

from envdoctor.catalog import tables
from envdoctor.versions import Version, parse_version


class Wheels(NamedTuple):
    systems: list[str]
    releases: dict[Version, list[str]]  # For each Python: the first and the last release with a wheel.

    def pythons_of(self, release: Version) -> list[Version]:
        """The Pythons that have a wheel of this release or series."""
        return [
            python
            for python, (oldest, newest) in self.releases.items()
            if parse_version(oldest)[: len(release)] <= release <= parse_version(newest)
        ]

    def pythons_for(self, specifier: str) -> list[Version]:
        from envdoctor.requirement import overlap

        spans = self.releases.items()
        return [python for python, (oldest, newest) in spans if overlap(specifier, f">={oldest},<={newest}")]


def usual_python(pythons: Sequence[Version]) -> Version:
    """The newest Python is the likeliest to lack some other package's wheel."""
    return max([each for each in pythons if each <= (3, 12)] or pythons[:1])


@lru_cache(maxsize=None)
def listed() -> dict[str, dict[str, str]]:
    return {row["distribution"]: row for row in tables.read_table("pythons")}


def wheels_of(distribution: str) -> Wheels | None:
    row = listed().get(distribution)
    if not row:
        return None
    spans = {parse_version(name): cell.split("-") for name, cell in row.items() if name[0].isdigit() and cell}
    return Wheels(row["systems"].split(), spans)
