"""Passes signals on to a command, each of them once."""

from __future__ import annotations

import os
import signal
from contextlib import suppress

from envdoctor.probes.system import first_group, read_text

FORWARDED = (
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
    signal.SIGXCPU,
)


class Forwarder:
    """The command shares envdoctor's process group, so Ctrl-C and the like have reached it already.

    A second copy could interrupt it while it saves a checkpoint. To tell such a signal from one that was
    sent to envdoctor alone, an idle "sentinel" process in the group blocks them all. /proc shows what it got.
    """

    def __init__(self, child: int) -> None:
        self._child = child
        self._idle_input, _ = os.pipe()  # The sentinel ends when envdoctor does.
        self._sentinel = self._start_sentinel()

    def forward(self, number: int) -> None:
        pending = first_group(r"^ShdPnd:\s*(\w+)", read_text(f"/proc/{self._sentinel}/status"))
        went_to_group = int(pending or "0", 16) >> (number - 1) & 1
        if went_to_group:
            self.close()
            self._sentinel = self._start_sentinel()
        with suppress(ProcessLookupError, PermissionError):
            if not went_to_group or os.getpgid(self._child) != os.getpgrp():
                os.kill(self._child, number)

    def _start_sentinel(self) -> int | None:
        """`cat` is the cheapest process that waits. Some images have none."""
        actions = [
            (os.POSIX_SPAWN_DUP2, self._idle_input, 0),
            *((os.POSIX_SPAWN_OPEN, descriptor, os.devnull, os.O_WRONLY, 0) for descriptor in (1, 2)),
        ]
        with suppress(OSError):
            return os.posix_spawn("/bin/cat", ["cat"], {}, file_actions=actions, setsigmask=FORWARDED)
        return None

    def close(self) -> None:
        with suppress(ChildProcessError):
            if self._sentinel and not os.waitpid(self._sentinel, os.WNOHANG)[0]:
                os.kill(self._sentinel, signal.SIGKILL)
                os.waitpid(self._sentinel, 0)
