"""The check before a command starts.

It runs in a child process, so that no crash, hang or leftover state of the doctor's can reach the command.
"""

from __future__ import annotations

import math
import mmap
import os
import pickle
import signal
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Callable, NamedTuple, NoReturn, Sequence

from envdoctor.errors import EnvdoctorError, InputError, UnusableError
from envdoctor.launch.process import die_of, not_ignored, say
from envdoctor.phrases import listed
from envdoctor.probes.system import exit_code

if TYPE_CHECKING:
    from envdoctor.findings import Finding
    from envdoctor.launch.target import Target
    from envdoctor.report import Report

_SECONDS_TO_JUDGE = 2  # Beyond the probes' deadline.
_SECONDS_TO_CLEAN_UP = 3
_SECONDS_AFTER_CRASH = 30
_LARGEST_OUTCOME = 1 << 24
_LARGEST_TERMINATION_LOG = 4096  # Kubernetes keeps no more.


class Outcome(NamedTuple):
    status: int = 0
    """The exit status with which to stop, or 0."""
    reason: str = ""
    in_full: str = ""
    """The reason with its findings and fixes, for someone who can't see standard error."""
    findings: Sequence[Finding] = ()
    target: Target | None = None
    """What was examined, unless an option chose it."""


def guard(command: Sequence[str], options: dict[str, Any]) -> Outcome:
    """Checks, and says on standard error what is wrong. `options` are those of `check`."""
    try:
        if "bad_setting" in options:
            raise InputError(options["bad_setting"])
        outcome = _in_child(lambda: _check_command(command, options), options)
    except Exception as error:
        outcome = _not_checked(error)
    if not outcome.status:
        return outcome
    if _requires_something(options):
        say(f"not starting the command: {outcome.reason}")
        return outcome
    say(f"warning: {outcome.reason}\nStarting the command anyway.")
    return Outcome()


def check_after_crash(target: Target, options: dict[str, Any]) -> Sequence[Finding]:
    """The faults that a quick check finds. The caller prints them."""
    options = {**options, "quick": True, "save": None, "models": (), "plugins": ()}
    options["timeout"] = options["timeout"] or _SECONDS_AFTER_CRASH
    options.pop("bad_setting", None)

    def check() -> Outcome:
        return Outcome(
            findings=[each for each in _check(target, options).findings if each.severity != "info"]
        )

    try:
        outcome = _in_child(check, options)
    except Exception as error:
        outcome = _not_checked(error)
    if outcome.status:
        say(f"warning: {outcome.reason}")
    return outcome.findings


def names_its_target(options: dict[str, Any]) -> bool:
    """Whether an option says what to examine, so that the command does not matter."""
    return any(options[name] is not None for name in ("python", "image", "snapshot"))


def write_termination_log(path: str, outcome: Outcome) -> None:
    text = f"envdoctor: {outcome.in_full or outcome.reason}\n"
    if os.path.isfile(path):
        with suppress(OSError), open(path, "wb") as log:
            log.write(text.encode(errors="replace")[:_LARGEST_TERMINATION_LOG])


def _requires_something(options: dict[str, Any]) -> bool:
    kinds = ("require", "imports", "models", "plugins")
    return any(name.strip(", ") for kind in kinds for name in options[kind])


def _not_checked(error: Exception) -> Outcome:
    known = error if isinstance(error, EnvdoctorError) else EnvdoctorError(f"{type(error).__name__}: {error}")
    return Outcome(known.exit_status, f"the check could not be done: {known}")


def _in_child(check: Callable[[], Outcome], options: dict[str, Any]) -> Outcome:
    # A full check runs probes in turn, each with a deadline of its own.
    timeout = options["timeout"] if options["quick"] else None
    patience = timeout + _SECONDS_TO_JUDGE if timeout and timeout > 0 else math.inf
    # A blocked signal waits for sigtimedwait, even in pid 1.
    stops = not_ignored(signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*stops, signal.SIGCHLD})
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        with mmap.mmap(-1, _LARGEST_OUTCOME) as shared:
            child = os.fork()
            if not child:
                _answer(shared, check)
            code = _wait(child, stops, patience)
            if code is None:
                _end(child)
                raise EnvdoctorError(f"it did not finish in {timeout:g} s. See --timeout.")
            if code:
                raise EnvdoctorError(f"it ended with {'signal' if code < 0 else 'status'} {abs(code)}")
            outcome: Outcome = pickle.loads(shared)
            return outcome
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
            outcome = _not_checked(error)
        shared.write(pickle.dumps(outcome))
        status = 0
    finally:
        os._exit(status)


def _check_command(command: Sequence[str], options: dict[str, Any]) -> Outcome:
    from envdoctor.launch.target import find_target

    if names_its_target(options):
        return _conclude(_check(None, options))
    target = find_target(command, os.environ, options["timeout"])
    outcome = _conclude(_check(target, options))
    if target.doubt and (_requires_something(options) or outcome.findings):
        say(f"checked {target.python}, which is a guess: {target.doubt}. To choose the Python, use --python.")
    return outcome._replace(target=target)


def _check(target: Target | None, options: dict[str, Any]) -> Report:
    """This process takes the target's variables and folder, so that the probes inherit them."""
    from envdoctor.launch.checking import run_check

    if target:
        options = {**options, "python": target.python}
        if target.folder != ".":
            if options["save"] not in (None, "", "-"):
                options["save"] = os.path.abspath(options["save"])
            options.update({name: [*map(os.path.abspath, options[name])] for name in ("models", "plugins")})
            os.chdir(target.folder)
        os.environ.clear()
        os.environ.update(target.variables)
    return run_check(silent=options["quick"], **options)


def _conclude(report: Report) -> Outcome:
    faults = [finding for finding in report.findings if finding.severity != "info"]
    if faults:
        with suppress(OSError):
            _warn(report, faults)
    if not report.is_complete:
        return Outcome(report.exit_status, "the check is incomplete")
    if not report.unmet:
        return Outcome(findings=faults)
    states = listed(f"{name} is {status}" for name, status in report.unmet.items())
    return Outcome(UnusableError.exit_status, f"required, but {states}", str(UnusableError(report)))


def _warn(report: Report, faults: list[Finding]) -> None:
    from envdoctor.render.findings import print_findings
    from envdoctor.render.terminal import open_console, styled

    required = report.required
    console = open_console(stderr=True)
    console.print(styled(f"envdoctor: checked {report.case.survey['python']['executable']}", "bold"))
    # What breaks only backends that the command does not need gets one line.
    aside = [each for each in faults if required and each.backends and not report.concerns_required(each)]
    print_findings(console, (each.headline() if each in aside else each for each in faults))
    console.print()
    if report.ignored:
        say(f"ignored: {listed(each.id for each in report.ignored)}")
    if not required and not report.passed:
        say("starting the command anyway. To stop instead, use --require or ENVDOCTOR_REQUIRE.")
