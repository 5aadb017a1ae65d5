"""Writes docs/faults.md from the fault catalog."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterator

from envdoctor.catalog.faults import FAULTS, Fault

REFERENCE = Path(__file__).resolve().parents[1] / "docs" / "faults.md"
INTRODUCTION = """\
# Faults

Every id that `check`, `inspect` and `explain` report. `envdoctor explain FAULT-ID` prints the same entry.

<!-- Written by scripts/generate_fault_reference.py from envdoctor/catalog/faults/. Edit those. -->
"""


def reference() -> str:
    faults = [FAULTS[name] for name in sorted(FAULTS)]
    rows = (f"| [{fault.id}](#{fault.id.replace('.', '')}) | {prose(fault.title)} |" for fault in faults)
    entries = (line for fault in faults for line in entry(fault))
    return "\n".join([INTRODUCTION, "| id | fault |", "| --- | --- |", *rows, *entries]) + "\n"


def entry(fault: Fault) -> Iterator[str]:
    yield f"\n## {fault.id}\n\n**{prose(fault.title)}.** {prose(fault.meaning)}"
    if fault.causes:
        yield "\n| cause | how to tell |\n| --- | --- |"
        yield from (f"| {prose(cause.description)} | {prose(cause.sign)} |" for cause in fault.causes)
    if fault.remedies:
        yield ""
    for remedy in fault.remedies:
        yield f"- {prose(remedy.description)}" + (f" `{remedy.command}`" if remedy.command else "")


def prose(text: str) -> str:
    return re.sub(r"([*|<])", r"\\\1", text)


if __name__ == "__main__":
    REFERENCE.write_text(reference(), encoding="utf-8")
