"""The names of distributions and modules."""

from __future__ import annotations

import re


def normalized(name: str) -> str:
    return re.sub("[-_.]+", "-", name).lower()


def with_parents(module: str) -> list[str]:
    """In the order in which Python imports them: a, a.b and a.b.c for a.b.c."""
    return [module.rsplit(".", cut)[0] for cut in range(module.count("."), -1, -1)]
