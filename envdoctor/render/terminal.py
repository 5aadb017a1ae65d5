"""Writes to the terminal so that text from outside stays text."""

from __future__ import annotations

import re
import sys
import textwrap
from typing import Iterable

from rich.console import Console
from rich.text import Text

from envdoctor.text import printable

_WIDEST_PROSE = 110
_SHELL_WORD = r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^ '"\\#])+"""
_SHELL_WORDS = re.compile(rf"{_SHELL_WORD}(?: {_SHELL_WORD})*")


def styled(text: str, style: str = "") -> Text:
    """The style is a span, which unlike a base style does not spread to what is added after it."""
    return Text.assemble((printable(text), style))


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with 1, which here is a verdict.


def open_console(stderr: bool = False) -> Console:
    """A console that reads no markup and breaks no line, so that commands can be pasted."""
    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def labelled(console: Console, label: Text | str, margin: int, text: str, style: str = "") -> list[Text]:
    """Prose that starts at column `margin`, with the label right-aligned before its first line.

    On a terminal it is wrapped, and a path or an id stays in one piece. In a pipe it stays on one line, for grep.
    """
    lines, room = [printable(text)], _room(console, margin)
    if console.is_terminal:
        glued = re.sub(r"(--[a-z-]+) ", "\\1\0", lines[0])  # An option stays with its value.
        lines = textwrap.wrap(glued, room, break_long_words=False, break_on_hyphens=False) or [""]
        lines = [line.replace("\0", " ") for line in lines]
    first = Text.assemble(" " * (margin - 2 - len(label)), label, "  ") if label else Text(" " * margin)
    return [
        Text.assemble(" " * margin if index else first, (line, style)) for index, line in enumerate(lines)
    ]


def command_lines(console: Console, command: str, margin: int) -> list[Text]:
    """On a terminal a long command continues after backslashes, so it can still be pasted."""
    lines, room = [printable(command)], _room(console, margin) - len(" \\")
    if console.is_terminal and len(lines[0]) > room and _SHELL_WORDS.fullmatch(lines[0]):
        words, lines = re.findall(rf"(?:&& )?(?:export |--[a-z-]+ (?!-|&&))?{_SHELL_WORD}", lines[0]), [""]
        for word in words:
            if lines[-1] and (word.startswith("&& ") or len(lines[-1]) + len(word) >= room):
                lines[-1:] = [f"{lines[-1]} \\", f"  {word}"]
            else:
                lines[-1] += f" {word}" if lines[-1] else word
    return [Text.assemble(" " * margin, (line, "cyan")) for line in lines]


def print_lines(console: Console, lines: Iterable[Text]) -> None:
    console.print(Text("\n").join(lines))


def _room(console: Console, margin: int) -> int:
    return max(min(console.width, _WIDEST_PROSE) - margin, 30)
