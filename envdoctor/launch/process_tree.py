"""Samples a running command's processes, to learn which Python it uses and how much memory."""

from __future__ import annotations

import time
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, Iterator

from envdoctor.phrases import memory

if TYPE_CHECKING:
    import psutil

    from envdoctor.launch.target import Target

_SHORTEST_PAUSE = 0.05
_PAUSE_PER_SAMPLE_TIME = 100  # Sampling takes 1% of a core, however many processes the machine has.
_MOST_ROWS = 12


class ProcessTree:
    def __init__(self, root: int) -> None:
        self.python: Target | None = None  # The largest Python process in the last sample that had one.
        self.largest_process = 0  # Its peak memory in bytes, which the kernel reports when the command ends.
        self._root = root
        self._due = time.monotonic() + _SHORTEST_PAUSE
        self._peak = 0
        self._rows_at_peak: Counter[tuple[str, ...]] = Counter()

    def sample_if_due(self) -> float:
        """Takes a sample if it is time, and returns the seconds until the next one."""
        if time.monotonic() >= self._due:
            pause = 1.0
            with suppress(Exception):  # Neither a broken psutil nor an odd /proc may end the job.
                pause = self._sample() * _PAUSE_PER_SAMPLE_TIME
            self._due = time.monotonic() + max(pause, _SHORTEST_PAUSE)
        return max(self._due - time.monotonic(), 0)

    def describe(self) -> Iterator[str]:
        count = sum(self._rows_at_peak.values())
        if count > 1:
            total = memory(max(self._peak, self.largest_process))
            yield f"Peak memory: about {total} in these {count} processes."
            for names, copies in sorted(self._rows_at_peak.items())[:_MOST_ROWS]:
                yield "  " * len(names) + names[-1] + (f" ({copies} of them)" if copies > 1 else "")
        elif count:
            yield f"Peak memory: {memory(max(self._peak, self.largest_process))}."

    def _sample(self) -> float:
        """Takes a sample, and returns the processor time that this took."""
        import psutil

        from envdoctor.launch.target import target_of_process

        start = time.process_time()
        root = psutil.Process(self._root)
        sizes: dict[psutil.Process, int] = {}
        names: dict[int, tuple[str, ...]] = {}  # By pid, the names of the process's ancestors and its own.
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error), process.oneshot():
                sizes[process] = process.memory_info().rss
                names[process.pid] = (*names.get(process.ppid(), ()), process.name())
        if sum(sizes.values()) > self._peak:
            self._peak, self._rows_at_peak = sum(sizes.values()), Counter(names.values())
        for process in sorted(sizes, key=sizes.__getitem__, reverse=True):
            with suppress(psutil.Error, OSError):
                target = target_of_process(process.exe(), process.cmdline(), process.environ(), process.cwd())
                if target:
                    self.python = target
                    break
        return time.process_time() - start
