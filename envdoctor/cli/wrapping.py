"""Parsing for the commands that start another command."""

from __future__ import annotations

import os
import sys

import click

from envdoctor.errors import EnvdoctorError


class WrappingCommand(click.Command):
    """A command whose options end where the wrapped command begins.

    A bad ENVDOCTOR_* variable is not a usage error here. It is ignored, and described in `bad_setting`.
    """

    allow_interspersed_args = False

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except click.BadParameter as error:
            variable = error.param and error.param.envvar
            if not isinstance(variable, str) or os.environ.pop(variable, None) is None:
                raise
            ctx.params.clear()
            rest = self.parse_args(ctx, args)
            ctx.params["bad_setting"] = f"{variable}: {error.message}"
            return rest

    def invoke(self, ctx: click.Context) -> object:
        if sys.platform != "linux":
            raise EnvdoctorError(f"{self.name} needs Linux, and this is {sys.platform}")
        return super().invoke(ctx)
