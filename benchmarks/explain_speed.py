"""Measures `explain` in CPU time: its throughput and memory on awkward kinds of log, and its start-up."""

from __future__ import annotations

import argparse
import random
import resource
import statistics
import string
import subprocess
import sys
import time
from typing import Callable

from envdoctor.catalog.signatures import SIGNATURES
from envdoctor.logs import Scanner

LAST_LINE = "\nImportError: libexample.so.1: cannot enable executable stack as shared object requires\n"
SAMPLE_BYTES = 8_000_000  # More lines than the scanner remembers, so that repeating the sample is no help.
PHRASES = [phrase for signature in SIGNATURES for phrase in signature.phrases]


def training(step: int) -> str:
    return (
        f"2026-03-01 10:{step % 60:02}:07,113 INFO trainer: step {step} loss {random.random():.4f} lr 3e-4\n"
    )


def unique(step: int) -> str:
    name = "".join(random.choices(string.ascii_lowercase, k=12))
    return f"2026-03-01 10:00:07 INFO server: request {name} finished with status 200 in {step % 900} ms\n"


KINDS: dict[str, Callable[[int], str]] = {
    "training output": training,
    "no two lines alike": unique,
    "colour codes": lambda step: " ".join(f"\x1b[1;32m{word}\x1b[0m" for word in unique(step).split()) + "\n",
    "one line": lambda step: unique(step).replace("\n", " "),
    "progress bar": lambda step: f"\r{step % 100}%|█████     | {step}/900000 [00:07<10:00, 9.1it/s]",
    "one error, repeated": lambda step: f"[rank{step}] RuntimeError: CUDA error: an illegal memory access\n",
    "every known message": lambda step: f"[{step}] worker: {PHRASES[step % len(PHRASES)]}\n",
}


def throughput(make_line: Callable[[int], str], megabytes: int) -> float:
    sample = bytearray()
    step = 0
    while len(sample) < SAMPLE_BYTES:
        sample += make_line(step).encode()
        step += 1
    data = bytes(sample)
    repeats = max(megabytes * 1_000_000 // len(data), 1)
    scanner = Scanner()
    start = time.process_time()
    for _ in range(repeats):
        scanner.feed(data)
    scanner.feed(LAST_LINE.encode())
    assert "loader.exec-stack" in [finding.id for finding in scanner.finish().findings]
    return repeats * len(data) / 1e6 / (time.process_time() - start)


def cpu_seconds(*arguments: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    log = b"ImportError: libcublas.so.11: cannot open shared object file: No such file or directory\n"
    subprocess.run([sys.executable, *arguments], input=log, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000, help="of each kind of log (default: 1000)")
    megabytes = parser.parse_args().megabytes
    for kind, make_line in KINDS.items():
        print(f"{kind:22}{throughput(make_line, megabytes):6.0f} MB/s")
    print(f"{'peak memory':22}{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:6.0f} MiB")

    pairs = [
        (cpu_seconds("-m", "envdoctor", "explain", "-"), cpu_seconds("-c", "import click, rich.console"))
        for _ in range(15)
    ]
    explain, imports = map(statistics.median, zip(*pairs))
    print(f"{'short log':22}{explain * 1000:6.0f} ms, {explain / imports:.2f} times importing click and rich")


if __name__ == "__main__":
    main()
