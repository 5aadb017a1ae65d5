"""Puts a log's packages, versions and operating system into its findings and their commands."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from envdoctor.catalog.cures import cures_for
from envdoctor.catalog.faults import FAULTS, Trait
from envdoctor.catalog.systems import fixes_for
from envdoctor.findings import OFFER, Finding, Fix
from envdoctor.logs.details import read_details
from envdoctor.logs.details.values import LogValues
from envdoctor.logs.explanation import Explanation
from envdoctor.logs.fitting import fitted
from envdoctor.logs.involved import packages_involved
from envdoctor.logs.tracebacks import Failure
from envdoctor.phrases import listed
from envdoctor.text import operating_system

if TYPE_CHECKING:
    from envdoctor.logs.mismatches import Mismatch

_OF_AN_IMPORT = ("python.api-mismatch", "python.missing-package")


def made_exact(
    explanation: Explanation, fatal: Failure | None, mismatch: Mismatch | None, log: str
) -> Explanation:
    system, diagnoses = operating_system(log), []
    for diagnosis in explanation.diagnoses:
        found = diagnosis.finding
        is_cause = found.severity == "error"
        exact = _exact(
            found, diagnosis.lines, log, fatal if is_cause else None, mismatch if is_cause else None
        )
        diagnoses.append(replace(diagnosis, finding=replace(exact, fixes=fixes_for(system, exact.fixes))))
    return replace(explanation, diagnoses=tuple(diagnoses), excerpt=log)


def _exact(found: Finding, lines: str, log: str, fatal: Failure | None, mismatch: Mismatch | None) -> Finding:
    fault, details = FAULTS[found.id], read_details(found.id, lines, log)
    found = replace(found, evidence=(*found.evidence, *details.notes, fault.meaning), files=details.files)
    if found.severity == "info":
        return found
    failing, packages = packages_involved(found, lines, fatal)
    if not (mismatch and mismatch.failure.line[:100] in lines) and found.id in _OF_AN_IMPORT:
        from envdoctor.logs.mismatches import mismatch_in_line

        mismatch = mismatch_in_line(lines) if "cannot import" in lines or not fatal else None
    if mismatch and mismatch.failure.line[:100] in lines and (mismatch.change or found.id == mismatch.fault):
        summary, failing, packages = mismatch.summary, mismatch.user, mismatch.packages or packages
    else:
        # Of a missing package, the frames name only the one that asked for it.
        named = "" if found.id == "python.missing-package" else listed(packages)
        summary = details.summary or ": ".join(filter(None, [fault.title, named]))
        mismatch = None
    values = LogValues(
        lines, log, packages, failing, {**details.values, **(mismatch.values if mismatch else {})}
    )
    cured = mismatch.fault if mismatch and found.id in _OF_AN_IMPORT else found.id
    cures = fitted(cures_for(cured, lines, log, values.look_up), values)
    # A cure for the log's system replaces the general advice, but not the offers of a proof.
    is_cured = fixes_for(operating_system(log), cures)
    general = [each for each in found.fixes if not is_cured or (each.command or "").startswith("envdoctor")]
    offer = [Fix(OFFER, "envdoctor fix")] if packages and Trait.FROM_VERSIONS in fault.traits else []
    return replace(found, summary=summary, packages=packages, fixes=(*cures, *general, *offer))
