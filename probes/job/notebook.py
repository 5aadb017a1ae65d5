"""The Python in a Jupyter notebook."""

from __future__ import annotations

import json
import re
from typing import Iterator

_OTHER_LANGUAGE = re.compile(r"\s*%%(?!time|capture|prun)")
_MAGIC = re.compile(
    r"^([ \t]*)(?:(?:[\w, ]+=\s*)?[%!][%\w./](?:.*\\\n)*.*|! .*|\?.*|[\w.]+\?\??)$", re.MULTILINE
)
INSTALLS = re.compile(r"^\s*[%!].*\b(?:pip3?|conda|mamba) install", re.MULTILINE)


def code_cells(content: bytes) -> Iterator[tuple[int, str]]:
    """The number and the source of each cell. Raises ValueError if this is no notebook."""
    try:
        for number, cell in enumerate(json.loads(content)["cells"], 1):
            source = "".join(cell["source"])
            if cell["cell_type"] == "code" and not _OTHER_LANGUAGE.match(source):
                yield number, source
    except (KeyError, TypeError):
        raise ValueError("it is not a Jupyter notebook") from None


def without_magics(source: str) -> str:
    return _MAGIC.sub(r"\1pass", source)
