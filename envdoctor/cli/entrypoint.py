"""envdoctor entrypoint"""

from __future__ import annotations

import sys
from typing import Any

import click

from envdoctor.cli.check_options import check_options
from envdoctor.cli.options import option
from envdoctor.cli.wrapping import WrappingCommand

_DEFAULT_TIMEOUT = 30.0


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
    arguments: tuple[str, ...], skip: bool, no_exec: bool, termination_log: str, **options: Any
) -> None:
    """Guard a container's start: do the quick check, then become the command.

    It is silent when all is well, and otherwise warns on standard error and goes on. Only --require, --import,
    --model and --plugin make it stop. Here --timeout is 30 by default.

    \b
    Example:
      envdoctor entrypoint --require onnxruntime-cuda -- python serve.py
    """
    from envdoctor.launch import gate, process

    if not arguments and not no_exec:
        raise click.UsageError("give the command to start, after --")
    if not skip:
        timeout = _DEFAULT_TIMEOUT if options["timeout"] is None else options["timeout"]
        outcome = gate.guard(arguments, {**options, "quick": True, "timeout": timeout})
        if outcome.status:
            gate.write_termination_log(termination_log, outcome)
            sys.exit(outcome.status)
    if not no_exec:
        process.become(arguments)
