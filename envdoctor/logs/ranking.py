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

_ABORT = r"(?i)abo?rt|(?:signal |-)6\b|\b134\b"
# An IndexError may be gpus[0], and a ValueError may be about the device that is missing.
_PROGRAMMING_ERROR = (
    r"(?:Key|Name|Syntax|Type|ZeroDivision|FileNotFound|UnboundLocal|Decode)Error"
    r"|(?:Value|Attribute)Error: (?!.*(?i:gpu|cuda|cudnn|device|nccl|NoneType))"
)


class _Suspect(NamedTuple):
    fault: str
    role: Role
    hits: list[Hit]
    """The most telling first."""

    @property
    def first_line(self) -> int:
        return self.hits[0].line_number

    @property
    def lines(self) -> set[int]:
        return {hit.line_number for hit in self.hits}

    def explains(self, other: _Suspect) -> bool:
        """Whether the other's message leaves causes open, and this is one of them."""
        return (
            self is not other
            and other.hits[0].ambiguous
            and any(self.fault in cause.confirmed_by for cause in FAULTS[other.fault].causes)
        )


def judge(hits: list[Hit]) -> Explanation:
    hits = _without_ordered_kills(_forgive_if_passed(resolve_plugins(hits)))
    own_bug = next((hit for hit in hits if hit.role == Role.OWN_BUG), None)
    if own_bug:
        hits = [hit for hit in hits if not _follows_from(own_bug, hit)]
    own_error = own_bug or _unexplained_failure(hits)
    if own_error and "Assertion `" in own_error.line:  # A failed assert() aborts on purpose.
        hits = [hit for hit in hits if hit.fault != "host.native-crash" or not re.search(_ABORT, hit.line)]

    gathered = _one_reading_each(_promote_explainers(_gather(hits)))
    suspects = sorted(gathered, key=lambda suspect: _weight(suspect, gathered))
    if not suspects or not _is_the_failure(suspects[0], own_error):
        diagnoses = [diagnose(*_as_aside(suspect)) for suspect in suspects]
    else:
        root, *others = suspects
        consequences = [suspect for suspect in others if _is_consequence(root, suspect)]
        diagnoses = [diagnose(root.fault, "error", root.hits, [suspect.hits[0] for suspect in consequences])]
        diagnoses += [diagnose(*_as_aside(suspect)) for suspect in others if suspect not in consequences]
        own_error = own_bug
    diagnoses.sort(key=lambda diagnosis: SEVERITIES.index(diagnosis.finding.severity))
    return Explanation(tuple(diagnoses), own_error.quoted() if own_error else None)


def leaves_room_for_a_paraphrase(hits: list[Hit]) -> bool:
    """Whether no known message says more than that the program crashed."""
    telling = (Role.CAUSE, Role.FALLBACK, Role.SYMPTOM, Role.OWN_BUG, Role.SUCCESS)
    return all(hit.role not in telling or hit.fault == "host.native-crash" for hit in hits)


def ends_in_a_bug(hits: list[Hit], after: Hit) -> bool:
    failure = _unexplained_failure(hits)
    return (
        failure is not None and failure.line_number > after.line_number and _is_a_programming_error(failure)
    )


def _forgive_if_passed(hits: list[Hit]) -> list[Hit]:
    """TensorRT logs errors for tactics that it then does without."""
    if any(hit.role == Role.FAILURE for hit in hits):
        return hits
    passed_at = max((hit.line_number for hit in hits if hit.role == Role.SUCCESS), default=0)
    return [
        hit._replace(role=max(hit.role, Role.HINT)) if hit.line_number < passed_at else hit for hit in hits
    ]


def _without_ordered_kills(hits: list[Hit]) -> list[Hit]:
    """A bare "Killed" suggests a lack of memory only while nobody has said why."""
    stop = next((hit for hit in hits if hit.role == Role.STOPPED), None)
    return [
        hit for hit in hits if not (stop and hit.line_number >= stop.line_number and _is_a_bare_kill(hit))
    ]


def _is_a_bare_kill(hit: Hit) -> bool:
    return hit.fault == "host.out-of-memory" and hit.role == Role.SYMPTOM


def _follows_from(own_bug: Hit, hit: Hit) -> bool:
    """A failed assertion in a kernel makes every later CUDA call fail, and may be printed after them."""
    if hit.fault in ("gpu.library-init", "host.native-crash"):
        return True
    if _is_a_bare_kill(hit):  # Launchers kill the workers that are left.
        return True
    return hit.fault == "gpu.memory-fault" and hit.line_number >= own_bug.line_number


def _unexplained_failure(hits: list[Hit]) -> Hit | None:
    explained = {hit.line_number for hit in hits if hit.fault}
    failures = [
        hit for hit in hits if hit.role in (Role.FAILURE, Role.STOPPED) and hit.line_number not in explained
    ]
    return failures[-1] if failures else None


def _gather(hits: list[Hit]) -> list[_Suspect]:
    by_fault: dict[str, list[Hit]] = {}
    for hit in sorted(hits, key=lambda hit: (hit.role, hit.ambiguous)):
        if hit.fault:
            by_fault.setdefault(hit.fault, []).append(hit)
    return [_Suspect(fault, group[0].role, group) for fault, group in by_fault.items()]


def _promote_explainers(suspects: list[_Suspect]) -> list[_Suspect]:
    """A mere warning becomes the cause when something that it explains has failed."""
    return [
        suspect._replace(
            role=min([suspect.role, *(other.role for other in suspects if suspect.explains(other))])
        )
        for suspect in suspects
    ]


def _one_reading_each(suspects: list[_Suspect]) -> list[_Suspect]:
    """A line that is both a hint and known noise is noise, unless it turned out to matter."""
    overruled_by = {Role.HINT: {Role.NOISE}, Role.NOISE: {Role.CAUSE, Role.FALLBACK, Role.SYMPTOM}}
    return [
        suspect
        for suspect in suspects
        if not any(
            other.role in overruled_by.get(suspect.role, ()) and suspect.lines <= other.lines
            for other in suspects
        )
    ]


def _weight(suspect: _Suspect, suspects: list[_Suspect]) -> tuple[int, ...]:
    fault = FAULTS[suspect.fault]
    is_a_runtime_cause = suspect.role == Role.CAUSE and Trait.AT_RUN_TIME in fault.traits
    is_explained = any(other.explains(suspect) for other in suspects)
    return (suspect.role, is_explained, suspect.first_line if is_a_runtime_cause else 0, fault.rank)


def _is_the_failure(suspect: _Suspect, own_error: Hit | None) -> bool:
    """Doing without the GPU is not what went wrong, if the program then hit a bug of its own."""
    if suspect.role == Role.FALLBACK and own_error:
        return own_error.role != Role.OWN_BUG and not _is_a_programming_error(own_error)
    return suspect.role <= Role.SYMPTOM


def _is_a_programming_error(hit: Hit) -> bool:
    # Native bindings raise TypeError when a library hands them nothing.
    return bool(re.search(_PROGRAMMING_ERROR, hit.line)) and "nullptr" not in hit.line


def _is_consequence(root: _Suspect, other: _Suspect) -> bool:
    if other.role > Role.SYMPTOM:
        return False
    on_the_same_line = other.first_line in root.lines
    comes_after = other.role == Role.SYMPTOM and other.first_line >= root.first_line
    return on_the_same_line or comes_after or root.explains(other)


def _as_aside(suspect: _Suspect) -> tuple[str, Severity, list[Hit]]:
    severities: dict[Role, Severity] = {Role.CAUSE: "error", Role.NOISE: "info"}
    return suspect.fault, severities.get(suspect.role, "warning"), suspect.hits
