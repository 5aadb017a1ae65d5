"""Orders the differences between two machines by how likely each is to matter."""

from __future__ import annotations

import re
from typing import Iterable, Literal, NamedTuple, get_args

from envdoctor.catalog.faults import FAULTS, Trait
from envdoctor.catalog.packages import PACKAGES
from envdoctor.diff.facts import Facts
from envdoctor.findings import Finding
from envdoctor.phrases import file_name

Weight = Literal["likely", "possible", "minor", "outcome"]
_WEIGHTS = get_args(Weight)
_TOPICS = (
    *("driver", "gpu", "package", "build", "variable", "library", "python", "toolkit", "system"),
    *("file", "path", "check", "finding", "backend"),
)
_TOPIC_OF = {
    Trait.FROM_DRIVER: "driver",
    Trait.FROM_GPU: "gpu",
    Trait.FROM_BUILD: "build",
    Trait.FROM_TOOLKIT: "toolkit",
    Trait.FROM_VARIABLES: "variable",
}
_RELATED = "nvidia|cuda|cudnn|triton|nccl|xformers|flash|vllm|deepspeed|bitsandbytes|^numpy$|^protobuf$"
_GPU_STACK = re.compile("|".join([*PACKAGES, _RELATED]))
_GPU_LIBRARY = re.compile(r"lib(?:cu(?!rl)|nv|nccl|npp|stdc\+\+|gomp|torch|c10|onnx|tvm)")


class Difference(NamedTuple):
    topic: str
    name: str
    reference: str | None  # None where there is no such thing.
    value: str | None
    weight: Weight


def differences(reference: Facts, other: Facts, findings: Iterable[Finding]) -> list[Difference]:
    """The differences, likely causes first. Those are the ones named by a finding that only one machine has."""
    changed = {key for key, _ in reference.items() ^ other.items()}
    unshared = [finding for finding in findings if ("finding", finding.id) in changed]
    named = {name.lower() for each in unshared for name in (*each.packages, *map(file_name, each.files))}
    topics = {
        topic for each in unshared for trait, topic in _TOPIC_OF.items() if trait in FAULTS[each.id].traits
    }
    same_packages = all(topic != "package" for topic, _ in changed)

    def weigh(topic: str, name: str) -> Weight:
        on_both = (topic, name) in reference and (topic, name) in other
        if topic in ("finding", "backend"):
            return "outcome"
        if topic == "file":  # A different size matters only if no other difference explains it.
            unexplained = on_both and same_packages and ("library", name) not in changed
            if not unexplained:
                return "minor"
            return "likely" if name.lower() in named else "possible"
        if topic in ("path", "check") or (topic == "library" and not on_both):
            return "minor"
        if topic in topics or (topic in ("package", "library") and name.lower() in named):
            return "likely"
        if topic in ("package", "library"):
            matters = _GPU_STACK.search(name) if topic == "package" else _GPU_LIBRARY.match(name)
            return "possible" if matters else "minor"
        return "possible"

    found = (Difference(*key, reference.get(key), other.get(key), weigh(*key)) for key in changed)
    return sorted(found, key=_rank)


def _rank(difference: Difference) -> tuple[int, int, bool, str]:
    is_detail = difference.name not in ("version", "model") and not difference.name.startswith("LD_")
    return _WEIGHTS.index(difference.weight), _TOPICS.index(difference.topic), is_detail, difference.name
