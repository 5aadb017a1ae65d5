"""Runs a smoke test in TensorRT 8.5 to 11: parse, build, serialize, load and run."""

from __future__ import annotations

from array import array
from functools import lru_cache
from math import prod
from typing import Any

from ..machine.driver_api import Driver
from ..results import WrongResultError
from .models import SmokeModel

_DEFAULT_STREAM = 0


@lru_cache(maxsize=None)
def logger_of(tensorrt: Any) -> Any:
    """The one logger of this process. TensorRT keeps the first that it gets, which must stay alive."""
    return tensorrt.Logger(tensorrt.Logger.WARNING)


@lru_cache(maxsize=None)
def builder_of(tensorrt: Any) -> Any:
    """The one builder of this process. Each new Builder would load the kernel library again."""
    try:
        return tensorrt.Builder(logger_of(tensorrt))
    except TypeError:  # The bindings say only "factory function returned nullptr", so ask the driver why.
        Driver().call("cuInit", 0)
        raise


def parse(tensorrt: Any, builder: Any, model: str) -> tuple[Any, Any]:
    """The network, and the parser, which owns its weights."""
    explicit_batch = getattr(tensorrt.NetworkDefinitionCreationFlag, "EXPLICIT_BATCH", None)
    network = builder.create_network(0 if explicit_batch is None else 1 << int(explicit_batch))
    parser = tensorrt.OnnxParser(network, logger_of(tensorrt))
    if not parser.parse_from_file(model):
        errors = (str(parser.get_error(index)) for index in range(parser.num_errors))
        raise RuntimeError("\n".join(["TensorRT could not parse the model", *errors]))
    return network, parser


def run_model(tensorrt: Any, model: SmokeModel, backend: str) -> None:
    driver = Driver()
    with driver.context(0):
        data = array("f", model.example()["input"]).tobytes()
        address = driver.allocate(len(data))
        driver.upload(address, data)
        plan = _build(tensorrt, model, address)
        model.verify(_run(tensorrt, driver, plan, address))


def _build(tensorrt: Any, model: SmokeModel, batch: int) -> bytes:
    builder = builder_of(tensorrt)
    config = builder.create_builder_config()
    flag = getattr(tensorrt.BuilderFlag, model.precision, None)  # From 11 on, the model alone sets the types.
    calibrator = None
    if flag is not None:
        config.set_flag(flag)
        if model.precision == "INT8":
            calibrator = config.int8_calibrator = _calibrator(tensorrt, batch)
    network, _parser = parse(tensorrt, builder, model.path(calibrated=calibrator is not None))
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise RuntimeError("TensorRT could not build the engine")
    if calibrator is not None and calibrator.batches:
        raise RuntimeError("TensorRT built the engine without calibrating it")
    return bytes(plan)


def _calibrator(tensorrt: Any, batch: int) -> Any:
    # Entropy calibration clips the range, which on so few values would move the answer.
    class Calibrator(tensorrt.IInt8MinMaxCalibrator):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.batches = [[batch]]

        def get_batch_size(self) -> int:
            return 1

        def get_batch(self, names: list[str]) -> list[int] | None:
            return self.batches.pop() if self.batches else None

        def read_calibration_cache(self) -> None:
            return None

        def write_calibration_cache(self, cache: Any) -> None:
            return None

    return Calibrator()


def _run(tensorrt: Any, driver: Driver, plan: bytes, address: int) -> list[float]:
    runtime = tensorrt.Runtime(logger_of(tensorrt))
    engine = runtime.deserialize_cuda_engine(plan)
    if engine is None:
        raise RuntimeError("TensorRT could not load the engine that it has just built")
    names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
    outputs = [name for name in names if engine.get_tensor_mode(name) == tensorrt.TensorIOMode.OUTPUT]
    if outputs != ["output"]:
        raise WrongResultError(f"the engine has {len(outputs)} outputs {outputs}, and the model has one")
    context = engine.create_execution_context()
    output = _output_allocator(tensorrt, driver)
    context.set_tensor_address("input", address)
    context.set_output_allocator("output", output)
    if not context.execute_async_v3(_DEFAULT_STREAM):
        raise RuntimeError("TensorRT could not run the engine")
    driver.call("cuCtxSynchronize")
    values = array("f")
    shape = context.get_tensor_shape("output") if output.shape is None else output.shape
    values.frombytes(driver.download(output.address, prod(shape) * values.itemsize))
    return values.tolist()


def _output_allocator(tensorrt: Any, driver: Driver) -> Any:
    """An allocator for the output, since the size of the detector's output is known only while it runs."""

    class Output(tensorrt.IOutputAllocator):  # type: ignore[misc]
        address = 0
        shape: tuple[int, ...] | None = None

        def reallocate_output(self, name: str, memory: int, size: int, *alignment_and_stream: int) -> int:
            self.address = driver.allocate(max(size, 1))
            return self.address

        reallocate_output_async = reallocate_output  # Its name from TensorRT 10 on.

        def notify_shape(self, name: str, shape: Any) -> None:
            self.shape = tuple(shape)

    return Output()
