"""The exact fixes for logged faults, read from the text files in this folder. An entry has:

    [FAULT...]          The faults that it cures.
    message = PHRASE    In incidents/, one or more. Each shows the first fault by itself, as a signature does.
    when = PATTERN      Optional. The fault's own lines must match it.
    log = PATTERN       Optional. The log must match it.
    unless = PATTERN    Optional. The log must not match it.
    NAME = PATTERN      Optional. The whole of that value must match it, as in `platform = Jetson|WSL`.
    say = TEXT          A fix. Several are alternatives, with the likeliest first.
    run = COMMAND       Optional. The command of the fix above it.

Texts and commands have {values}: the patterns' named groups, and what envdoctor/logs/details reads from the log.
A fix with an unknown value is left out. The first entry that keeps its first fix counts.
"""

from __future__ import annotations

import re
import shlex
from contextlib import suppress
from functools import lru_cache
from typing import Callable, Iterator, NamedTuple, Sequence

from envdoctor.catalog import phrases
from envdoctor.catalog.entries import entries_of
from envdoctor.findings import Fix

Lookup = Callable[[str], Sequence[str]]  # A value is a text or a list of words, and is "" if it is unknown.

_FILES = ("packages", "loader", "gpu", "toolkit", "model")
_INCIDENTS = ("language-models", "frameworks", "media", "deployment", "machines")
_VALUE = re.compile(r"\{(\w+)\}")
# cmd.exe acts on these even inside quotes, and a command must not span lines.
_UNQUOTABLE = re.compile(r"""['"%$`\x00-\x1f]""")

_CONTROL = re.compile(r"[\x00-\x1f]")


class Cure(NamedTuple):
    faults: tuple[str, ...]
    fixes: tuple[Fix, ...]
    messages: tuple[str, ...] = ()
    when: str = ""
    log: str = ""
    unless: str = ""
    given: tuple[tuple[str, str], ...] = ()  # Names of values, each with its pattern.


@lru_cache(maxsize=None)
def incidents() -> tuple[Cure, ...]:
    """The entries that have a message."""
    return tuple(_parse(*lines) for name in _INCIDENTS for lines in entries_of(__file__, f"incidents/{name}"))


@lru_cache(maxsize=None)
def cures() -> tuple[Cure, ...]:
    return (*incidents(), *(_parse(*lines) for name in _FILES for lines in entries_of(__file__, name)))


def cures_for(fault: str, lines: str, log: str, lookup: Lookup) -> tuple[Fix, ...]:
    text = lines.encode(errors="replace").lower()
    words = {*phrases.words(text)}
    for cure in (each for each in cures() if each.messages or fault in each.faults):
        likely = (each for each in cure.messages if words.issuperset(phrases.words(each.encode())))
        if cure.messages and not any(phrases.compiled(each).search(text) for each in likely):
            continue
        own = re.search(cure.when, lines, re.MULTILINE)
        anywhere = own and re.search(cure.log, log, re.MULTILINE)
        if not own or not anywhere or (cure.unless and re.search(cure.unless, log, re.MULTILINE)):
            continue
        if not all(re.fullmatch(pattern, "".join(lookup(name))) for name, pattern in cure.given):
            continue
        groups = {**anywhere.groupdict(), **own.groupdict()}
        fixes = list(_filled(cure.fixes, groups, lookup))
        if fixes[0]:
            return tuple(filter(None, fixes))
    return ()


def _filled(fixes: Sequence[Fix], groups: dict[str, str], lookup: Lookup) -> Iterator[Fix | None]:
    def words(name: str, refused: re.Pattern[str] = _UNQUOTABLE) -> Sequence[str]:
        value = groups.get(name) or lookup(name)
        found = [value] if isinstance(value, str) else value
        if value == "" or any(map(refused.search, found)):
            raise LookupError(name)
        return found

    def plain(template: str, refused: re.Pattern[str] = _UNQUOTABLE) -> str:
        return _VALUE.sub(lambda name: " ".join(words(name[1], refused)), template)

    def quoted(word: str) -> str:
        if word.startswith("'") and _VALUE.search(word):
            return shlex.quote(plain(word.strip("'")))
        return _VALUE.sub(lambda name: shlex.join(words(name[1])), word)

    for fix in fixes:
        filled = None
        with suppress(LookupError):
            filled = Fix(
                plain(fix.description, _CONTROL),
                fix.command and " ".join(map(quoted, fix.command.split(" "))).strip(),
            )
        yield filled


def _parse(heading: str, *lines: str) -> Cure:
    fixes, messages, patterns = [], [], {}
    for key, _, value in (line.partition(" = ") for line in lines):
        if key == "say":
            fixes.append(Fix(value))
        elif key == "run":
            fixes[-1] = Fix(fixes[-1].description, value)
        elif key == "message":
            messages.append(value)
        else:
            patterns[key] = value
    when, log, unless = (patterns.pop(key, "") for key in ("when", "log", "unless"))
    faults = tuple(heading.strip("[]").split())
    return Cure(faults, tuple(fixes), tuple(messages), when, log, unless, tuple(patterns.items()))
