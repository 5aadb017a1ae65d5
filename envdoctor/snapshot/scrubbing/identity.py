"""The names of this user and this machine, and how to find them in a text."""

from __future__ import annotations

import os
import platform
import re
import sys
from contextlib import suppress
from typing import Callable, Iterator, NamedTuple

from envdoctor.snapshot.scrubbing.rewrite import Rewrite
from envdoctor.snapshot.scrubbing.vocabulary import Vocabulary

END_OF_NAME = r"(?![\w-]|\.\w)"
FIELD_SIGN = r"""["']?[ \t]{0,20}[=:][ \t]{0,20}["']?"""
_USER_VARIABLES = ("USER", "LOGNAME", "USERNAME", "SUDO_USER", "SLURM_JOB_USER", "JUPYTERHUB_USER")
_HOST_VARIABLES = ("HOSTNAME", "SLURMD_NODENAME", "SLURM_SUBMIT_HOST", "MASTER_ADDR", "NODE_NAME")
# One slash between two words, as in min/max, makes no path.
_PATH = r"(?P<it>(?:(?<!\w)/|/(?=[\w-]{1,200}[/.]\w))[^\s:'\"]+)"


class Identity(NamedTuple):
    homes: list[str]
    users: list[str]
    hosts: list[str]


def own_identity() -> Identity:
    homes = [os.path.expanduser("~")]
    users = [os.environ.get(name, "") for name in _USER_VARIABLES]
    if sys.platform != "win32":
        import pwd

        with suppress(KeyError):  # A container may run as a number that has no name.
            account = pwd.getpwuid(os.getuid())
            homes.append(account.pw_dir)
            users.append(account.pw_name)
    homes = [home for home in homes if os.path.isabs(home)]
    hosts = [platform.node(), *(os.environ.get(name, "") for name in _HOST_VARIABLES)]
    return Identity([*homes, *map(os.path.realpath, homes)], users, hosts)


def own_name(
    name: str, replace: Callable[[re.Match[str]], str], before: str, after: str, vocabulary: Vocabulary
) -> Iterator[Rewrite]:
    """Rules that replace the name of this user or this machine.

    A name that is also a common word is replaced only in paths, or next to the patterns `before` and `after`.
    """
    clue, escaped = (name.lower(),), re.escape(name)
    marked = rf"(?:(?P<before>{before})|(?<![\w./-]))(?P<it>{escaped})(?(before){END_OF_NAME}|(?={after}))"
    yield Rewrite(clue, marked, replace)
    if vocabulary.is_in_paths(name):
        return
    word = rf"(?:(?<![A-Za-z0-9])|(?<=\\[nt])|(?<=%2F))(?P<it>{escaped})(?![A-Za-z0-9])"

    def from_path(path: re.Match[str]) -> str:
        own, marker, installed = path["it"].partition("-packages/")
        return re.sub(word, replace, own) + marker + installed

    may_be_a_word = vocabulary.has(name) or (len(name) <= 4 and name.isalpha())
    yield Rewrite(clue, _PATH, from_path) if may_be_a_word else Rewrite(clue, f"(?i){word}", replace)
