"""A report as text."""

from __future__ import annotations

from rich.console import Console
from rich.text import Text

from envdoctor.phrases import listed
from envdoctor.render.findings import print_findings
from envdoctor.render.overview import build_of, conclusion, what_was_examined
from envdoctor.render.terminal import styled, wrap
from envdoctor.report import Report

_STATUS_STYLES = {"ok": "green", "broken": "bold red", "unverified": "yellow", "absent": "dim"}


def print_report(console: Console, report: Report, verbose: bool = False) -> None:
    head = [
        Text.assemble((f"{label:>7}  ", "dim"), styled(value))
        for label, value in what_was_examined(report.case)
    ]
    console.print(Text("\n").join([*head, Text(), *_backends(console, report)]))
    if verbose:
        from envdoctor.render.libraries import print_libraries

        console.print()
        print_libraries(console, report.case)
    # A note's headline says what it has to say.
    print_findings(
        console,
        (each if verbose or each.severity != "info" else each.headline() for each in report.findings),
        verbose,
    )
    console.print(Text("\n") + styled(conclusion(report), "bold" if report.passed else "bold red"))


def _backends(console: Console, report: Report) -> list[Text]:
    present = {name: verdict for name, verdict in report.backends.items() if verdict.status != "absent"}
    width = max(map(len, present), default=0)
    lines = [
        Text.assemble(
            "  ",
            (f"{verdict.status:<12}", _STATUS_STYLES[verdict.status]),
            f"{name:<{width}}  ",
            styled(build_of(verdict), "dim"),
        )
        for name, verdict in present.items()
    ]
    absent = listed((name for name in report.backends if name not in present), len(report.backends))
    for position, line in enumerate(wrap(console, absent, 14) if absent else ()):
        lines.append(Text(f"  {'' if position else 'absent':<12}{line}", _STATUS_STYLES["absent"]))
    return lines
