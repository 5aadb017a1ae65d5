"""Runs a check for a command, with progress on the terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from envdoctor.collect.options import Options

if TYPE_CHECKING:
    from envdoctor.api.report import Report


def run_check(options: Options) -> Report:
    from envdoctor.api import examine
    from envdoctor.render.progress import LiveProgress

    with LiveProgress(visible=not options.quick) as progress:
        return examine(options, progress)
