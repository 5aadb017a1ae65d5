"""The releases in which the names of popular packages came and went.

scripts/list_api_history.py writes a file for each distribution. A line has a name, its owner, the first release that
has it, the first that has lost it, and the module that it has moved to. "-" stands for no release. A name at a
package's top that every release has gets a line too. USERS has the packages that import a name that came or went.
TORCH_SYMBOLS, which scripts/list_torch_symbols.py writes, has torch's C++ symbols, each with the same two releases.
"""

from __future__ import annotations

import os
import re
from functools import lru_cache
from typing import Iterable, Iterator, NamedTuple

from envdoctor.catalog import tables
from envdoctor.catalog.listings import lines_of

FOLDER = os.path.join(tables.DATA, "api")
USERS = os.path.join(tables.DATA, "api_users.txt.gz")
TORCH_SYMBOLS = os.path.join(tables.DATA, "torch_symbols.txt.gz")
_ENDING = ".txt.gz"


class ApiChange(NamedTuple):
    distribution: str
    name: str
    owner: str  # A module, a class, or a function such as `Trainer.train()`.
    added: str = ""
    removed: str = ""
    home: str = ""

    @property
    def is_lasting(self) -> bool:
        return not (self.added or self.removed)

    @property
    def requirement(self) -> str:
        """The releases that have the name."""
        bounds = (self.added and f">={self.added}", self.removed and f"<{self.removed}")
        return self.distribution + ",".join(filter(None, bounds))

    @property
    def events(self) -> str:
        came = self.added and f"came with {self.distribution} {self.added}"
        went = self.removed and f"was removed in {self.distribution} {self.removed}"
        return " and ".join(filter(None, [came, went]))


class ApiUse(NamedTuple):
    name: str
    owner: str
    user: str  # A distribution that can't be imported without the name.
    since: str
    until: str  # Its first release that does without.


@lru_cache(maxsize=None)
def surveyed() -> tuple[str, ...]:
    return tuple(sorted(name[: -len(_ENDING)] for name in os.listdir(FOLDER)))


def changes_of(name: str, distributions: Iterable[str] | None = None) -> list[ApiChange]:
    """First those that no source file shows, which the table has. By default, all distributions are searched."""
    wanted = surveyed() if distributions is None else tuple(distributions)
    listed = [
        ApiChange(*row)
        for row in tables.api_changes()
        if row.name == name and (distributions is None or row.distribution in wanted)
    ]
    return [*listed, *_search(f"{re.escape(name)} ", wanted)]


def uses_of(change: ApiChange) -> list[ApiUse]:
    return [ApiUse(*cells) for cells in lines_of(USERS, re.escape(f"{change.name} {change.owner} "))]


def change_of_symbol(symbol: str) -> ApiChange | None:
    """For one of torch's C++ symbols, unless every release has it."""
    spans = lines_of(TORCH_SYMBOLS, f"{re.escape(symbol)} ")
    return next((ApiChange("torch", name, "", *span) for name, *span in spans), None)


def _search(start: str, distributions: Iterable[str]) -> Iterator[ApiChange]:
    for distribution in (each for each in dict.fromkeys(distributions) if each in surveyed()):
        for cells in lines_of(os.path.join(FOLDER, distribution + _ENDING), start):
            yield ApiChange(distribution, *cells)
