"""Findings as text."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Iterable, Iterator

from rich.console import Console
from rich.text import Text

from envdoctor.findings import Finding, Fix
from envdoctor.phrases import listed
from envdoctor.render.terminal import styled, wrap

SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "info": "bold blue"}
_LIST = re.compile(r"(?<!\S)(?:[^\s,]+, ){2,}[^\s,]+ and [^\s,]*[^\s,.:]")
_MOST_ITEMS, _MOST_ITEMS_IN_HEADLINE, _MOST_LINES = 10, 4, 16
_MARGIN = len("warning  ")


def print_findings(console: Console, findings: Iterable[Finding], verbose: bool = False) -> None:
    offered: set[Fix] = set()
    for finding in findings:
        console.print(
            Text("\n").join([Text(), *_lines(console, finding if verbose else _shortened(finding), offered)])
        )
        offered.update(finding.fixes)


def _shortened(finding: Finding) -> Finding:
    """Long lists are cut for the terminal. --verbose and JSON have them whole."""
    lines = [_cut_lists(line, _MOST_ITEMS) for line in finding.evidence]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 1 :] = [f"{len(lines) - _MOST_LINES + 1} more lines: see --verbose."]
    return replace(
        finding, summary=_cut_lists(finding.summary, _MOST_ITEMS_IN_HEADLINE), evidence=tuple(lines)
    )


def _cut_lists(text: str, most: int) -> str:
    return _LIST.sub(lambda found: listed(re.split(", | and ", found[0]), most), text)


def _lines(console: Console, finding: Finding, offered: set[Fix]) -> Iterator[Text]:
    headline = _labelled(
        console, finding.severity, SEVERITY_STYLES[finding.severity], finding.summary, "bold"
    )
    headline[-1].append_text(styled(f"  [{finding.id}]", "dim"))
    yield from headline
    for line in finding.evidence:
        yield from _labelled(console, "", "", line)
    for position, fix in enumerate(finding.fixes):
        yield from _labelled(console, "or" if position else "fix", "bold green", fix.description)
        if fix.command and fix in offered:
            yield Text(" " * (_MARGIN + 2) + "(the same command as above)", "dim")
        elif fix.command:
            yield Text(" " * (_MARGIN + 2)) + styled(fix.command, "cyan")


def _labelled(console: Console, label: str, label_style: str, text: str, style: str = "") -> list[Text]:
    return [
        Text.assemble((("" if position else label).rjust(_MARGIN - 2), label_style), "  ", (line, style))
        for position, line in enumerate(wrap(console, text, _MARGIN))
    ]
