"""Runs probes side by side, each in its own process group, with a deadline and bounded output."""

from __future__ import annotations

import json
import math
import os
import selectors
import signal
import subprocess
import time
from contextlib import suppress
from typing import Any, Iterator, Mapping, NamedTuple

from envdoctor import probes
from envdoctor.catalog.packages import PACKAGES
from envdoctor.collect.sharing import Sharing
from envdoctor.collect.transcript import Transcript
from envdoctor.errors import InputError
from envdoctor.probes.protocol import ProbeRequest
from envdoctor.snapshot.steps import describe

_ENTRY = os.path.join(os.path.dirname(probes.__file__), "__main__.py")
_SECONDS_TO_CLEAN_UP = 2
_SCRATCH_VARIABLES = ["TMPDIR", *(name for each in PACKAGES.values() for name in each.cache_variables)]
_QUIET = {"ORT_DISABLE_TELEMETRY": "1", "PYTHONUNBUFFERED": "1", "PYTHONINSPECT": ""}


class Job(NamedTuple):
    name: str
    probe: str  # A module of envdoctor.probes.
    arguments: dict[str, Any]
    runs_backend: bool = True
    python: str | None = None  # An interpreter to use in place of the examined one.


class _Child:
    def __init__(
        self,
        job: Job,
        transcript: Transcript,
        python: str,
        variables: Mapping[str, str],
        timeout: float,
        use_gpu: bool,
    ) -> None:
        import fcntl  # Not at the top: other systems have none, and can still judge snapshots.

        self.job, self.transcript = job, transcript
        self.deadline = time.monotonic() + timeout
        self.has_gpu = False
        self.replies, writer = os.pipe()
        # If envdoctor's own standard streams are closed, the pipe gets one of their numbers.
        channel = fcntl.fcntl(writer, fcntl.F_DUPFD_CLOEXEC, 3)
        os.close(writer)
        self.output, output = os.pipe()
        request: ProbeRequest = {
            "probe": job.probe,
            "arguments": job.arguments,
            "channel": channel,
            "scratch_variables": _SCRATCH_VARIABLES if job.runs_backend else [],
            "use_gpu": use_gpu and job.runs_backend,
            "done": transcript.done,
        }
        try:
            self.process = subprocess.Popen(
                [job.python or python, "-B", _ENTRY, json.dumps(request)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                pass_fds=[channel],
                start_new_session=True,
                env={**variables, **_QUIET},
            )
        except OSError as error:
            self._close()
            raise InputError(f"{python} can't be run: {error.strerror}") from None
        finally:
            os.close(channel)
            os.close(output)
        os.set_blocking(self.output, False)
        if not request["use_gpu"]:
            self.answer(b"")

    def answer(self, line: bytes) -> None:
        assert self.process.stdin
        # The probe may have ended, or may have its answer already.
        with suppress(BrokenPipeError, ValueError), self.process.stdin as stream:
            stream.write(line)

    def signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def read_output(self) -> bool:
        with suppress(BlockingIOError):
            return self.transcript.receive_output(os.read(self.output, 1 << 20))
        return True

    def end(self) -> int | None:
        """Ends the probe and returns its status. SIGTERM lets its supervisor end its children and remove its files."""
        if not self.transcript.ended:
            self.signal(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_SECONDS_TO_CLEAN_UP)
        self.signal(signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):  # A process stuck in the driver can't be killed.
            self.process.wait(_SECONDS_TO_CLEAN_UP)
        self.answer(b"")
        self.read_output()
        self._close()
        return self.process.returncode

    def _close(self) -> None:
        os.close(self.replies)
        os.close(self.output)


class Pool:
    """The running probes. Use it in a `with` block: leaving the block in any way ends them all."""

    def __init__(self, python: str, variables: Mapping[str, str], timeout: float, use_gpu: bool) -> None:
        self._settings = (python, variables, timeout, use_gpu)
        self._timeout = timeout
        self.sharing: Sharing | None = None  # Until it is set, no probe gets to a GPU.
        self._selector = selectors.DefaultSelector()
        self._children: list[_Child] = []
        self.transcripts: dict[str, Transcript] = {}

    def __enter__(self) -> Pool:
        return self

    def __exit__(self, *_: object) -> None:
        for child in self._children:
            child.signal(signal.SIGTERM)
        for child in self._children:
            child.end()
        self._selector.close()

    @property
    def activities(self) -> list[str]:
        return [
            f"{child.job.name.partition(':')[0]}: {describe(child.transcript.action)}"
            for child in self._children
        ]

    def start(self, job: Job) -> None:
        transcript = self.transcripts.setdefault(job.name, Transcript())
        transcript.begin_process()
        child = _Child(job, transcript, *self._settings)
        self._children.append(child)
        self._selector.register(child.replies, selectors.EVENT_READ, child)
        self._selector.register(child.output, selectors.EVENT_READ, child)

    def changes(self) -> Iterator[None]:
        """Yields whenever a probe has said something, until all have ended. More may be started meanwhile."""
        while self._children:
            self._give_turns()
            seconds = min(self._timeout, *(child.deadline - time.monotonic() for child in self._children))
            closed = []
            for key, _ in self._selector.select(seconds):
                child = key.data
                if key.fd == child.output:
                    if not child.read_output():
                        self._selector.unregister(key.fd)
                    continue
                step = child.transcript.action
                if not child.transcript.receive_replies(os.read(key.fd, 1 << 20)):
                    closed.append(child)
                if child.transcript.action != step:  # Each step has a deadline of its own.
                    # The probe itself ends a package's step that is late, and may take such a step twice.
                    tries = 3 if child.transcript.action.package else 1
                    child.deadline = time.monotonic() + self._timeout * tries
            for child in list(self._children):
                late = time.monotonic() >= child.deadline
                if child in closed or child.transcript.ended or child.transcript.flooded or late:
                    self._finish(child, timed_out=late and child not in closed)
            yield

    def _give_turns(self) -> None:
        """Lets waiting probes use the GPUs. A probe's turn lasts until it ends, and has its own deadline."""
        for child in [each for each in self._children if each.transcript.waits and not each.has_gpu]:
            child.deadline = math.inf
            if self.sharing and not (self.sharing.in_turn and any(each.has_gpu for each in self._children)):
                child.has_gpu, child.deadline = True, time.monotonic() + self._timeout
                child.answer(json.dumps([self.sharing.variables, self.sharing.gpu_count]).encode() + b"\n")

    def is_running(self, name: str) -> bool:
        return any(child.job.name == name for child in self._children)

    def _finish(self, child: _Child, timed_out: bool) -> None:
        for descriptor in (child.replies, child.output):
            if descriptor in self._selector.get_map():
                self._selector.unregister(descriptor)
        status = child.end()
        self._children.remove(child)
        if child.transcript.end_process(status, timed_out):
            self.start(child.job)
