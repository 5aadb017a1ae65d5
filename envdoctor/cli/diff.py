"""envdoctor diff"""

from __future__ import annotations

import click

from envdoctor.cli.options import json_option, option, print_json
from envdoctor.errors import InputError


@click.command("diff")
@click.argument(
    "paths", metavar="SNAPSHOT_OR_BUNDLE...", nargs=-1, required=True, type=click.Path(readable=False)
)
@option("-v", "--verbose", is_flag=True, help="Show every difference, and every file's name.")
@json_option
def command(paths: tuple[str, ...], verbose: bool, as_json: bool) -> None:
    """Show what differs between machines, with the likely causes first.

    With many snapshots, or a folder of them, it groups identical machines and shows how the groups differ.
    Exits with 0 even if they differ, and with 2 if a file could not be read.

    \b
    Examples:
      envdoctor diff works.json fails.zip
      envdoctor diff nodes/*.json
    """
    from envdoctor.diff import compare

    comparison = compare(paths)
    if as_json:
        print_json(comparison.to_dict())
    else:
        from envdoctor.render.diff import print_comparison
        from envdoctor.render.terminal import open_console

        print_comparison(open_console(), comparison, verbose)
    if comparison.unreadable:
        raise InputError("\n".join(["these were not compared:", *comparison.unreadable.values()]))
