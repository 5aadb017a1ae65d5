"""The Python in a Jupyter notebook."""

from __future__ import annotations

import ast
import json
import re
import textwrap
from typing import Iterator

_OTHER_LANGUAGE = re.compile(r"\s*%%(?!time|capture|prun)")
_MAGIC = re.compile(
    r"^([ \t]*)(?:(?:[\w, ]+=\s*)?[%!][%\w./](?:.*\\\n)*.*|! .*|\?.*|[\w.]+\?\??"
    r"|(?:pip|conda|cd|ls|mkdir|cat|env|run|rm|cp|mv) +[^=( ].*)$",  # IPython takes these without a %.
    re.MULTILINE,
)
_INSTALL = re.compile(r"^\s*(?:[%!].*\b)?(?:pip3?|conda|mamba) install(.*)", re.MULTILINE)
_CHANGE_FOLDER = re.compile(r"""^\s*%?cd +["']?([^"'\n]+)""", re.MULTILINE)
_WRITE_FILE = re.compile(r"\s*%%(?:write)?file +(?:-a +)?(\w+)")


class Cell:
    def __init__(self, number: int, source: str) -> None:
        self.number, self._source = number, source
        words = " ".join(_INSTALL.findall(source)).split()
        self.installs = [
            re.split(r"[<=>~\[]", word.strip("'\""))[0] for word in words if not word.startswith("-")
        ]
        self.folders: list[str] = _CHANGE_FOLDER.findall(source)
        self.writes: list[str] = _WRITE_FILE.findall(source)

    @property
    def python(self) -> str:
        if _OTHER_LANGUAGE.match(self._source):
            return ""
        source = textwrap.dedent(self._source)
        try:
            ast.parse(source)
        except (SyntaxError, ValueError):
            return _MAGIC.sub(r"\1pass", source)
        return source


def code_cells(content: bytes) -> Iterator[Cell]:
    """Raises ValueError if this is no notebook."""
    try:
        for number, cell in enumerate(json.loads(content)["cells"], 1):
            if cell["cell_type"] == "code":
                yield Cell(number, "".join(cell["source"]))
    except (KeyError, TypeError):
        raise ValueError("it is not a Jupyter notebook") from None
