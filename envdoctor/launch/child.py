"""Runs a check in a child process, so that no crash, hang or leftover state of it can reach the command."""

from __future__ import annotations

import math
import mmap
import os
import pickle
import signal
import sys
import time
from typing import TYPE_CHECKING, Callable, NamedTuple, NoReturn, Sequence

from envdoctor.errors import EnvdoctorError
from envdoctor.launch.process import die_of, not_ignored
from envdoctor.probes.system import exit_code

if TYPE_CHECKING:
    from envdoctor.findings import Finding
    from envdoctor.launch.target import Target

_SECONDS_TO_JUDGE = 2  # The time allowed after the probes' deadline.
_SECONDS_TO_CLEAN_UP = 3
_LARGEST_OUTCOME = 1 << 24


class Outcome(NamedTuple):
    status: int = 0  # The exit status with which to stop, or 0.
    reason: str = ""
    in_full: str = ""  # The reason with its findings and fixes, for someone who can't see standard error.
    findings: Sequence[Finding] = ()
    target: Target | None = None  # What was examined, unless an option chose it.


def not_checked(error: Exception) -> Outcome:
    known = error if isinstance(error, EnvdoctorError) else EnvdoctorError(f"{type(error).__name__}: {error}")
    return Outcome(known.exit_status, f"the check could not be done: {known}")


def in_child(check: Callable[[], Outcome], timeout: float | None) -> Outcome:
    """Runs `check` in a child process. If it fails, crashes or times out, the outcome says so."""
    seconds = timeout + _SECONDS_TO_JUDGE if timeout and timeout > 0 else math.inf
    # A blocked signal waits for sigtimedwait, even in pid 1.
    stops = not_ignored(signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*stops, signal.SIGCHLD})
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        with mmap.mmap(-1, _LARGEST_OUTCOME) as shared:
            child = os.fork()
            if not child:
                _answer(shared, check)
            code = _wait(child, stops, seconds)
            if code is None:
                _end(child)
                return not_checked(EnvdoctorError(f"it did not finish in {timeout:g} s. See --timeout."))
            if code:
                kind = "signal" if code < 0 else "status"
                return not_checked(EnvdoctorError(f"it ended with {kind} {abs(code)}"))
            outcome: Outcome = pickle.loads(shared)
            return outcome
    except OSError as error:
        return not_checked(error)
    finally:
        stop = signal.sigtimedwait(stops, 0)
        if stop:
            die_of(stop.si_signo)
        signal.signal(signal.SIGCHLD, on_child)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _wait(child: int, stops: set[int], seconds: float) -> int | None:
    """The child's exit code, or None if it is late."""
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        received = signal.sigtimedwait({*stops, signal.SIGCHLD}, min(left, 3600))
        if received and received.si_signo in stops:
            _end(child)
            die_of(received.si_signo)
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return exit_code(status)
    return None


def _end(child: int) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        os.kill(child, number)
        if _wait(child, set(), _SECONDS_TO_CLEAN_UP) is not None:
            return


def _answer(shared: mmap.mmap, check: Callable[[], Outcome]) -> NoReturn:
    status = 1
    try:
        # SystemExit lets `finally` blocks end the probes. The parent handles the terminal's signals.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM, signal.SIGCHLD})
        try:
            outcome = check()
        except Exception as error:
            outcome = not_checked(error)
        shared.write(pickle.dumps(outcome))
        status = 0
    finally:
        os._exit(status)
