"""Tells what ended a job from what it survived."""

from __future__ import annotations

import re

from envdoctor.catalog.faults import FAULTS, Trait
from envdoctor.catalog.signatures import Role
from envdoctor.logs.hits import WARNING_MARK, Hit
from envdoctor.logs.tracebacks import Failure, caught_failure, quoted_line
from envdoctor.logs.wrapping import Lines

# These say only that another process has failed.
_SECOND_HAND = re.compile(
    r"ChildFailed|CalledProcess|ProcessExited|SystemExit|Signal|EngineDead|BrokenPipe|EOFError|Cancelled|Actor"
    r"|(?i:root cause|see .*above|initialization failed|failed to start|exited unexpectedly|(?:reset|closed) by"
    r"|remote process exit|Watchdog caught|failed to be inspected)"
)
_OWN_KINDS = re.compile(
    r"(?:Key|Name|Syntax|Indentation|ZeroDivision|FileNotFound|FileExists|UnboundLocal|Decode|Index|Recursion)Error$"
)
# A library that could not start leaves a name unset, a list of GPUs empty, or None in place of an object.
_MAY_FOLLOW_A_FAULT = re.compile(
    r"(?i)NoneType|__enter__|name '\w+' is not defined|referenced before"
    r"|gpu|cuda|cudnn|device|nccl|nvcc|\.so\b|\.dll|librar"
)
# A package may lack its own file, and a function that is called wrongly may be of another release.
_MAY_BE_OF_A_PACKAGE = re.compile(r"-packages[/\\]|unexpected keyword argument|missing \d+ required")
_GENERAL_KINDS = (
    r"(?:\w*(?:Runtime|Argument|Internal|Found)|Assertion|Import|OS|Index|Value|Attribute|Type|NotImplemented)Error"
    r"|Exception|"
)
_PROGRESS = re.compile(r"(?i)\b(?:epoch|step|iter(?:ation)?)\W{0,3}\d|\bloss\W{1,3}\d|\bsucceeded\b")
_FINISHED = re.compile(r"(?i)\b(?:done|finished|completed?|succeeded|saved|successfully)\b")
_ERROR_LINE = re.compile(
    r"\b(?:ERROR|FATAL|CRITICAL|FAILED)\b|\[(?:[EF]|[Ee]rror)[\]:]|^[EF]\d{4} |\berror [A-Z]+\d+:|\b(?:fatal|error) +:"
    r"|^CMake Error|^g?make\S*: \*\*\*|build stopped|Error response|error occurred|\bos error \d"
    r"|(?:\b[Ee]rror|[a-z](?:Error|Exception)|\b[Ff]atal): (?!\s*-?\d*\.\d)"  # A fraction is a metric.
)
_RESTART = re.compile(r"(?i)DUE TO (?:JOB REQUEUE|PREEMPTION|NODE FAILURE)|will restart worker group")
_OF_THE_ENDING = re.compile(r"(?i)slurmstepd|srun:|kill|terminat|signal")
# These break a package even if it only warns, so they explain a log that stops after them.
_BREAK_LATER = ("loader.undefined-symbol", "loader.static-tls", "arch.no-kernel-image", "toolkit.not-found")
_OF_WAITING_RANKS = ("nccl.timeout", "host.network")
_WENT_WELL = re.compile(r"(?i)Successfully (?:installed|loaded)|\bloss\W{1,3}\d|epochs completed")
# A job goes on after these, but not as it should.
_LASTING = (
    "python.package-conflict",
    "python.numpy-abi",
    "loader.missing-library",
    "loader.undefined-symbol",
)
_LEAST_LINES_OF_AN_ATTEMPT, _LAST_LINES = 2, 20


def last_restart(hits: list[Hit], lines: Lines) -> int:
    """The line after which the last attempt of a requeued job starts, or 0."""
    marks = sorted(
        {hit.line_number for hit in hits if _RESTART.search(hit.line)}
        | {number for number, line in lines if "DUE TO" in line and _RESTART.search(line)}
    )
    later = [number for number, line in lines if marks and not _OF_THE_ENDING.search(line)]
    enough = later[-_LEAST_LINES_OF_AN_ATTEMPT:][:1]
    return max((mark for mark in marks if enough and mark < enough[0]), default=0)


def fatal_of(failures: list[Failure], lines: Lines) -> Failure | None:
    progress = _progress_before_finishing(lines)
    failures = failures or list(filter(None, [caught_failure(lines)]))
    real = [each for each in failures if not each.is_ignored and (each.frames or each.line_number > progress)]
    first_hand = [each for each in real if not _SECOND_HAND.search(f"{each.kind} {each.message}")]
    # A summary at the end often repeats an exception without its frames.
    candidates = first_hand or real
    same = (each for each in reversed(candidates) if each.frames and each.message == candidates[-1].message)
    return next(same, candidates[-1]) if candidates else None


def last_error(lines: Lines, hits: list[Hit]) -> str | None:
    """The last line that is marked as an error, if it is not a harmless one and the job did not go on after it."""
    harmless = {hit.line_number for hit in hits if hit.role == Role.NOISE}
    passed = {hit.line_number for hit in hits if hit.role == Role.SUCCESS}
    for number, line in reversed(lines[-_LAST_LINES:]):
        mark = len(line.split()) > 1 and _ERROR_LINE.search(line)
        if mark and number not in harmless and not re.search(WARNING_MARK, line[: mark.start()]):
            return f"line {number}: {quoted_line(line)}"
        if number in passed or _PROGRESS.search(line) or _FINISHED.search(line):
            return None
    return None


def is_own_error(failure: Failure) -> bool:
    """Whether it is plainly a mistake in the program or its data."""
    if any(_MAY_FOLLOW_A_FAULT.search(each.message) for each in failure.chain):
        return False
    if _MAY_BE_OF_A_PACKAGE.search(failure.message):
        return False
    in_package = bool(failure.frames and failure.frames[-1].package)
    is_in_own_code = bool(failure.frames) and not in_package and failure.kind in ("ValueError", "TypeError")
    is_importing = in_package and any(each.package and each.function == "<module>" for each in failure.frames)
    return not is_importing and (bool(_OWN_KINDS.search(failure.kind)) or is_in_own_code)


def weigh_by_ending(
    hits: list[Hit], failures: list[Failure], fatal: Failure | None, lines: Lines
) -> list[Hit]:
    """The hits, where those that the job survived are only hints, and warnings that came true are more."""
    if not fatal:
        return _without_a_traceback(hits, lines)
    start = fatal.chain[0].first_line
    in_chain = [hit for hit in hits if hit.line_number >= start and hit.role <= Role.SYMPTOM]
    is_own = is_own_error(fatal) or any(hit.role == Role.OWN_BUG for hit in hits)
    has_cause = any(
        hit.role == Role.CAUSE and Trait.AT_RUN_TIME not in FAULTS[hit.fault].traits for hit in in_chain
    )
    progress = next(
        (number for number, line in reversed(lines) if number < start and _PROGRESS.search(line)), 0
    )
    caught = {
        number
        for each in failures
        if each.frames and each.line_number < start and each.process == fatal.process
        for number in range(each.first_line, each.line_number + 1)
    }
    is_building = any(re.search(r"setup\.py|<string>|setuptools|pip", frame.path) for frame in fatal.frames)
    lacks_a_module = fatal.kind == "ModuleNotFoundError" and not is_building
    is_unrelated = lacks_a_module or (fatal.frames and not in_chain and not _may_follow_a_fallback(fatal))
    cannot_load = any(
        hit.fault.startswith("loader.") and hit.line_number < fatal.line_number for hit in in_chain
    )
    packages = {frame.package for frame in fatal.frames} - {""}

    def is_about_it(hit: Hit) -> bool:
        return (
            hit.is_warning and hit.fault.startswith("loader.") and any(each in hit.line for each in packages)
        )

    def weighed(hit: Hit) -> Hit:
        if hit.line_number == fatal.line_number and hit.role == Role.HINT and not in_chain:
            return hit._replace(role=Role.SYMPTOM)  # What is often only a warning has ended this job.
        if hit.role == Role.FALLBACK and hit.line_number < start and is_unrelated:
            return hit._replace(role=Role.HINT)
        if hit.fault == "python.missing-package" and hit.line_number == fatal.line_number and cannot_load:
            return hit._replace(role=Role.HINT)  # A library takes any failed import for a missing package.
        if is_own and hit.line_number > fatal.line_number and hit.fault in _OF_WAITING_RANKS:
            return hit._replace(role=Role.HINT)
        if hit.line_number >= start:  # An import that failed with a warning makes names go missing later.
            if hit.line_number > fatal.line_number and fatal.frames and hit.line == "Killed":
                return hit._replace(role=Role.HINT)  # A server that has failed kills its own processes.
            is_explained = hit.fault == "python.package-conflict" and any(map(is_about_it, hits))
            return hit._replace(role=max(hit.role, Role.SYMPTOM)) if is_explained else hit
        if (
            hit.role <= Role.SYMPTOM
            and (is_own or has_cause)
            and (hit.line_number < progress or hit.line_number in caught)
        ):
            return hit._replace(role=Role.HINT)
        if (
            hit.fault == "python.no-wheel" and fatal.frames and not is_building
        ):  # The installer ran before the program.
            return hit._replace(role=Role.HINT) if in_chain else hit
        if (
            hit.is_warning
            and not is_own
            and hit.line_number > progress
            and (is_about_it(hit) or not in_chain)
        ):
            return hit._replace(role=Role.CAUSE if is_about_it(hit) else Role.SYMPTOM)
        return hit

    return list(map(weighed, hits))


def _may_follow_a_fallback(failure: Failure) -> bool:
    """Code that needs a GPU raises Python's general exceptions. A library's own kind names another problem."""
    return any(
        re.fullmatch(_GENERAL_KINDS, each.kind) or _MAY_FOLLOW_A_FAULT.search(f"{each.kind} {each.message}")
        for each in failure.chain
    )


def _without_a_traceback(hits: list[Hit], lines: Lines) -> list[Hit]:
    if not lines:
        return hits
    progress = _progress_before_finishing(lines)
    last_number, last_line = lines[-1]
    went_well = _WENT_WELL.search(last_line) and not _ERROR_LINE.search(last_line)
    # Colab and Jupyter log all that a dying process wrote as warnings.
    has_died = any("KernelRestarter" in line for _, line in lines[-_LAST_LINES:])
    is_unexplained = last_error(lines, hits) and all(hit.role > Role.SYMPTOM for hit in hits)
    last = lines[-_LAST_LINES // 2 :]
    at_work = [number for number, line in last if _PROGRESS.search(line) or _FINISHED.search(line)]
    end = max(at_work, default=last[0][0] - 1)

    def weighed(hit: Hit) -> Hit:
        if went_well and hit.line_number < last_number and _may_pass(hit):
            return hit._replace(role=Role.HINT)
        if hit.line_number < progress and hit.fault == "gpu.out-of-memory":
            return hit._replace(role=Role.HINT)
        came_true = hit.line_number > end and (is_unexplained or hit.fault in _BREAK_LATER)
        return hit._replace(role=Role.SYMPTOM) if hit.is_warning and (has_died or came_true) else hit

    return list(map(weighed, hits))


def _may_pass(hit: Hit) -> bool:
    """Whether it is an error that leaves no harm in a job that has gone on."""
    if not hit.fault or hit.role not in (Role.CAUSE, Role.SYMPTOM):
        return False
    return hit.fault not in _LASTING and Trait.FALLS_BACK_TO_CPU not in FAULTS[hit.fault].traits


def _progress_before_finishing(lines: Lines) -> int:
    """The last line that shows the job at work, if the log's own last line says that it finished. Otherwise 0."""
    if not lines or not _FINISHED.search(lines[-1][1]):
        return 0
    return max((number for number, line in lines[-_LAST_LINES:] if _PROGRESS.search(line)), default=0)
