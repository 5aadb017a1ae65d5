"""The text of a report's header and conclusion, which all formats share."""

from __future__ import annotations

from collections import Counter
from typing import Iterator

from envdoctor.catalog.drivers import driver_text
from envdoctor.diagnosis.context import Context
from envdoctor.diagnosis.report import Report, Verdict
from envdoctor.phrases import counted, file_name, listed, memory
from envdoctor.snapshot.devices import visible_devices
from envdoctor.versions import dotted


def what_was_examined(context: Context) -> Iterator[tuple[str, str]]:
    python, host, hardware = context.survey["python"], context.snapshot["host"], context.hardware
    if context.snapshot["image"]:
        yield "image", context.snapshot["image"]
    yield "python", f"{python['version']}  {python['executable']}"
    limit = host and host["memory_limit"]
    system = [
        host and host["system"],
        python["machine"],
        python["glibc"] and f"glibc {python['glibc']}",
        host and host["container"] and "in a container",
        limit and f"limited to {memory(limit)}",
    ]
    yield "system", ", ".join(str(part) for part in system if part)
    unknown = "not given" if hardware.imagined else "none"
    driver = [driver_text(hardware.driver), hardware.cuda and f"up to CUDA {dotted(hardware.cuda)}"]
    yield "driver", ", ".join(str(part) for part in driver if part) or unknown
    gpus = [
        f"{count} x {gpu.label}" if count > 1 else gpu.label for gpu, count in Counter(hardware.gpus).items()
    ]
    devices = [] if hardware.imagined else visible_devices(context.snapshot["cuda"], context.snapshot["nvml"])
    free = [each["free_memory"] for each in devices]
    room = [f"{listed((memory(size) for size in free if size is not None), 8)} free"] if any(free) else []
    yield "GPU", ", ".join(gpus + room) or unknown


def build_of(verdict: Verdict) -> str:
    return ", ".join(filter(None, [verdict.version, verdict.cuda and f"CUDA {verdict.cuda}"]))


def conclusion(report: Report) -> str:
    counts = Counter(finding.severity for finding in report.findings)
    faults = [counted(counts[severity], severity) for severity in ("error", "warning") if counts[severity]]
    ignored = [f"{each.id} ({each.severity})" for each in report.ignored]
    sentences = [f"{listed(faults)}." if faults else f"No {'other ' * bool(ignored)}fault found."]
    if ignored:
        sentences.append(f"Ignored: {listed(ignored)}.")
    if not report.is_complete:
        sentences.append("The check is incomplete.")
    elif report.unmet:
        sentences.append(f"Required, and not usable: {listed(map(file_name, report.unmet))}.")
    elif report.context.criteria["require"]:
        sentences.append(f"Required, and usable: {listed(map(file_name, report.required))}.")
    if any(verdict.status == "unverified" for verdict in report.backends.values()):
        if report.context.criteria["quick"]:
            sentences.append("No backend was run: leave out --quick for that.")
        elif report.context.hardware.imagined:
            sentences.append("Nothing was run on a GPU.")
    return " ".join(sentences)
