"""Finds Python's exceptions in a log, with their frames and chains.

No prefix of a launcher or a logger has to be known, since frames and exceptions are searched for anywhere in a line.
"""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from envdoctor.logs.hits import WARNING_MARK, is_source
from envdoctor.logs.wrapping import Lines
from envdoctor.text import first

_LONGEST_LINE, _LONGEST_QUOTE, _LAST_LINES = 4000, 600, 8
_FRAME = re.compile(
    r'(?:File "|^(?=[^" ]+", ))([^"]+)", line \d+(?:, in (\S+))?'
    r"|(?<!\S)\[?(\S+\.pyx?|<ipython-input\S+|Cell In)(?:\]\(\S+|:\d+[,:]?|(?=\[\d+\], line))(?: in ([\w<>]+)|\[)"
    r"|^(\S+\.py|<ipython-input\S+) in ([\w<>]+)"
)
_EXCEPTION = re.compile(
    r"(?<![\w.'\"`/])(?:\w+\.)*([A-Z]\w*(?:Error|Exception|Interrupt)|Exception|SystemExit|StopIteration)(?:\(\w+\))?(?::\s*(.*)|\s*$)"
)
# A program that catches one of these often prints only its message.
_WITHOUT_A_KIND = re.compile(
    r"[Cc]annot import name '|No module named '|(?:(?:module|type object) '[\w.]+'|'\w+' object) has no attribute '"
    r"|(?<![\w.])[\w.]+\(\) got an unexpected keyword argument '"
)
_GOES_ON = rf"{WARNING_MARK}|(?i:skip|optional|ignor|fall(?:ing)? ?back|disabl|without|initialize backend)"
_STARTS_ANOTHER = re.compile(r"Traceback|File \"|\w(?:Error|Exception):")
_PROCESS = re.compile(r"\[(?:rank|default)\d+\]|\(\S+ pid=\d+|^ *\d+: ")
_CHAINED = ("During handling of the above", "was the direct cause")
_CLEANING_UP = ("Exception ignored", "Error in atexit")
_INSTALLED = re.compile(r"(?:site|dist)-packages[/\\]+(?:[^/\\]+\.egg[/\\]+)?(google[/\\]+protobuf|\w+)")
_OF_PYTHON = re.compile(
    r"(?i)^<frozen|(?:lib(?:64)?/python[\d.]+/|(?:python|conda|forge|envs).*\\lib\\+)(?:\w+[/\\]+){0,2}\w+\.py$"
)


class Frame(NamedTuple):
    path: str
    function: str
    source: str = ""

    @property
    def package(self) -> str:
        return package_at(self.path)

    @property
    def is_in_a_cell(self) -> bool:
        """Whether it is typed at a prompt or in a notebook, where no file of the program is near."""
        return self.path.startswith(("<", "Cell In")) or "ipykernel_" in self.path


class Failure(NamedTuple):
    kind: str  # It is empty if the log ends before the exception.
    message: str
    line_number: int
    line: str
    first_line: int  # That of its traceback.
    frames: tuple[Frame, ...]  # Outermost first, and without those of the standard library.
    process: str
    earlier: Failure | None  # The exception that led to it.
    is_ignored: bool  # Python prints these while it cleans up, and goes on.

    @property
    def chain(self) -> list[Failure]:
        """The first exception comes first."""
        chain = [self]
        while chain[0].earlier:
            chain.insert(0, chain[0].earlier)
        return chain


def package_at(path: str) -> str:
    """The installed module that a file belongs to. It is empty for the program's own files."""
    found = _INSTALLED.findall(path)
    return re.sub(r"[/\\]+", ".", found[-1]) if found else ""


def quoted_line(line: str) -> str:
    return " ".join(line.split())[:_LONGEST_QUOTE]


class _Process:
    """The traceback that one rank or worker is printing."""

    def __init__(self) -> None:
        self.frames: list[Frame] = []
        self.start, self.above = 0, ""
        self.last: Failure | None = None
        self.is_chained = self.is_ignored = False

    def end(self, kind: str, message: str, number: int, line: str, name: str) -> Failure:
        frames = tuple(each for each in self.frames if each.package or not _OF_PYTHON.search(each.path))
        earlier, quoted = self.last if self.is_chained else None, quoted_line(line)
        self.last = Failure(
            kind, message, number, quoted, self.start or number, frames, name, earlier, self.is_ignored
        )
        self.frames, self.start, self.is_chained, self.is_ignored = [], 0, False, False
        return self.last


def failures_in(lines: Lines) -> Iterator[Failure]:
    processes: dict[str, _Process] = {}
    for (number, whole), (_, below) in zip(lines, [*lines[1:], (0, "")]):
        line = whole[:_LONGEST_LINE].replace("\\'", "'")
        mark = _PROCESS.search(line[:100])
        name = mark[0] if mark else ""
        process = processes.get(name) or processes.setdefault(name, _Process())
        above, process.above = process.above, line
        process.is_chained |= any(each in line for each in _CHAINED)
        process.is_ignored |= any(each in line for each in _CLEANING_UP)
        if "Traceback (most recent" in line:
            process.frames, process.start = [], number
        frames = list(_FRAME.finditer(line)) if ", line " in line or " in " in line or "Cell" in line else []
        if frames:
            process.start = process.start or number
            process.frames += (Frame(*[*filter(None, each.groups()), ""][:2]) for each in frames)
        elif process.frames and is_source(line, above):
            if ", line " in above or re.match(r"\W*(?:->|❱)", line):
                process.frames[-1] = process.frames[-1]._replace(source=line)
            continue
        is_worth_a_search = any(each in line for each in ("Error", "Exception", "Interrupt", "StopIteration"))
        found = is_worth_a_search and _EXCEPTION.search(line, frames[-1].end() if frames else 0)
        if not found or (
            not process.frames and (is_source(line, above) or re.search(WARNING_MARK, line[: found.start()]))
        ):
            continue
        message = found[2] or ""
        if (
            found[1] == "AssertionError" and not message and process.frames
        ):  # Then only its source tells what failed.
            line += f": {process.frames[-1].source.partition('assert ')[2]}".rstrip(": ")
        if (
            not process.frames
            and re.match(r"cannot import name \S+$", message.strip())
            and " import " in above
        ):
            line += f" ({first(above, r'(from .*)')})"  # Before 3.7, Python does not name the module.
        goes_on = message.endswith(":") or re.match(r"\s*'\w+'", below)
        rest = f" {below[:_LONGEST_LINE].strip()}" if goes_on and not _STARTS_ANOTHER.search(below) else ""
        yield process.end(found[1], message + rest, number, line + rest, name)
    for name, process in processes.items():
        is_cut_short = process.frames and process.above == lines[-1][1]
        if is_cut_short and not any(each.last for each in processes.values()):
            # ComfyUI and Ultralytics print the message above its frames.
            caught = _caught([each for each in lines if each[0] < process.start], above_frames=True)
            yield process.end(*caught or ("", "", *lines[-1]), name)


def caught_failure(lines: Lines) -> Failure | None:
    """A missing name in the log's last lines, if it is printed without its exception."""
    found = _caught(lines)
    return _Process().end(*found, "") if found else None


def _caught(lines: Lines, above_frames: bool = False) -> tuple[str, str, int, str] | None:
    """A program did not go on after a message, whatever that says, if a traceback follows at once."""
    last = lines[-_LAST_LINES:]
    for (_, above), (number, whole) in reversed(list(zip([(0, ""), *last], last))):
        line = whole[:_LONGEST_LINE].replace("\\'", "'")
        found = _WITHOUT_A_KIND.search(line)
        goes_on = re.search(_GOES_ON, line) or re.match(r"(?i)warning.* to import", above)
        is_fatal = not goes_on or (above_frames and number >= lines[-1][0] - 1)
        if found and is_fatal and not is_source(line, ""):
            kind = "ModuleNotFoundError" if found[0].startswith("No") else "ImportError"
            return kind, line[found.start() :], number, line
    return None
