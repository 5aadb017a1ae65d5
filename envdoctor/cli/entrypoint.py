"""envdoctor entrypoint"""

from __future__ import annotations

import os
import sys
from contextlib import suppress

import click

from envdoctor.cli.check_options import check_options
from envdoctor.cli.options import option
from envdoctor.cli.wrapping import WrappingCommand
from envdoctor.collect.options import Options

_DEFAULT_TIMEOUT = 30.0
_LARGEST_TERMINATION_LOG = 4096  # Kubernetes keeps no more.


@click.command("entrypoint", cls=WrappingCommand)
@check_options
@option("--skip", is_flag=True, help="Check nothing. ENVDOCTOR_SKIP=1 turns the hook off.")
@click.option("--no-exec", is_flag=True, help="Check for COMMAND, and leave it to the caller to start it.")
@option(
    "--termination-log",
    metavar="FILE",
    default="/dev/termination-log",
    help="Write the reason for a stop here, if the file exists. By default, where Kubernetes reads it.",
)
@click.argument("arguments", nargs=-1, metavar="-- COMMAND...")
def command(
    arguments: tuple[str, ...],
    skip: bool,
    no_exec: bool,
    termination_log: str,
    options: Options,
    bad_setting: str | None = None,
) -> None:
    """Do the quick check at a container's start, then replace this process with the command.

    It is silent when all is well, and otherwise warns on standard error and continues. Only --require, --job,
    --import, --model and --plugin make it stop. Here --timeout is 30 by default.

    \b
    Example:
      envdoctor entrypoint --require onnxruntime-cuda -- python serve.py
    """
    from envdoctor.cli import gate
    from envdoctor.launch import process

    if not arguments and not no_exec:
        raise click.UsageError("give the command to start, after --")
    if not skip:
        timeout = _DEFAULT_TIMEOUT if options.timeout is None else options.timeout
        outcome = gate.guard(arguments, options._replace(quick=True, timeout=timeout), bad_setting)
        if outcome.status:
            _write_termination_log(termination_log, outcome.in_full or outcome.reason)
            sys.exit(outcome.status)
    if not no_exec:
        process.become(arguments)


def _write_termination_log(path: str, reason: str) -> None:
    if os.path.isfile(path):
        with suppress(OSError), open(path, "wb") as log:
            log.write(f"envdoctor: {reason}\n".encode(errors="replace")[:_LARGEST_TERMINATION_LOG])
