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
    """Forwards a signal, unless the command has already received it.

    The command shares envdoctor's process group, so it gets Ctrl-C directly. A second copy could interrupt
    it while it saves a checkpoint. To detect a signal that went to the whole group, an idle sentinel process
    in the group blocks these signals, and /proc shows which of them are pending for it.
    """

    def __init__(self, child: int) -> None:
        self._child = child
        self._idle_input, _ = os.pipe()  # The sentinel ends when envdoctor does.
        self._sentinel = self._start_sentinel()

    def forward(self, number: int) -> None:
        pending = first_group(r"^ShdPnd:\s*(\w+)", read_text(f"/proc/{self._sentinel}/status"))
        went_to_group = int(pending or "0", 16) >> (number - 1) & 1
        if went_to_group:
            self.end_sentinel()
            self._sentinel = self._start_sentinel()
        with suppress(ProcessLookupError, PermissionError):
            if not went_to_group or os.getpgid(self._child) != os.getpgrp():
                os.kill(self._child, number)

    def _start_sentinel(self) -> int | None:
        """Starts `cat`, the cheapest process that waits. Returns its pid, or None if the image has no `cat`."""
        actions = [
            (os.POSIX_SPAWN_DUP2, self._idle_input, 0),
            *((os.POSIX_SPAWN_OPEN, descriptor, os.devnull, os.O_WRONLY, 0) for descriptor in (1, 2)),
        ]
        with suppress(OSError):
            return os.posix_spawn("/bin/cat", ["cat"], {}, file_actions=actions, setsigmask=FORWARDED)
        return None

    def end_sentinel(self) -> None:
        with suppress(ChildProcessError):
            if self._sentinel and not os.waitpid(self._sentinel, os.WNOHANG)[0]:
                os.kill(self._sentinel, signal.SIGKILL)
                os.waitpid(self._sentinel, 0)
