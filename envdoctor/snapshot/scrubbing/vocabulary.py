"""Ordinary words that are not scrubbed, even if someone uses one as a name or a password."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path
from typing import Iterable

from envdoctor import catalog
from envdoctor.catalog.faults import FAULTS
from envdoctor.catalog.packages import BACKENDS
from envdoctor.catalog.signatures import SIGNATURES
from envdoctor.snapshot.schema import Snapshot
from envdoctor.snapshot.validation import fixed_words

_TABLES = Path(catalog.__file__).with_name("data")
_COMMON = """
    admin already alpine amd64 anaconda anaconda3 app arm64 aarch64 bin build builder cache centos client cluster
    compat compute conda container data debian default deploy dev dist docker envs etc example fedora generic gnu
    guest home host include jetson lib lib64 linux loaded local localhost login machine main mamba master
    micromamba miniconda miniconda3 mnt node opt packages pip proc python python3 rocky root run runner sbin server
    service share site srv stubs survey system targets tegra test tmp train trainer ubuntu user usr var venv
    work worker workspace wsl x86_64
    apps c checkpoints ckpt code d dataset datasets disk experiments hf images input logs models modules nvme output
    outputs people project projects public results runs shared software src ssd tools weights
"""


class Vocabulary:
    def __init__(self, packages: Iterable[str] = ()) -> None:
        self._packages = frozenset(packages)

    def has(self, word: str) -> bool:
        """Whether it is common on any machine, or a word that the rules or `explain` may depend on."""
        return word in self._packages or word.lower() in _known_words()

    def is_in_paths(self, word: str) -> bool:
        """Whether folders or libraries have this name on any machine."""
        return word in self._packages or word.lower() in _path_words()


@lru_cache(maxsize=None)
def _path_words() -> frozenset[str]:
    tables = (_TABLES.joinpath(f"{name}.csv").read_text("utf-8") for name in ("libraries", "wheels"))
    in_messages = (word for word in _known_text().split() if word.startswith("/") or ".so" in word)
    return _words("\n".join([_COMMON, *BACKENDS, *tables, *in_messages]))


@lru_cache(maxsize=None)
def _known_words() -> frozenset[str]:
    return _words(_known_text())


def _words(text: str) -> frozenset[str]:
    """Both whole names, such as x86_64, and their parts."""
    return frozenset(re.findall(r"[\w.+-]+", text.lower()) + re.findall(r"[a-z0-9]+", text.lower()))


def _known_text() -> str:
    tables = (path.read_text("utf-8") for path in _TABLES.glob("*.csv"))
    messages = (phrase for signature in SIGNATURES for phrase in signature.phrases)
    return "\n".join([_COMMON, *BACKENDS, *FAULTS, *fixed_words(Snapshot), *tables, *messages])
