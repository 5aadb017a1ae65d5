"""Every fault that envdoctor can name. `check`, `explain` and docs/faults.md all read this catalog."""

from __future__ import annotations

from envdoctor.catalog.faults import driver, loader, model, notes, packages, runtime, tensorrt, toolkit
from envdoctor.catalog.faults.entry import Cause, Fault, Trait
from envdoctor.errors import unknown_name

__all__ = ["FAULTS", "Cause", "Fault", "Trait", "fault"]

FAULTS: dict[str, Fault] = {
    entry.id: entry
    for group in (packages, loader, driver, toolkit, model, tensorrt, runtime, notes)
    for entry in group.FAULTS
}


def fault(fault_id: str) -> Fault:
    if fault_id not in FAULTS:
        raise unknown_name("fault", fault_id, FAULTS)
    return FAULTS[fault_id]
