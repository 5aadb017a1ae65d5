"""The entry point. It makes sys.path and signals safe before the slow imports."""

import os
import sys


def main(blocked: "tuple[int, ...]" = ()) -> None:
    """Runs the command line. `blocked` are the signals that an image's launcher has blocked until now."""
    _put_pythonpath_last()
    _set_up_signals(blocked)

    import gc

    gc.set_threshold(50_000)  # Imports make many objects and little garbage.

    from envdoctor import cli

    cli.main()


def _set_up_signals(blocked: "tuple[int, ...]") -> None:
    import signal

    if os.getpid() == 1:
        # The kernel drops a signal to pid 1 that has no handler.
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda received, _: os._exit(128 + received))
    elif signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        # There is nothing to clean up yet, and KeyboardInterrupt would print a traceback.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if blocked:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, blocked)


def _put_pythonpath_last() -> None:
    """Moves PYTHONPATH to the end of sys.path, so that the application's click or rich can't replace ours.

    The folders stay on sys.path, because some installations get our dependencies from there.
    """
    if sys.flags.ignore_environment or not os.environ.get("PYTHONPATH"):
        return
    ours = {os.path.dirname(os.path.dirname(__file__)), os.path.dirname(os.__file__)}
    folders = set(map(os.path.abspath, os.environ["PYTHONPATH"].split(os.pathsep))) - ours
    sys.path.sort(key=lambda folder: folder in folders)


if __name__ == "__main__":
    # `python -m` puts the working folder first, where a stray json.py would be run.
    if os.path.realpath(sys.path[0]) == os.path.realpath("."):
        del sys.path[0]
    main()
