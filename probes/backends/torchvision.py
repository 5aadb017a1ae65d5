"""torchvision offers no backend, but must be built for the torch beside it."""

from __future__ import annotations

from ..actions import Action
from ..protocol import Probe
from ..replay import Replay
from ..results import compare
from ..system import paths_in


def survey(replay: Replay) -> None:
    replay.import_first("torch")
    for path in paths_in(replay.path, r"_C(_stable)?(\..*)?\.so"):
        replay.trace.load(path)


def run(probe: Probe) -> None:
    """Imports and uses torchvision. That takes seconds, so it runs only if the binaries show no mismatch."""
    torchvision = probe.import_package("torchvision", [])
    torch = probe.import_package("torch", [])
    boxes, scores = torch.tensor([[0.0, 0, 2, 2], [0, 0, 2, 2]]), torch.tensor([0.1, 0.9])
    probe.step(Action("compute"), [], lambda: compare(torchvision.ops.nms(boxes, scores, 0.5).tolist(), [1]))
