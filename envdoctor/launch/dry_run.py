"""Starts a shell or an environment manager with a dummy command, to see what the real command would get."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import NamedTuple, Sequence

from envdoctor.errors import EnvdoctorError, InputError
from envdoctor.phrases import last_lines

_MARK = "envdoctor-stand-in:"  # It marks our line, because activation scripts print too.
_PRINT_CALL = f"import json,os,sys;print({_MARK!r}+json.dumps([sys.argv[1:],dict(os.environ),os.getcwd()]))"
# Placed before a command, it prints the command's `Call` and does not run it.
STAND_IN = (sys.executable, "-ISc", _PRINT_CALL)


class Call(NamedTuple):
    """A command, with the variables and the folder that it runs in."""

    words: Sequence[str]
    variables: dict[str, str]
    folder: str = "."
    doubt: str = ""  # Why the real call may differ.


def run(call: Call, words: Sequence[str], deadline: float) -> subprocess.CompletedProcess[str]:
    """Runs `words` with the call's variables and folder. Standard input is left for the real command."""
    try:
        process = subprocess.Popen(
            words,
            env=call.variables,
            cwd=call.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise InputError(f"{words[0]} can't be run: {error.strerror}") from None
    with process:
        try:
            output, errors = process.communicate(timeout=deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            raise EnvdoctorError(
                f"{words[0]} did not say which Python it uses in time. See --timeout."
            ) from None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return subprocess.CompletedProcess(words, process.returncode, output, errors)


def printed_calls(output: str) -> list[Call]:
    lines = (line.partition(_MARK + "[")[2] for line in output.split("\n"))
    return [Call(*json.loads("[" + line)) for line in lines if line.startswith("[")]


def failure(done: subprocess.CompletedProcess[str]) -> InputError:
    tail = "".join(f"\n  {line}" for line in last_lines(done.stderr or done.stdout))
    return InputError(f"{done.args[0]} did not say which Python it uses{tail}")
