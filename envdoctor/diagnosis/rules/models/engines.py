"""Findings from the header of a TensorRT engine."""

from __future__ import annotations

from typing import Iterator

from envdoctor.catalog.faults import FAULTS
from envdoctor.diagnosis.rules.models.context import ModelContext
from envdoctor.findings import Finding, Fix, note
from envdoctor.versions import dotted, parse_version


def judge(model: ModelContext) -> Iterator[Finding]:
    file = model.record["file"]
    engine = file["engine"] if file else None
    if engine is None:
        return
    written, offset = engine["version"], engine["offset"]
    origin = (
        f"written by TensorRT {written}" if written else "whose header does not give its TensorRT version"
    )
    summary = f"{model.name} is an engine {origin}"
    if offset:
        summary += f", behind an Ultralytics prefix of {offset} bytes"
    if model.loaded:
        summary += ", and it loads here"
    skip = Fix(
        f"Outside Ultralytics, skip the first {offset} bytes, or TensorRT will report a bad magic tag."
    )
    yield note("model.engine", summary, skip if offset else None)

    installed = model.tensorrt_version[:3]
    if written and installed and parse_version(written)[: len(installed)] != installed and not model.loads:
        fault = FAULTS["tensorrt.engine-version"]
        summary = f"TensorRT {written} wrote {model.name}, and this is {dotted(model.tensorrt_version)}"
        # A version-compatible engine loads in a newer TensorRT, but never in an older one.
        if parse_version(written)[:2] > installed[:2]:
            yield from model.predict(fault.id, summary, model.tensorrt, *fault.remedies)
        else:
            doubt = "It loads only if it was built as version compatible, which a load would show."
            yield from model.predict(
                fault.id, summary, model.tensorrt, doubt, *fault.remedies, severity="warning"
            )
