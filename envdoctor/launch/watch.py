"""Runs a command to its end, with its input, output and signals passed through."""

from __future__ import annotations

import os
import select
import signal
import time
from contextlib import suppress
from typing import Any, NamedTuple, Sequence

from envdoctor.launch.process import SIGNAL_BASE, become, not_ignored
from envdoctor.launch.process_tree import ProcessTree
from envdoctor.launch.recording import Recording
from envdoctor.launch.signals import FORWARDED, Forwarder
from envdoctor.launch.streams import Stream, open_streams
from envdoctor.probes.machine.host import read_memory_cgroups
from envdoctor.probes.supervisor import die_with_parent
from envdoctor.probes.system import exit_code, first_group

_ASKED_TO_STOP = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGPIPE)
_SECONDS_FOR_LATE_OUTPUT = 0.5  # A `tee` that the command started ends just after it, and may hold the error.


class Ending(NamedTuple):
    code: int  # The exit status, or the negative number of the signal that killed the command.
    output: Recording
    oom_kills: int | None  # How many happened during the run, or None if the cgroup doesn't say.
    ends_a_line: bool
    lost_output: bool = False
    tree: ProcessTree | None = None

    @property
    def status(self) -> int:
        return SIGNAL_BASE - self.code if self.code < 0 else self.code

    @property
    def needs_explaining(self) -> bool:
        return self.status != 0 and self.status - SIGNAL_BASE not in _ASKED_TO_STOP


def watch(command: Sequence[str]) -> Ending:
    kills_before = oom_kills()
    streams, output = open_streams(), Recording()
    forwarded = not_ignored(*FORWARDED)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, forwarded)
    child = _start(command, streams, mask)
    forwarder, tree = Forwarder(child), ProcessTree(child)

    def resize(*_: object) -> None:
        for stream in streams:
            stream.copy_size()
        with suppress(OSError):  # The terminal's own signal came before the new size.
            os.kill(child, signal.SIGWINCH)

    handlers: dict[int, Any] = {signal.SIGWINCH: signal.signal(signal.SIGWINCH, resize)}
    for number in forwarded:
        handlers[number] = signal.signal(number, lambda received, _: forwarder.forward(received))
    signal.pthread_sigmask(signal.SIG_SETMASK, {*mask} - {signal.SIGCHLD})
    code = _relay_until_ended(child, streams, output, tree)
    for number, handler in handlers.items():
        signal.signal(number, handler)
    forwarder.end_sentinel()
    kills = oom_kills()
    _relay_the_rest(streams, output)
    return Ending(
        code,
        output,
        None if kills is None or kills_before is None else kills - kills_before,
        all(stream.ends_a_line for stream in streams if 2 in stream.descriptors),
        any(stream.lost_output for stream in streams),
        tree,
    )


def oom_kills(root: str = "/") -> int | None:
    """How many processes the OOM killer has ended in this cgroup, or None if that can't be read."""
    files = read_memory_cgroups(root, "memory.oom_control", "memory.events")  # A parent may do the counting.
    counts = filter(None, (first_group(r"^oom_kill (\d+)", text) for text in files))
    return next(map(int, counts), None)


def _start(command: Sequence[str], streams: list[Stream], mask: set[int | signal.Signals]) -> int:
    on_child = signal.signal(signal.SIGCHLD, lambda *_: None)
    child = os.fork()
    if not child:
        try:
            die_with_parent(signal.SIGKILL)  # The one signal that can't be forwarded.
            for stream in streams:
                for descriptor in stream.descriptors:
                    os.dup2(stream.writer, descriptor)
            signal.signal(signal.SIGCHLD, on_child)
            for number in not_ignored(*FORWARDED):
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            become(command)
        finally:
            os._exit(1)
    for stream in streams:
        os.close(stream.writer)
    return child


def _relay_until_ended(child: int, streams: list[Stream], output: Recording, tree: ProcessTree) -> int:
    wakeup, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    while True:
        ended, status, usage = os.wait4(-1, os.WNOHANG)  # As pid 1, this reaps orphans too.
        if ended == child:
            tree.largest_process = usage.ru_maxrss * 1024
            return exit_code(status)
        if not ended:
            while not _relay(streams, output, wakeup, timeout=tree.sample_if_due()):
                pass
            os.read(wakeup, 1024)


def _relay(streams: list[Stream], output: Recording, *wakeups: int, timeout: float) -> bool:
    """Waits for output and relays it. Returns whether a signal has arrived."""
    readers = {stream.fileno(): stream for stream in streams if stream.is_open}
    ready, _, _ = select.select([*readers, *wakeups], [], [], timeout)
    for reader in ready:
        if reader in readers:
            output.add(readers[reader].relay())
    return any(wakeup in ready for wakeup in wakeups)


def _relay_the_rest(streams: list[Stream], output: Recording) -> None:
    for stream in streams:
        output.add(stream.relay_rest())
    deadline = time.monotonic() + _SECONDS_FOR_LATE_OUTPUT
    while any(stream.is_open for stream in streams) and (left := deadline - time.monotonic()) > 0:
        _relay(streams, output, timeout=left)
    for stream in streams:
        stream.relay_in_background()
