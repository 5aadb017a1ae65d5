"""One model, the backends that could run it, and what they said of it."""

from __future__ import annotations

from functools import cached_property
from typing import Iterable, Sequence

from envdoctor.diagnosis.context import Context
from envdoctor.diagnosis.rules.smoke_tests import tensorrt_version
from envdoctor.findings import Affected, Finding, Fix, Severity, finding
from envdoctor.phrases import file_name, listed
from envdoctor.probes.model.records import Operator, Preflight, Trial
from envdoctor.versions import Version, parse_version

CPU, PROVIDER = "onnxruntime-cpu", "onnxruntime-tensorrt"
_VERDICTS = ("passed", "failed")


class ModelContext:
    def __init__(self, context: Context, preflight: Preflight, path: str) -> None:
        self.context, self.path, self.name = context, path, file_name(path)
        self.record = preflight["models"][path]
        self.plugins = preflight["tensorrt_plugins"]
        self.onnxruntime = tuple(name for name in context.offered if name.startswith("onnxruntime"))
        self.tensorrt = tuple(name for name in context.offered if name.startswith("tensorrt"))
        asked = self.record["asked"]
        self.asked = asked if asked and asked["step"]["outcome"] in _VERDICTS else None

    @property
    def refusal(self) -> str:
        """What ONNX Runtime said against the model without its weights."""
        return self.asked["step"]["error"] if self.asked else ""

    @cached_property
    def loads(self) -> dict[str, Trial]:
        """By backend. A quick check sets all loads aside, and other hardware those on a GPU."""
        return {
            backend: trial
            for backend, trial in self.record["loads"].items()
            if not self.context.criteria["quick"]
            and not (trial["step"]["gpu"] is not None and self.context.hardware.imagined)
        }

    @cached_property
    def loaded(self) -> list[str]:
        return [backend for backend, trial in self.loads.items() if trial["step"]["outcome"] == "passed"]

    @cached_property
    def tensorrt_version(self) -> Version:
        """ONNX Runtime's provider may have the library without the Python package."""
        component = self.context.packages.get("onnxruntime")
        found = self.context.libraries(component.loads, "libnvinfer.so") if component else ()
        versions = (parse_version(library["version"] or "") for _, library, _ in found)
        return tensorrt_version(self.context) or next(versions, ())

    def family(self, backend: str) -> tuple[str, ...]:
        """The backends that one load speaks for."""
        return self.tensorrt if backend == "tensorrt" else (backend,)

    def not_loaded(self, backends: Iterable[str]) -> tuple[str, ...]:
        """A real load outweighs whatever was predicted."""
        proven = {name for backend in self.loaded for name in self.family(backend)}
        return tuple(name for name in backends if name not in proven)

    def predict(
        self,
        fault: str,
        summary: str,
        backends: Sequence[str],
        evidence: Iterable[str],
        fixes: Iterable[Fix],
        severity: Severity = "error",
    ) -> list[Finding]:
        """A finding, unless each of the backends did load the model."""
        left = self.not_loaded(backends)
        return [finding(severity, fault, summary, Affected(left), *evidence, *fixes)] if left else []


def title_of(operator: Operator) -> str:
    return "::".join(filter(None, [operator["domain"], operator["name"]]))


def nodes_of(operators: Sequence[Operator], typed: bool = False) -> list[str]:
    """A line for each operator, with its nodes."""
    alike: dict[str, list[Operator]] = {}
    for each in operators:
        types = f" on {listed(each['types'])}" if typed and each["types"] else ""
        alike.setdefault(title_of(each) + types, []).append(each)
    lines = []
    for title, group in alike.items():
        nodes = [node for each in group for node in each["nodes"]][:3]
        count = sum(each["count"] for each in group)
        kind = f"{count} nodes, such as" if count > len(nodes) else "nodes" if count > 1 else "node"
        lines.append(f"{title}: {kind} {listed(nodes)}.")
    return lines
