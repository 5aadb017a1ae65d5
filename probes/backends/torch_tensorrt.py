"""Torch-TensorRT, which links one torch and one TensorRT major."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..actions import Action
from ..inventory.modules import assigned_string
from ..protocol import Probe
from ..replay import Replay
from ..results import compare
from ..system import first_existing
from . import LEFT, PRODUCT, RIGHT

BACKENDS = ("torch-tensorrt",)


def survey(replay: Replay) -> None:
    replay.offer(*BACKENDS, gpu=True)
    replay.record["cuda"] = assigned_string(replay.file("_version.py"), "__cuda_version__")
    replay.import_first("torch", "tensorrt")
    library = first_existing(
        replay.file("lib", name) for name in ("libtorchtrt.so", "libtorchtrt_runtime.so")
    )
    if library:  # A Python-only build has neither.
        replay.trace.load(library)


def run(probe: Probe) -> None:
    if probe.use_gpu:  # Some releases ask for the current GPU when they are imported.
        torch = probe.import_package("torch", BACKENDS)
        action = Action("import", "torch_tensorrt", gpu=0)
        compiler = probe.setup(action, BACKENDS, partial(__import__, "torch_tensorrt"))
        probe.step(Action("compile", gpu=0), BACKENDS, partial(_compile, torch, compiler))


def _compile(torch: Any, compiler: Any) -> None:
    layer = torch.nn.Linear(2, 2, bias=False)
    layer.weight.data = torch.tensor(RIGHT).T.contiguous()
    left = torch.tensor(LEFT).cuda()
    model = layer.eval().cuda()
    # Full compilation forbids leaving the layer to torch.
    compiled = compiler.compile(model, inputs=[left], min_block_size=1, require_full_compilation=True)
    compare(compiled(left).flatten().tolist(), PRODUCT)
