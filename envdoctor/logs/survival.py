"""Weighs a log's hits by its end: an error that the job survived counts less, and a warning that came true more."""

from __future__ import annotations

import re

from envdoctor.catalog.faults import FAULTS, Trait
from envdoctor.catalog.signatures import Role
from envdoctor.logs.ending import (
    ERROR_LINE,
    FINISHED,
    LAST_LINES,
    MAY_FOLLOW_A_FAULT,
    PROGRESS,
    is_own_error,
    last_error,
    progress_before_finishing,
)
from envdoctor.logs.hits import Hit
from envdoctor.logs.tracebacks import Failure
from envdoctor.logs.wrapping import Lines

_GENERAL_KINDS = (
    r"(?:\w*(?:Runtime|Argument|Internal|Found)|Assertion|Import|OS|Index|Value|Attribute|Type|NotImplemented)Error"
    r"|Exception|"
)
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


def weigh_by_ending(
    hits: list[Hit], failures: list[Failure], fatal: Failure | None, lines: Lines
) -> list[Hit]:
    if not fatal:
        return _without_a_traceback(hits, lines)
    ending = _Ending(hits, failures, fatal, lines)
    return [hit._replace(role=ending.role_of(hit)) for hit in hits]


class _Ending:
    """A fatal exception with its chain, and what the job did before it."""

    def __init__(self, hits: list[Hit], failures: list[Failure], fatal: Failure, lines: Lines) -> None:
        self.hits, self.fatal = hits, fatal
        self.start = fatal.chain[0].first_line
        self.errors = [hit for hit in hits if hit.line_number >= self.start and hit.role <= Role.SYMPTOM]
        self.is_own = is_own_error(fatal) or any(hit.role == Role.OWN_BUG for hit in hits)
        self.is_building = any(
            re.search(r"setup\.py|<string>|setuptools|pip", each.path) for each in fatal.frames
        )
        before = (each for each in reversed(lines) if each[0] < self.start)
        self.progress = next((number for number, line in before if PROGRESS.search(line)), 0)
        self.caught = {
            number
            for each in failures
            if each.frames and each.line_number < self.start and each.process == fatal.process
            for number in range(each.first_line, each.line_number + 1)
        }

    def role_of(self, hit: Hit) -> Role:
        if hit.line_number < self.start:
            return self._role_before(hit)
        if hit.line_number == self.fatal.line_number and hit.role == Role.HINT and not self.errors:
            return Role.SYMPTOM  # What is often only a warning has ended this job.
        if self._is_a_consequence(hit):
            return Role.HINT
        # An import that failed with a warning makes names go missing later.
        is_explained = hit.fault == "python.package-conflict" and any(
            map(self._warns_of_its_package, self.hits)
        )
        return max(hit.role, Role.SYMPTOM) if is_explained else hit.role

    def _is_a_consequence(self, hit: Hit) -> bool:
        last = self.fatal.line_number
        if hit.line_number == last:  # A library takes any failed import for a missing package.
            cannot_load = any(
                each.fault.startswith("loader.") and each.line_number < last for each in self.errors
            )
            return cannot_load and hit.fault == "python.missing-package"
        # A server that has failed kills its own processes.
        is_killed = bool(self.fatal.frames) and hit.line == "Killed"
        return hit.line_number > last and (is_killed or (self.is_own and hit.fault in _OF_WAITING_RANKS))

    def _role_before(self, hit: Hit) -> Role:
        if (hit.role == Role.FALLBACK and self._needs_no_gpu()) or self._was_survived(hit):
            return Role.HINT
        if hit.fault == "python.no-wheel" and self.fatal.frames and not self.is_building:
            return Role.HINT if self.errors else hit.role  # The installer ran before the program.
        if not hit.is_warning or self.is_own or hit.line_number <= self.progress:
            return hit.role
        if self._warns_of_its_package(hit):
            return Role.CAUSE
        return hit.role if self.errors else Role.SYMPTOM

    def _needs_no_gpu(self) -> bool:
        """Whether the exception would have come with a GPU too."""
        if self.fatal.kind == "ModuleNotFoundError" and not self.is_building:
            return True
        return bool(self.fatal.frames) and not self.errors and not _may_follow_a_fallback(self.fatal)

    def _was_survived(self, hit: Hit) -> bool:
        has_a_cause = self.is_own or any(
            each.role == Role.CAUSE and Trait.AT_RUN_TIME not in FAULTS[each.fault].traits
            for each in self.errors
        )
        went_on = hit.line_number < self.progress or hit.line_number in self.caught
        return hit.role <= Role.SYMPTOM and has_a_cause and went_on

    def _warns_of_its_package(self, hit: Hit) -> bool:
        packages = filter(None, (frame.package for frame in self.fatal.frames))
        return (
            hit.is_warning and hit.fault.startswith("loader.") and any(each in hit.line for each in packages)
        )


def _may_follow_a_fallback(failure: Failure) -> bool:
    """Code that needs a GPU raises Python's general exceptions. A library's own kind names another problem."""
    return any(
        re.fullmatch(_GENERAL_KINDS, each.kind) or MAY_FOLLOW_A_FAULT.search(f"{each.kind} {each.message}")
        for each in failure.chain
    )


def _without_a_traceback(hits: list[Hit], lines: Lines) -> list[Hit]:
    if not lines:
        return hits
    progress = progress_before_finishing(lines)
    last_number, last_line = lines[-1]
    went_well = _WENT_WELL.search(last_line) and not ERROR_LINE.search(last_line)
    # Colab and Jupyter log all that a dying process wrote as warnings.
    has_died = any("KernelRestarter" in line for _, line in lines[-LAST_LINES:])
    is_unexplained = last_error(lines, hits) and all(hit.role > Role.SYMPTOM for hit in hits)
    last = lines[-LAST_LINES // 2 :]
    at_work = [number for number, line in last if PROGRESS.search(line) or FINISHED.search(line)]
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
