"""The fields of a snapshot. Later releases must open what this one writes: see migration.py."""

from typing import Dict, List, Optional, TypedDict

from envdoctor.probes.model.records import Preflight
from envdoctor.probes.records import Cuda, Host, Nvml, Step, Survey, Toolkit

SCHEMA = 2
ENGINE_PROBE = "engine"  # Its one step holds the engine's answer to the request for GPUs.


class Criteria(TypedDict):
    """What to judge for. A snapshot stores the criteria of its check, and --from uses them by default."""

    quick: bool
    require: List[str]
    ignore: List[str]
    gpus: List[str]
    driver: Optional[str]


class Snapshot(TypedDict):
    schema: int
    envdoctor: str
    created: str
    criteria: Criteria
    survey: Survey
    is_active: Optional[bool]  # Whether `python` in the user's shell is the examined one.
    host: Optional[Host]
    toolkit: Optional[Toolkit]
    nvml: Optional[Nvml]
    cuda: Optional[Cuda]
    image: Optional[str]  # The container image that was examined.
    preflight: Optional[Preflight]  # The results for --model and --plugin.
    steps: Dict[str, List[Step]]  # By probe.


def import_probe(module: str) -> str:
    """The name of the probe for a module given with --import."""
    return f"import:{module}"


def package_probe(module: str) -> str:
    """The name under which the steps for an installed package, or for the job, are kept."""
    return f"package:{module}"
