"""What the runtimes said when they were given the model, beyond what was predicted."""

from __future__ import annotations

from dataclasses import replace

from envdoctor.catalog.faults import FAULTS
from envdoctor.findings import Finding, Fix, Severity
from envdoctor.phrases import counted, listed
from envdoctor.probes.records import Step
from envdoctor.rules.live import diagnose, ending, last_words
from envdoctor.rules.models.exam import CPU, Exam

_FAILS_BEFORE_ANY_PROVIDER = "Load model from"
_SHAPE_IS_EXTERNAL = "Cannot parse data from external tensors"


def with_trials(exam: Exam, findings: list[Finding]) -> list[Finding]:
    findings = list(findings)
    if exam.asked and exam.refusal:
        backends = exam.onnxruntime if _FAILS_BEFORE_ANY_PROVIDER in exam.refusal else (CPU,)
        _account_for(exam, "ONNX Runtime", exam.asked["step"], exam.not_loaded(backends), findings)
    for backend, trial in exam.loads.items():
        if trial["step"]["outcome"] == "timeout":
            summary = f"{backend} was still loading {exam.name} at the deadline"
            fixes = (Fix("Raise --timeout."),)
            severity: Severity = "error" if backend in exam.case.question["require"] else "warning"
            findings.append(Finding("model.unchecked", severity, summary, fixes=fixes))
        elif trial["step"]["outcome"] != "passed":
            _account_for(exam, backend, trial["step"], exam.family(backend), findings)
        elif trial["on_cpu"]:
            fault = FAULTS["model.cpu-fallback"]
            summary = f"{backend} leaves part of {exam.name} to the CPU"
            evidence = (f"On the CPU: {listed(trial['on_cpu'])}.",)
            findings.append(Finding(fault.id, "warning", summary, (backend,), evidence, fault.remedies))
    if all(each.severity != "error" for each in findings):
        findings += _outcome(exam)
    return findings


def _account_for(
    exam: Exam, who: str, step: Step, backends: tuple[str, ...], findings: list[Finding]
) -> None:
    errors = [each for each in findings if each.severity == "error"]
    left = tuple(name for name in backends if not any(name in each.backends for each in errors))
    if not left:
        return
    cause = _cause(step)
    twin = next((each for each in errors if each.id == cause.id), None)
    if twin:
        findings[findings.index(twin)] = replace(twin, backends=(*twin.backends, *left))
        return
    summary = f"{who} can't load {exam.name}" + (
        "" if step["outcome"] == "failed" else f": it {ending(step)}"
    )
    evidence = (f"{cause.summary}.", *last_words(step))
    findings.append(Finding(cause.id, "error", summary, left, evidence, cause.fixes))


def _cause(step: Step) -> Finding:
    """The runtime passed its smoke models, so an error of no known kind is still the file's."""
    if _SHAPE_IS_EXTERNAL in step["error"]:
        fix = Fix("Save it again with size_threshold=1024, which keeps small tensors inside the model.")
        summary = "A tensor that gives a shape is external data, which shape inference does not read"
        return Finding("model.external-data", "error", summary, fixes=(fix,))
    cause = diagnose(step)
    if cause.id not in ("backend.failed", "model.invalid", "ort.provider-unavailable"):
        return cause
    fault = FAULTS["model.unsupported-op" if "NOT_IMPLEMENTED" in step["error"] else "model.invalid"]
    return Finding(
        fault.id, "error", fault.title, fixes=(Fix("Export or build it again, for this runtime."),)
    )


def _outcome(exam: Exam) -> list[Finding]:
    """Says how far the check went, so that silence is not taken for a pass."""
    file, graph = exam.model["file"], exam.model["graph"]
    is_engine = bool(file and file["engine"])
    runtimes = [*(() if is_engine else exam.onnxruntime), *exam.tensorrt[:1]]
    unloaded = [name for name in runtimes if name not in exam.loaded]
    if is_engine:
        if (exam.case.question["quick"] and exam.tensorrt) or exam.loads:
            return []
        summary = f"{exam.name} was not loaded: that needs a working TensorRT and GPU"
        is_judged = exam.tensorrt and exam.case.hardware.imagined  # By its header.
        return [Finding("model.unchecked", "info" if is_judged else "error", summary)]
    name = exam.name
    if graph:
        nodes = counted(sum(each["count"] for each in graph["operators"]), "node")
        name += f" ({nodes}, opset {graph['opsets'].get('', 'none')})"
    elif not exam.loaded:
        return []
    parts = [f"loads in {listed(exam.loaded)}"] if exam.loaded else []
    parts += [f"was judged for {listed(unloaded)} without being loaded"] if unloaded else []
    verdict = ", and ".join(parts) or "was read, and no ONNX Runtime or TensorRT is installed to judge it by"
    return [Finding("model.checked", "info", f"{name} {verdict}")]
