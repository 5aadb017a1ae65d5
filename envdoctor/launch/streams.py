"""Relays a command's output to envdoctor's own standard output and standard error."""

from __future__ import annotations

import fcntl
import os
import select
import signal
import termios
from contextlib import suppress

from envdoctor.launch.process import say
from envdoctor.launch.signals import FORWARDED
from envdoctor.probes.system import names_in

_BLOCK = 1 << 16
_PIPE_SIZE = 1 << 20
_F_SETPIPE_SZ = 1031
_OUTPUT_FLAGS = 1  # A position in termios's attributes.


class Stream:
    """A pipe for the command to write to. For a terminal it is a pseudo-terminal, which keeps the colours."""

    def __init__(self, *descriptors: int) -> None:
        self.descriptors = descriptors
        self._destination = descriptors[0]
        self.is_terminal = os.isatty(self._destination)
        self.is_open = True
        self.ends_a_line = True
        self.lost_output = False
        self._reader, self.writer = os.openpty() if self.is_terminal else os.pipe()
        os.set_blocking(self._reader, False)
        if self.is_terminal:
            attributes = termios.tcgetattr(self._destination)
            attributes[_OUTPUT_FLAGS] &= ~termios.OPOST  # The real terminal will translate the newlines.
            termios.tcsetattr(self.writer, termios.TCSANOW, attributes)
            self.copy_size()
        else:
            with suppress(OSError):
                fcntl.fcntl(self._reader, _F_SETPIPE_SZ, _PIPE_SIZE)

    def fileno(self) -> int:
        return self._reader

    def copy_size(self) -> None:
        if self.is_terminal and self.is_open:
            with suppress(OSError):
                size = fcntl.ioctl(self._destination, termios.TIOCGWINSZ, bytes(8))
                fcntl.ioctl(self._reader, termios.TIOCSWINSZ, size)

    def relay(self) -> bytes:
        """Passes on a block of what is waiting, and returns it."""
        try:
            data = os.read(self._reader, _BLOCK) if self.is_open else b""
        except BlockingIOError:
            return b""
        except OSError:  # A terminal reports its end as an error.
            data = b""
        if not data or not self._write(data):
            self._close()
        return data

    def relay_rest(self) -> bytes:
        """Relays what the command left in the pipe, up to a limit, because other processes may still write."""
        rest = bytearray()
        while len(rest) <= _PIPE_SIZE and (data := self.relay()):
            rest += data
        return bytes(rest)

    def relay_in_background(self) -> None:
        """Starts a process that relays the output of the command's remaining children, until they end."""
        if not self.is_open or os.fork():
            return
        try:
            for number in FORWARDED:  # The children may keep running after these signals.
                signal.signal(number, signal.SIG_IGN)
            # A pipe that stayed open here would keep its other end waiting.
            for descriptor in {*map(int, names_in("/proc/self/fd"))} - {self._reader, self._destination}:
                with suppress(OSError):
                    os.close(descriptor)
            os.chdir("/")
            while self.is_open:
                select.select([self], [], [])
                self.relay()
        finally:
            os._exit(0)

    def _write(self, data: bytes) -> bool:
        self.ends_a_line = data.endswith(b"\n")
        while data:
            try:
                data = data[os.write(self._destination, data) :]
            except BlockingIOError:
                select.select([], [self._destination], [])
            except OSError as error:  # Closing the stream passes the failure on to the command.
                if not isinstance(error, BrokenPipeError):
                    self.lost_output = True
                    say(f"can't write the command's output: {error.strerror}")
                return False
        return True

    def _close(self) -> None:
        if self.is_open:
            self.is_open = False
            os.close(self._reader)


def open_streams() -> list[Stream]:
    """The streams for standard output and error. If both go to one place they share one, to keep the order."""
    places: dict[tuple[int, int], list[int]] = {}
    for descriptor in (1, 2):
        with suppress(OSError):  # It is closed, and stays so.
            file = os.fstat(descriptor)
            places.setdefault((file.st_dev, file.st_ino), []).append(descriptor)
    return [Stream(*descriptors) for descriptors in places.values()]
