"""Decides which probes to run and when, and makes a snapshot of their answers."""

from __future__ import annotations

import os
import time
from contextlib import ExitStack
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Callable, Iterator, NamedTuple, Sequence

from envdoctor import __version__
from envdoctor.collect.isolation import Job, Pool
from envdoctor.collect.sharing import share
from envdoctor.collect.snapshot import SCHEMA, Question, Snapshot
from envdoctor.collect.transcript import Transcript
from envdoctor.errors import EnvdoctorError, InputError
from envdoctor.probes.backends import PACKAGES, SELF_SUFFICIENT
from envdoctor.probes.records import Package, Survey
from envdoctor.probes.system import first_group, read_text

if TYPE_CHECKING:
    from envdoctor.collect.preflight import ModelProbes

DEFAULT_TIMEOUT = 120.0
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD", "GLIBC_TUNABLES")
Progress = Callable[[Sequence[str]], None]


class Scope(NamedTuple):
    """What to examine, beyond the backends that are installed."""

    python: str
    imports: Sequence[str] = ()
    files: Sequence[str] = ()
    models: Sequence[str] = ()
    plugins: Sequence[str] = ()
    packages: Sequence[str] = PACKAGES
    timeout: float = DEFAULT_TIMEOUT
    is_this_process: bool = False


def collect(scope: Scope, question: Question, progress: Progress = lambda activities: None) -> Snapshot:
    """`progress` is first called once the slowest probes run, so what it imports then costs no time."""
    live = not question["quick"]
    use_gpu = live and not question["gpus"] and not question["driver"]
    with ExitStack() as cleanup:
        models = _model_probes(scope, cleanup) if scope.models or scope.plugins else None
        pool = cleanup.enter_context(Pool(scope.python, _variables(scope), scope.timeout, use_gpu))
        wanted = {"packages": scope.packages, "imports": scope.imports, "files": scope.files}
        pool.start(Job("survey", "survey", wanted, runs_backend=False))
        pool.start(Job("machine", "machine.probe", {"pynvml": pynvml_path()}, runs_backend=False))
        if models:
            models.start_reader(pool)
        if not live:
            progress(pool.activities)
        surveyed, machine = pool.transcripts["survey"], pool.transcripts["machine"].facts
        for _ in pool.changes():
            if use_gpu and not pool.sharing and ("nvml" in machine or not pool.is_running("machine")):
                pool.sharing = share(machine.get("cuda"), machine.get("nvml"))
                if machine.get("cuda", {}).get("devices"):
                    pool.start(Job("kernel", "machine.kernel", {}))
            for job in _live_jobs(scope, surveyed.facts) if live else ():
                if job.name not in pool.transcripts:
                    pool.start(job)
            if surveyed.facts:
                progress(pool.activities)
        if models:
            models.start_runtimes(
                pool, {job.name: job.arguments for job in _live_jobs(scope, surveyed.facts)}
            )
            for _ in pool.changes():
                progress(pool.activities)
    if "survey" not in surveyed.facts:
        raise _why_no_survey(scope, surveyed)
    snapshot: dict[str, Any] = {
        "schema": SCHEMA,
        "envdoctor": __version__,
        "created": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "question": question,
        **dict.fromkeys(["host", "toolkit", "nvml", "cuda", "image"]),
        "preflight": models.take_answers(pool) if models else None,
    }
    for transcript in pool.transcripts.values():
        snapshot.update(transcript.facts)
    del snapshot["present"]
    snapshot["steps"] = {name: transcript.steps for name, transcript in sorted(pool.transcripts.items())}
    return snapshot  # type: ignore[return-value]


def _variables(scope: Scope) -> dict[str, str]:
    """glibc reads its variables once, so what a program has since put in os.environ does not help it."""
    entries = (entry.partition("=") for entry in read_text("/proc/self/environ").split("\0"))
    at_start = {name: value for name, _, value in entries}
    if not scope.is_this_process or "PATH" not in at_start:  # setproctitle writes over them.
        return dict(os.environ)
    others = {name: value for name, value in os.environ.items() if name not in _LOADER_VARIABLES}
    return {**others, **{name: at_start[name] for name in _LOADER_VARIABLES if name in at_start}}


def _model_probes(scope: Scope, cleanup: ExitStack[Any]) -> ModelProbes:
    from envdoctor.collect.preflight import ModelProbes
    from envdoctor.probes.scratch import temporary_folder

    return ModelProbes(scope.models, scope.plugins, cleanup.enter_context(temporary_folder()))


def pynvml_path() -> str | None:
    spec = find_spec("pynvml")
    return spec.origin if spec else None


def _live_jobs(scope: Scope, facts: dict[str, Any]) -> Iterator[Job]:
    """The probes that can start, given what the survey has told so far."""
    for name in facts.get("present", ()):
        if name in SELF_SUFFICIENT:
            yield Job(name, f"backends.{name}", {})
    survey: Survey | None = facts.get("survey")
    if survey is None:
        return
    for name, package in survey["packages"].items():
        is_probed = package["backends"] or (name in PACKAGES and _only_import_tells(package, survey))
        if package["path"] and is_probed:
            borrowed = next((order["borrowed"] for order in package["orders"] if order["borrowed"]), [])
            yield Job(name, f"backends.{name}", {"borrowed": borrowed, "backends": package["backends"]})
    for module in scope.imports:
        yield Job(f"--import {module}", "native_import", {"module": module})


def _only_import_tells(companion: Package, survey: Survey) -> bool:
    """Whether a companion of torch links cleanly with a release that it is not made for."""
    if "torch" not in survey["packages"] or any(load["problems"] for load in companion["loads"]):
        return False
    pinned = first_group(r"^torch ?\(?==(\d+\.\d+\.)", "\n".join(companion["requires"]))
    installed = survey["packages"]["torch"]["version"] or ""
    return not companion["loads"] or (pinned is not None and not installed.startswith(pinned))


def _why_no_survey(scope: Scope, transcript: Transcript) -> EnvdoctorError:
    step = transcript.steps[-1]
    said = (step["error"] or step["output"]).strip()
    version = first_group(r"envdoctor: too old: Python (\S+)", said)
    if version:
        return InputError(f"{scope.python} is Python {version}, and envdoctor examines 3.8 and newer")
    last_words = "".join(f"\n  {line[:200]}" for line in said.splitlines()[-5:])
    if step["outcome"] == "timeout":
        return EnvdoctorError(
            f"{scope.python} gave no answer in {scope.timeout:g} s. See --timeout.{last_words}"
        )
    if not transcript.started:
        return InputError(f"{scope.python} is not a Python, or does not start{last_words}")
    return EnvdoctorError(f"could not read the environment of {scope.python}{last_words}")
