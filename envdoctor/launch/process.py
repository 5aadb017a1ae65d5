"""Starts a command as if envdoctor had never been in between."""

from __future__ import annotations

import errno
import os
import shutil
import signal
import sys
from contextlib import suppress
from typing import NoReturn, Sequence

from envdoctor.probes.system import read_bytes

SIGNAL_BASE = 128
_CANNOT_RUN, _NOT_FOUND = 126, 127  # As in a shell.


def say(message: str) -> None:
    """Writes to standard error. A failed write is ignored, so that the command still runs."""
    from envdoctor.text import printable

    text = "\n".join(map(printable, message.split("\n")))
    with suppress(OSError):
        os.write(2, f"envdoctor: {text}\n".encode())


def not_ignored(*numbers: int) -> set[int]:
    """Those of the signals that are not ignored. One that the caller ignores, as nohup does, must stay so."""
    return {number for number in numbers if signal.getsignal(number) != signal.SIG_IGN}


def die_of(number: int) -> NoReturn:
    """Ends this process by a signal. That stops a shell's loop, which an exit status of 130 does not."""
    if sys.platform == "linux":
        import resource

        # Our core dump would overwrite the command's. A limit of 1 also stops a dump to a pipe.
        limit = 1 if resource.getrlimit(resource.RLIMIT_CORE)[1] else 0
        resource.setrlimit(resource.RLIMIT_CORE, (limit, limit))
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        os.kill(os.getpid(), number)
    os._exit(SIGNAL_BASE + number)  # Pid 1 gets here, because it can't kill itself.


def refuse_missing(program: str) -> None:
    if not shutil.which(program, os.F_OK) and not os.path.exists(program):
        _give_up(program, "command not found", _NOT_FOUND)


def become(command: Sequence[str]) -> NoReturn:
    program, variables = command[0], _original_variables()
    refuse_missing(program)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these from its start.
        signal.signal(number, signal.SIG_DFL)
    try:
        try:
            os.execvpe(program, list(command), variables)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            # A script without a #! line, which a shell would run too.
            os.execve("/bin/sh", ["sh", "-c", 'exec "$0" "$@"', *command], variables)
    except FileNotFoundError:
        cause = "its interpreter was not found" if shutil.which(program) else "command not found"
        _give_up(program, cause, _NOT_FOUND)
    except OSError as error:
        _give_up(program, str(error.strerror), _CANNOT_RUN)


def _original_variables() -> dict[bytes, bytes]:
    """The variables as this process got them. In the C locale, Python adds LC_CTYPE to os.environ."""
    entries = (entry.partition(b"=") for entry in read_bytes("/proc/self/environ").split(b"\0"))
    given = {name: value for name, sign, value in entries if name and sign}
    return given if given or os.access("/proc/self/environ", os.R_OK) else dict(os.environb)


def _give_up(program: str, cause: str, status: int) -> NoReturn:
    say(f"{program}: {cause}")
    os._exit(status)
