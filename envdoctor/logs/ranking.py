"""Weighs a log's hits against each other, to put the root cause first."""

from __future__ import annotations

import re
from typing import NamedTuple

from envdoctor.catalog.faults import FAULTS, Trait
from envdoctor.catalog.signatures import Role
from envdoctor.findings import SEVERITIES, Severity
from envdoctor.logs.explanation import Explanation
from envdoctor.logs.hits import Hit
from envdoctor.logs.plugins import resolve_plugins
from envdoctor.logs.wording import diagnose

_NEAR = 8  # Lines.
_ON_PURPOSE = r"Assertion `|GGML_ASSERT|Check failed"  # Each of these aborts.
_ABORT = r"(?i)abo?rt|(?:signal |-)6\b|\b134\b"
# An IndexError may be gpus[0], and a ValueError may be about the device that is missing.
_PROGRAMMING_ERROR = (
    r"(?:Key|Syntax|Type|ZeroDivision|FileNotFound|UnboundLocal|Decode)Error|NameError(?!.*(?:cuda|_C\b|_ext))"
    r"|(?:Value|Attribute)Error: (?!.*(?i:gpu|cuda|cudnn|device|nccl|NoneType|fp16))"
)


class _Candidate(NamedTuple):
    fault: str
    role: Role
    hits: list[Hit]  # The most informative hit is first.

    @property
    def first_line(self) -> int:
        return self.hits[0].line_number

    @property
    def lines(self) -> set[int]:
        return {hit.line_number for hit in self.hits}

    def explains(self, other: _Candidate) -> bool:
        """Whether the other's message leaves causes open, and this is one of them."""
        return (
            self is not other
            and other.hits[0].ambiguous
            and any(self.fault in cause.confirmed_by for cause in FAULTS[other.fault].causes)
        )


def judge(hits: list[Hit]) -> Explanation:
    hits = _without_scheduler_kills(_downgrade_if_passed(resolve_plugins(hits)))
    own_bug = next((hit for hit in hits if hit.role == Role.OWN_BUG), None)
    if own_bug:
        hits = [hit for hit in hits if not _follows_from(own_bug, hit)]
    own_error = own_bug or _unexplained_failure(hits)
    if own_error and re.search(_ON_PURPOSE, own_error.line):
        hits = [hit for hit in hits if hit.fault != "host.native-crash" or not re.search(_ABORT, hit.line)]

    gathered = _one_role_per_line(_promote_explainers(_gather(hits)))
    candidates = sorted(gathered, key=lambda candidate: _weight(candidate, gathered))
    if not candidates or not _is_the_failure(candidates[0], own_error):
        diagnoses = [diagnose(*_as_secondary(candidate)) for candidate in candidates]
    else:
        root, *others = candidates
        consequences = [candidate for candidate in others if _is_consequence(root, candidate)]
        diagnoses = [
            diagnose(root.fault, "error", root.hits, [candidate.hits[0] for candidate in consequences])
        ]
        diagnoses += [
            diagnose(*_as_secondary(candidate)) for candidate in others if candidate not in consequences
        ]
        own_error = own_bug
    diagnoses.sort(key=lambda diagnosis: SEVERITIES.index(diagnosis.finding.severity))
    return Explanation(tuple(diagnoses), own_error.quoted() if own_error else None)


def has_no_known_cause(hits: list[Hit]) -> bool:
    """Whether no known message says more than that the program crashed."""
    informative = (Role.CAUSE, Role.FALLBACK, Role.SYMPTOM, Role.OWN_BUG, Role.SUCCESS)
    return all(hit.role not in informative or hit.fault == "host.native-crash" for hit in hits)


def ends_in_a_bug(hits: list[Hit], after: Hit) -> bool:
    failure = _unexplained_failure(hits)
    return bool(failure and failure.line_number > after.line_number and _is_a_programming_error(failure))


def _downgrade_if_passed(hits: list[Hit]) -> list[Hit]:
    """The hits, with those before a success reduced to hints. TensorRT logs errors for tactics that it skips."""
    if any(hit.role == Role.FAILURE for hit in hits):
        return hits
    passed_at = max((hit.line_number for hit in hits if hit.role == Role.SUCCESS), default=0)
    return [
        hit._replace(role=max(hit.role, Role.HINT)) if hit.line_number < passed_at else hit for hit in hits
    ]


def _without_scheduler_kills(hits: list[Hit]) -> list[Hit]:
    """The hits, without any "Killed" after a scheduler stopped the job. Those don't mean a lack of memory."""
    stop = next((hit for hit in hits if hit.role == Role.STOPPED), None)
    if stop is None:
        return hits
    return [hit for hit in hits if hit.line_number < stop.line_number or not _is_a_bare_kill(hit)]


def _is_a_bare_kill(hit: Hit) -> bool:
    return hit.fault == "host.out-of-memory" and hit.role == Role.SYMPTOM


def _follows_from(own_bug: Hit, hit: Hit) -> bool:
    """Whether a hit is a consequence of the program's own bug.

    A failed assertion in a kernel makes every later CUDA call fail, and may be printed after those failures.
    """
    if hit.fault in ("gpu.library-init", "host.native-crash") or "cublasCreate" in hit.line:
        return True
    if _is_a_bare_kill(hit):  # Launchers kill the workers that are left.
        return True
    distance = hit.line_number - own_bug.line_number
    return distance >= 0 and (
        hit.fault == "gpu.memory-fault" or (hit.role == Role.SYMPTOM and distance <= _NEAR)
    )


def _unexplained_failure(hits: list[Hit]) -> Hit | None:
    explained = {hit.line_number for hit in hits if hit.fault}
    failures = [
        hit for hit in hits if hit.role in (Role.FAILURE, Role.STOPPED) and hit.line_number not in explained
    ]
    return failures[-1] if failures else None


def _gather(hits: list[Hit]) -> list[_Candidate]:
    by_fault: dict[str, list[Hit]] = {}
    for hit in sorted(hits, key=lambda hit: (hit.role, hit.ambiguous)):
        if hit.fault:
            by_fault.setdefault(hit.fault, []).append(hit)
    return [_Candidate(fault, group[0].role, group) for fault, group in by_fault.items()]


def _promote_explainers(candidates: list[_Candidate]) -> list[_Candidate]:
    """The candidates, where each has the best role of the failures that it explains."""
    promoted = []
    for candidate in candidates:
        roles = [other.role for other in candidates if candidate.explains(other)]
        promoted.append(candidate._replace(role=min([candidate.role, *roles])))
    return promoted


def _one_role_per_line(candidates: list[_Candidate]) -> list[_Candidate]:
    """The candidates, without a hint that is also known noise, and without noise that is also a failure."""
    overruled_by = {Role.HINT: {Role.NOISE}, Role.NOISE: {Role.CAUSE, Role.FALLBACK, Role.SYMPTOM}}
    return [
        candidate
        for candidate in candidates
        if not any(
            other.role in overruled_by.get(candidate.role, ()) and candidate.lines <= other.lines
            for other in candidates
        )
    ]


def _weight(candidate: _Candidate, candidates: list[_Candidate]) -> tuple[int, ...]:
    fault = FAULTS[candidate.fault]
    is_a_runtime_cause = candidate.role == Role.CAUSE and Trait.AT_RUN_TIME in fault.traits
    is_explained = any(other.explains(candidate) for other in candidates)
    return (candidate.role, is_explained, candidate.first_line if is_a_runtime_cause else 0, fault.rank)


def _is_the_failure(candidate: _Candidate, own_error: Hit | None) -> bool:
    """Whether this stopped the program. A fallback to the CPU did not, if the program then hit its own bug."""
    if candidate.role == Role.FALLBACK and own_error:
        return own_error.role != Role.OWN_BUG and not _is_a_programming_error(own_error)
    return candidate.role <= Role.SYMPTOM


def _is_a_programming_error(hit: Hit) -> bool:
    # Native bindings raise TypeError when a library returns a null pointer.
    return bool(re.search(_PROGRAMMING_ERROR, hit.line)) and "nullptr" not in hit.line


def _is_consequence(root: _Candidate, other: _Candidate) -> bool:
    if other.role > Role.SYMPTOM:
        return False
    on_the_same_line = other.first_line in root.lines
    comes_after = other.role == Role.SYMPTOM and other.first_line >= root.first_line
    return on_the_same_line or comes_after or root.explains(other)


def _as_secondary(candidate: _Candidate) -> tuple[str, Severity, list[Hit]]:
    severities: dict[Role, Severity] = {Role.CAUSE: "error", Role.NOISE: "info"}
    return candidate.fault, severities.get(candidate.role, "warning"), candidate.hits
