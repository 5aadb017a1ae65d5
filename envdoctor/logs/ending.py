"""Finds the error that ended a job."""

from __future__ import annotations

import re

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
MAY_FOLLOW_A_FAULT = re.compile(
    r"(?i)NoneType|__enter__|name '\w+' is not defined|referenced before"
    r"|gpu|cuda|cudnn|device|nccl|nvcc|\.so\b|\.dll|librar"
)
# A package may lack its own file, and a function that is called wrongly may be of another release.
_MAY_BE_OF_A_PACKAGE = re.compile(r"-packages[/\\]|unexpected keyword argument|missing \d+ required")
PROGRESS = re.compile(r"(?i)\b(?:epoch|step|iter(?:ation)?)\W{0,3}\d|\bloss\W{1,3}\d|\bsucceeded\b")
FINISHED = re.compile(r"(?i)\b(?:done|finished|completed?|succeeded|saved|successfully)\b")
ERROR_LINE = re.compile(
    r"\b(?:ERROR|FATAL|CRITICAL|FAILED)\b|\[(?:[EF]|[Ee]rror)[\]:]|^[EF]\d{4} |\berror [A-Z]+\d+:|\b(?:fatal|error) +:"
    r"|^CMake Error|^g?make\S*: \*\*\*|build stopped|Error response|error occurred|\bos error \d"
    r"|(?:\b[Ee]rror|[a-z](?:Error|Exception)|\b[Ff]atal): (?!\s*-?\d*\.\d)"  # A fraction is a metric.
)
_RESTART = re.compile(r"(?i)DUE TO (?:JOB REQUEUE|PREEMPTION|NODE FAILURE)|will restart worker group")
_OF_THE_ENDING = re.compile(r"(?i)slurmstepd|srun:|kill|terminat|signal")
_LEAST_LINES_OF_AN_ATTEMPT, LAST_LINES = 2, 20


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
    progress = progress_before_finishing(lines)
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
    for number, line in reversed(lines[-LAST_LINES:]):
        mark = len(line.split()) > 1 and ERROR_LINE.search(line)
        if mark and number not in harmless and not re.search(WARNING_MARK, line[: mark.start()]):
            return f"line {number}: {quoted_line(line)}"
        if number in passed or PROGRESS.search(line) or FINISHED.search(line):
            return None
    return None


def is_own_error(failure: Failure) -> bool:
    """Whether it is plainly a mistake in the program or its data."""
    if any(MAY_FOLLOW_A_FAULT.search(each.message) for each in failure.chain):
        return False
    if _MAY_BE_OF_A_PACKAGE.search(failure.message):
        return False
    in_package = bool(failure.frames and failure.frames[-1].package)
    is_in_own_code = bool(failure.frames) and not in_package and failure.kind in ("ValueError", "TypeError")
    is_importing = in_package and any(each.package and each.function == "<module>" for each in failure.frames)
    return not is_importing and (bool(_OWN_KINDS.search(failure.kind)) or is_in_own_code)


def progress_before_finishing(lines: Lines) -> int:
    """The last line that shows the job at work, if the log's own last line says that it finished. Otherwise 0."""
    if not lines or not FINISHED.search(lines[-1][1]):
        return 0
    return max((number for number, line in lines[-LAST_LINES:] if PROGRESS.search(line)), default=0)
