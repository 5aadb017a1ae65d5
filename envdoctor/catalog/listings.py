"""Searches a compressed list, which is too long to parse as a table."""

from __future__ import annotations

import gzip
import re


def lines_of(path: str, start: str) -> list[list[str]]:
    """The cells of the lines that start with the pattern. "-" stands for an empty cell."""
    with gzip.open(path) as file:
        lines = re.findall(f"\n{start}.*".encode(), file.read())
    return [[cell.strip("-") for cell in line.decode().split()] for line in lines]
