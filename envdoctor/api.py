"""The Python API, which the command line uses too."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any, Iterable, Mapping, Sequence

from envdoctor.collect.collector import DEFAULT_TIMEOUT, Progress, Scope, collect
from envdoctor.collect.interpreter import find_python
from envdoctor.collect.snapshot import Question, Snapshot
from envdoctor.errors import EnvdoctorError, InputError, UnusableError

if TYPE_CHECKING:
    from envdoctor.report import Report

LONGEST_TIMEOUT = 24 * 3600


def check(
    python: str | os.PathLike[str] | None = None,
    *,
    image: str | None = None,
    env: Mapping[str, str] | None = None,
    pull: bool = False,
    snapshot: str | os.PathLike[str] | None = None,
    quick: bool = False,
    require: Iterable[str] = (),
    ignore: Iterable[str] = (),
    imports: Iterable[str] = (),
    models: Iterable[str | os.PathLike[str]] = (),
    plugins: Iterable[str | os.PathLike[str]] = (),
    gpus: Iterable[str] = (),
    driver: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
) -> Report:
    """Examines an environment, by default the calling interpreter's, or judges a saved `snapshot` again.

    The arguments are the options of `envdoctor check`. Nothing that is examined is imported into this process.
    """
    if python == "":
        raise InputError("--python is empty")
    question = ask(quick=quick, require=require, ignore=ignore, gpus=gpus, driver=driver)
    modules = _names("--import", imports)
    model_files, plugin_files = _files("--model", models), _files("--plugin", plugins)
    if image is None and (env or pull):
        raise InputError("--env and --pull go with --image")
    if snapshot is not None:
        if python or image or modules or model_files or plugin_files:
            raise InputError(
                "--from can't examine more: leave out --python, --image, --import, --model and --plugin"
            )
        return _replay(snapshot, question)
    for module in modules:
        if not all(part.isidentifier() for part in module.split(".")):
            raise InputError(f"--import takes the name of a module, and {module!r} is none")
    if not 0 < timeout <= LONGEST_TIMEOUT:
        raise InputError(f"--timeout takes seconds, above 0 and up to {LONGEST_TIMEOUT}")
    scope = Scope(os.fspath(python or ""), modules, models=model_files, plugins=plugin_files, timeout=timeout)
    if image is not None:
        from envdoctor.containers.examine import collect_in_image

        found = collect_in_image(image, scope, question, env or {}, pull, _preparing(progress))
        report = _judge(found, question)
        report.given_variables = dict(env or {})
        return report
    scope = scope._replace(python=find_python(python or sys.executable), is_this_process=python is None)
    return examine(scope, question, progress)


def require(*backends: str, **options: Any) -> Report:
    """Like `check`, and raises UnusableError, which holds the findings, unless each backend is usable."""
    if not backends:
        raise InputError("require() takes at least one backend")
    report = check(require=backends, **options)
    if not report.is_complete:
        raise EnvdoctorError(report.findings[0].summary)
    if not report.passed:
        raise UnusableError(report)
    return report


def examine(scope: Scope, question: Question, progress: Progress | None = None) -> Report:
    return _judge(collect(scope, question, _preparing(progress)), question)


def _preparing(progress: Progress | None) -> Progress:
    def meanwhile(activities: Sequence[str]) -> None:
        import_module("envdoctor.report")  # While the probes work, it costs no time.
        if progress:
            progress(activities)

    return meanwhile


def ask(
    quick: bool = False,
    require: Iterable[str] = (),
    ignore: Iterable[str] = (),
    gpus: Iterable[str] = (),
    driver: str | None = None,
) -> Question:
    """Refuses bad input before any work is done."""
    question: Question = {
        "quick": quick,
        "require": _names("--require", require),
        "ignore": _names("--ignore", ignore),
        "gpus": _names("--gpu", gpus),
        "driver": None if driver is None else str(driver),
    }
    if question["require"] or question["ignore"]:
        from envdoctor.catalog.backends import backend
        from envdoctor.catalog.faults import fault

        question["require"] = [backend(name).name for name in question["require"]]
        question["ignore"] = [fault(name).id for name in question["ignore"]]
    if question["gpus"] or question["driver"] is not None:
        from envdoctor.rules.hardware import imagined_hardware

        imagined_hardware(question["gpus"], question["driver"])
    return question


def _names(option: str, given: Iterable[object]) -> list[str]:
    """One name may stand for a list of one, and commas may separate several."""
    values = [given] if isinstance(given, (str, int, float)) else list(given)
    names = list(filter(None, (name.strip() for value in values for name in str(value).split(","))))
    if values and not names:  # As from a variable that is not set. Passing over it would pass the check.
        raise InputError(f"{option} is empty")
    return list(dict.fromkeys(names))


def _files(option: str, given: Iterable[str | os.PathLike[str]]) -> list[str]:
    paths = [given] if isinstance(given, (str, os.PathLike)) else list(given)
    for path in paths:
        if not os.path.isfile(path):
            raise InputError(f"{option} {path}: {'not a file' if os.path.exists(path) else 'no such file'}")
        if not os.access(path, os.R_OK):
            raise InputError(f"{option} {path}: permission denied")
    return list(dict.fromkeys(map(os.path.abspath, paths)))


def _replay(path: str | os.PathLike[str], question: Question) -> Report:
    from envdoctor.bundles.snapshots import load_snapshot

    snapshot = load_snapshot(path)
    before = snapshot["question"]
    hardware = question if question["gpus"] or question["driver"] else before
    merged = ask(
        quick=question["quick"] or before["quick"],
        require=question["require"] or before["require"],
        ignore=question["ignore"],
        gpus=hardware["gpus"],
        driver=hardware["driver"],
    )
    return _judge(snapshot, merged)


def _judge(snapshot: Snapshot, question: Question) -> Report:
    from envdoctor.report import Report

    return Report(snapshot, question)
