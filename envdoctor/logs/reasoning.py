"""From a log's known messages and the structure of its end to an explanation."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from envdoctor.catalog.signatures import Role
from envdoctor.logs.ending import fatal_of, is_own_error, last_error, last_restart
from envdoctor.logs.explanation import Explanation
from envdoctor.logs.hits import Hit, mark_optional, preferring_incidents
from envdoctor.logs.ranking import ends_in_a_bug, has_no_known_cause, judge
from envdoctor.logs.scanner import LineScanner
from envdoctor.logs.survival import weigh_by_ending
from envdoctor.logs.tracebacks import Failure, failures_in
from envdoctor.logs.wrapping import Lines, unwrapped

if TYPE_CHECKING:
    from envdoctor.logs.mismatches import Mismatch

# torch has counted the GPUs before it says this, so the driver has worked in the parent.
_IN_A_FORK = (
    r"multiprocess(?:ing)?[/\\](?:process|pool)\.py|DataLoader worker|^Process \S+-\d+:"
    r"|(?:CUDA error|cuda runtime error \(3\) ): initialization error"
)


def explain_hits(hits: list[Hit], last_lines: Lines, head: str) -> Explanation:
    restart = last_restart(hits, last_lines)
    kept = [each for each in last_lines if each[0] > restart]
    lines = unwrapped(kept)
    failures = list(failures_in(lines))
    fatal = fatal_of(failures, lines)
    # The scanner has skipped repeated lines, and has read wrapped ones in pieces.
    start = 0 if restart or lines != kept else fatal.chain[0].first_line if fatal else None
    again = [] if start is None else _scanned([each for each in lines if each[0] >= start])
    better = {(hit.fault, hit.line_number) for hit in again}
    hits = [hit for hit in hits if hit.line_number > restart and (hit.fault, hit.line_number) not in better]
    hits = mark_optional(sorted([*hits, *again], key=lambda hit: hit.line_number))
    if fatal and any(hit.role == Role.NOISE and hit.line_number == fatal.line_number for hit in hits):
        fatal = None
    mismatch, shown = _read_frames(fatal, hits) if fatal else (None, [])
    hits = preferring_incidents([*_not_shadowed(hits, fatal, mismatch), *shown])
    hits = weigh_by_ending(hits, failures, fatal, lines)
    # An installer's summary of a failed build tells less than the build's own error.
    telling = [hit for hit in hits if (hit.fault, hit.role) != ("python.no-wheel", Role.FALLBACK)]
    guess = _guess(hits, fatal, _without_ignored(lines, failures)) if has_no_known_cause(telling) else None
    if guess:
        hits = [*(hits if guess.fault.startswith("python.") else telling), guess]
    hits = _blame_a_fork(hits, lines)
    explanation = judge(hits)
    if not explanation.cause:
        explanation = _without_a_cause(explanation, hits, fatal, lines)
    if not explanation.diagnoses and not explanation.cause_is_unknown:
        return explanation
    from envdoctor.logs.exact import made_exact

    text = "\n".join([*map(str.rstrip, head.splitlines()), *(line for _, line in lines)])
    return made_exact(explanation, fatal, mismatch, text)


def _read_frames(fatal: Failure, hits: list[Hit]) -> tuple[Mismatch | None, list[Hit]]:
    from envdoctor.logs.frames import shown_by_place
    from envdoctor.logs.mismatches import mismatch_in

    mismatch, shown = mismatch_in(fatal), list(filter(None, [shown_by_place(fatal)]))
    if mismatch:
        shown.append(Hit(mismatch.fault, Role.SYMPTOM, mismatch.failure.line_number, mismatch.failure.line))
    elif re.search(r"No module named (?!'transformers_modules)", fatal.message) and all(
        hit.line_number < fatal.line_number for hit in hits if hit.fault and hit.role != Role.FALLBACK
    ):
        shown.append(Hit("python.missing-package", Role.SYMPTOM, fatal.line_number, fatal.line))
    return mismatch, shown


def _not_shadowed(hits: list[Hit], fatal: Failure | None, mismatch: Mismatch | None) -> list[Hit]:
    """A part that a package misses in site-packages, or that only some releases have, is not hidden by a copy."""
    package = fatal.frames[-1].package if fatal and fatal.frames else ""

    def revised(hit: Hit) -> Hit:
        if hit.fault != "python.shadowed-package" or not hit.ambiguous:
            return hit
        if mismatch and mismatch.change and mismatch.failure.line_number == hit.line_number:
            return hit._replace(fault=mismatch.fault, ambiguous=False)
        is_installed = f"named '{package}." in hit.line
        return hit._replace(fault="python.missing-package", ambiguous=False) if is_installed else hit

    return list(map(revised, hits))


def _blame_a_fork(hits: list[Hit], lines: Lines) -> list[Hit]:
    """CUDA refuses to start in a fork of a process that has used it, and says only "initialization error"."""
    refusals = [hit for hit in hits if hit.fault == "driver.not-ready" and "initialization error" in hit.line]
    if not refusals or not any(re.search(_IN_A_FORK, line) for _, line in lines):
        return hits
    return [hit._replace(fault="", role=Role.OWN_BUG) if hit in refusals else hit for hit in hits]


def _guess(hits: list[Hit], fatal: Failure | None, lines: Lines) -> Hit | None:
    """The likeliest fault of a log that has no known message."""
    from envdoctor.logs.frames import last_resort
    from envdoctor.logs.paraphrases import read_paraphrase

    guess = None if fatal and _lacks_a_file(fatal) else read_paraphrase(lines, hits)
    # Of a missing name, the frames know more than the words.
    is_overruled = guess and guess.fault == "python.api-mismatch" and fatal and _is_the_programs(fatal)
    if guess and not is_overruled and not ends_in_a_bug(hits, after=guess):
        return guess
    return last_resort(fatal) if fatal else None


def _without_ignored(lines: Lines, failures: list[Failure]) -> Lines:
    ignored = {each.line_number for each in failures if each.is_ignored}
    return [each for each in lines if each[0] not in ignored]


def _is_the_programs(fatal: Failure) -> bool:
    from envdoctor.logs.mismatches import is_about_a_value

    ends_in_it = bool(fatal.frames) and (is_own_error(fatal) or not fatal.frames[-1].package)
    return ends_in_it or is_about_a_value(fatal)


def _lacks_a_file(fatal: Failure) -> bool:
    """Whether a path was wrong. A name with no suffix is a program that is not installed."""
    return fatal.chain[0].kind == "FileNotFoundError" and bool(
        re.search(r"\.(?!so|dll)\w+'?$", fatal.chain[0].message)
    )


def _scanned(lines: Lines) -> list[Hit]:
    scanner = LineScanner()
    scanner.feed("\n".join(line for _, line in lines).encode())
    return [hit._replace(line_number=lines[hit.line_number - 1][0]) for hit in scanner.finish()]


def _without_a_cause(
    explanation: Explanation, hits: list[Hit], fatal: Failure | None, lines: Lines
) -> Explanation:
    if any(hit.role in (Role.OWN_BUG, Role.STOPPED) for hit in hits):
        return explanation
    if not fatal:
        error = explanation.own_error or last_error(lines, hits)
        return replace(explanation, own_error=error, cause_is_unknown=bool(error))
    error = f"line {fatal.line_number}: {fatal.line}"
    return replace(explanation, own_error=error, cause_is_unknown=not is_own_error(fatal))
