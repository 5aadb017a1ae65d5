"""What is wrong with the file itself, whatever is to run it."""

from __future__ import annotations

from typing import Iterator

from envdoctor.catalog.faults import FAULTS
from envdoctor.findings import Finding, Fix
from envdoctor.phrases import listed
from envdoctor.probes.model.identify import ENGINE_SUFFIXES
from envdoctor.probes.model.records import Graph
from envdoctor.rules.live import ending, last_words
from envdoctor.rules.models.exam import Exam

_EXPORT_AGAIN = Fix("Export the model again, or repair the tool that last rewrote it.")


def judge(exam: Exam) -> Iterator[Finding]:
    file, graph = exam.model["file"], exam.model["graph"]
    if file and file["flaw"]:
        yield _no_model(exam, file["flaw"])
    elif graph:
        yield from _graph(exam, graph)
    elif not (file and file["engine"]):
        yield _unread(exam)


def _no_model(exam: Exam, flaw: str) -> Finding:
    is_engine = exam.path.lower().endswith(ENGINE_SUFFIXES)
    summary = f"{exam.name} is not {'a TensorRT engine' if is_engine else 'an ONNX model'}: {flaw}"
    fix = Fix("Fetch or export it again.")
    if "Git LFS" in flaw:
        fix = Fix("Fetch the real file, in the repository that holds it.", "git lfs pull")
    backends = exam.tensorrt if is_engine else (*exam.onnxruntime, *exam.tensorrt)
    return Finding("model.invalid", "error", summary, backends, (), (fix,))


def _graph(exam: Exam, graph: Graph) -> Iterator[Finding]:
    everything = (*exam.onnxruntime, *exam.tensorrt)
    if graph["bad_data"]:
        fault, evidence = FAULTS["model.external-data"], tuple(graph["bad_data"])
        summary = f"The weights of {exam.name} are not where it says"
        yield Finding(fault.id, "error", summary, everything, evidence, fault.remedies[:1])
    short = graph["short_weights"]
    if short:
        summary = f"{exam.name} holds less data than the shapes of its weights need"
        backends = exam.not_loaded(everything)
        yield Finding("model.invalid", "error", summary, backends, tuple(short), (_EXPORT_AGAIN,))
    elif graph["invalid"]:
        forgiving = exam.onnxruntime if exam.asked and not exam.refusal else ()
        backends = exam.not_loaded(name for name in everything if name not in forgiving)
        note = ["ONNX Runtime forgives this, but onnx's checker and the tools that call it do not."]
        evidence = (graph["invalid"], *(note if forgiving else []))
        summary = f"{exam.name} breaks ONNX's rules"
        yield Finding("model.invalid", "error", summary, backends, evidence, (_EXPORT_AGAIN,))
    elif graph["inconsistent"] and not exam.asked and not exam.loaded:
        summary = f"The types or shapes in {exam.name} disagree"
        yield Finding(
            "model.invalid", "warning", summary, everything, (graph["inconsistent"],), (_EXPORT_AGAIN,)
        )
    if not graph["checked"]:
        summary = (
            f"{exam.name} is newer than onnx {graph['reader']}, so its graph was not checked for validity"
        )
        yield Finding("model.unchecked", "info", summary, fixes=(Fix("Upgrade onnx."),))


def _unread(exam: Exam) -> Finding:
    """A runtime that was given the whole file has read it, but only for its own backends."""
    step = exam.model["unread"]
    evidence = (f"The step '{step['name']}' {ending(step)}.", *last_words(step)) if step else ()
    lacks_onnx = step is not None and step["name"] == "import onnx"
    fixes = (Fix("Install envdoctor[onnx], or onnx in the examined environment."),) if lacks_onnx else ()
    why = ": that needs the onnx library" if lacks_onnx else ""
    readers = [name for backend in exam.loads for name in exam.family(backend)]
    readers += exam.onnxruntime if exam.asked else ()
    left = [name for name in (*exam.onnxruntime, *exam.tensorrt) if name not in readers]
    if readers and not left:
        summary = f"{exam.name} was read by its runtime, and not checked against ONNX's rules{why}"
        return Finding("model.unchecked", "info", summary, (), evidence, fixes)
    required = set(exam.case.question["require"])
    is_for_others = readers and required & set(readers) and required.isdisjoint(left)
    summary = f"{exam.name} was not read{f' for {listed(left)}' if readers else ''}{why}"
    return Finding("model.unchecked", "warning" if is_for_others else "error", summary, (), evidence, fixes)
