"""envdoctor run"""

from __future__ import annotations

import sys

import click
from click.core import ParameterSource

from envdoctor.cli.check_options import check_options
from envdoctor.cli.options import option
from envdoctor.cli.wrapping import WrappingCommand
from envdoctor.collect.options import Options


@click.command("run", cls=WrappingCommand)
@check_options
@option("--no-check", is_flag=True, help="Start the command at once.")
@click.argument("arguments", nargs=-1, required=True, metavar="-- COMMAND...")
def command(
    arguments: tuple[str, ...], no_check: bool, options: Options, bad_setting: str | None = None
) -> None:
    """Check the command's Python, run the command, and explain it if it dies.

    Only --require, --job, --import, --model and --plugin can keep the command from starting.
    Ends as the command does, with its status or its signal.

    \b
    Examples:
      envdoctor run -- python train.py
      envdoctor run --quick --require torch-cuda -- torchrun --nproc-per-node 8 train.py
    """
    from envdoctor.cli import gate
    from envdoctor.launch import child, process, watch

    skips = no_check and _skips_the_check(options)
    process.refuse_missing(arguments[0])
    outcome = child.Outcome() if skips else gate.guard(arguments, options, bad_setting)
    if outcome.status:
        sys.exit(outcome.status)
    ending = watch.watch(arguments)
    if ending.needs_explaining:
        from envdoctor.cli.postmortem import report_death

        report_death(arguments, ending, outcome, options)
    if ending.code < 0:
        process.die_of(-ending.code)
    # The command wrote into our pipe, so it did not see the failed write.
    sys.exit(ending.status or int(ending.lost_output))


def _skips_the_check(options: Options) -> bool:
    """Whether --no-check applies. An option overrides a variable. If two variables conflict, the check runs."""

    def is_typed(name: str) -> bool:
        return click.get_current_context().get_parameter_source(name) == ParameterSource.COMMANDLINE

    needing_check = [name for name in ("require", "job", "save") if getattr(options, name)]
    if not is_typed("no_check"):
        return not needing_check
    typed = next(filter(is_typed, needing_check), None)
    if typed:
        raise click.UsageError(f"--{typed} needs the check that --no-check skips: give one of them")
    return True
