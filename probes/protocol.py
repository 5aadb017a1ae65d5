"""How a probe talks to envdoctor: JSON lines on a separate channel, so that a backend's output can't mix in.

A probe is a module with `run(probe)`. It announces each step first, so that we know which one crashed.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
from contextlib import suppress
from types import ModuleType
from typing import Any, Callable, NoReturn, Sequence, TypedDict, TypeVar

from .actions import Action
from .results import WrongResultError

STEP_MARK = b"\0envdoctor: next step\0"  # Divides the probe's own output among its steps.
MOST_OUTPUT = 64 << 20  # The limit for each process, on both channels together.
KEPT_OUTPUT = 8 << 10  # How many bytes are kept from the end of a step's output.
_LONGEST_ERROR = 4000

Result = TypeVar("Result")


class StepError(Exception):
    """A step failed in another process. The argument has the step's fields."""


class ProbeRequest(TypedDict):
    probe: str  # A module of this package.
    arguments: dict[str, Any]
    channel: int
    scratch_variables: list[str]  # These get a temporary folder. Empty if the probe writes nothing.
    use_gpu: bool
    done: list[tuple[Action, bool]]  # The steps that earlier processes took, and whether they passed.


def send(channel: int, message: dict[str, Any]) -> None:
    with open(channel, "w", closefd=False) as stream:
        stream.write(json.dumps(message) + "\n")


def import_own(module: str) -> ModuleType:
    """Imports a part of the probes. Only these may write bytecode: the examined environment must not change."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    try:
        return importlib.import_module(f".{module}", __package__)
    finally:
        sys.dont_write_bytecode = before


class Probe:
    def __init__(self, request: ProbeRequest) -> None:
        self._request = request
        self.arguments = request["arguments"]
        self.use_gpu = request["use_gpu"]
        self._done = {Action(*action): passed for action, passed in request["done"]}
        # envdoctor answers on standard input. It is moved, so that no backend can read it or wait for it.
        self._turn: int | None = os.dup(0) if self.use_gpu else None
        self._gpu_count = 0
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def record(self, fact: str, value: Any) -> None:
        """Sets a field of the snapshot."""
        self._send(fact=fact, value=value)

    def setup(self, action: Action, backends: Sequence[str], work: Callable[[], Result]) -> Result:
        """Returns the result of a step that verifies nothing but prepares others. A failure ends the probe."""
        passed, result = self._take(action, backends, work, verifies=False)
        if not passed:
            self._send(finished=True)
            raise SystemExit
        return result  # type: ignore[no-any-return]

    def step(self, action: Action, backends: Sequence[str], work: Callable[[], Any]) -> bool:
        """Takes a step that verifies `backends`, records what `work` returns, and says whether it passed.

        No two steps may have the same action. If a step kills the process, a new process repeats the setups,
        and goes on with the next step.
        """
        if action in self._done:
            return self._done[action]
        return self._take(action, backends, work, verifies=True)[0]

    def isolated_step(self, action: Action, backends: Sequence[str], work: Callable[[], Any]) -> bool:
        """Like `step`, but a new process takes over after a failure, because CUDA errors can persist."""
        passed = self.step(action, backends, work)
        if not passed and not self.is_done(action):
            self.restart()
        return passed

    def wait_for_gpus(self) -> int:
        """Waits until this probe may use the GPUs, and returns their number. It does not start CUDA."""
        if self._turn is not None:
            self._send(waits=True)
            with open(self._turn) as answer:
                variables, self._gpu_count = json.loads(answer.readline())
            os.environ.update(variables)
            self._turn = None
        return self._gpu_count

    def is_done(self, action: Action) -> bool:
        """Whether an earlier process took this step."""
        return action in self._done

    def restart(self) -> NoReturn:
        """Ends this process. envdoctor starts another for the steps that are left."""
        raise SystemExit

    def import_package(self, name: str, backends: Sequence[str]) -> Any:
        """Imports a package as a setup step, after loading the libraries that it must borrow from others."""

        def work() -> ModuleType:
            for path in self.arguments.get("borrowed", ()):
                import ctypes

                with suppress(OSError):  # The package itself will say what it lacks.
                    ctypes.CDLL(path)
            return importlib.import_module(name)

        return self.setup(Action("import", name), backends, work)

    def _take(
        self, action: Action, backends: Sequence[str], work: Callable[[], Any], verifies: bool
    ) -> tuple[bool, Any]:
        if action.on_gpu:
            self.wait_for_gpus()
        os.write(2, STEP_MARK)
        self._send(step=action, backends=list(backends), verifies=verifies)
        try:
            result = work()
        except (Exception, SystemExit) as error:
            self._send(**failure_of(error, action))
            return False, None
        self._send(outcome="passed", result=result if verifies else None)
        return True, result

    def _send(self, **message: Any) -> None:
        send(self._request["channel"], message)


def failure_of(error: BaseException, action: Action) -> dict[str, Any]:
    """The fields of a step that ended with this error."""
    if isinstance(error, StepError):
        return dict(error.args[0])
    fields: dict[str, Any] = {"outcome": "wrong" if isinstance(error, WrongResultError) else "failed"}
    if action.kind in ("import", "import-name"):
        with suppress(Exception):  # It looks at the package's objects, which may raise anything.
            fields["blame"] = import_own("imports.blame").blame(error)
    return {**fields, "error": _describe(error)}


def _describe(error: BaseException) -> str:
    """The error and its causes, one on each line, starting with the earliest."""
    chain = [error]
    while len(chain) < 3 and (cause := chain[0].__cause__ or chain[0].__context__):
        chain.insert(0, cause)
    return "\n".join(f"{type(each).__name__}: {each}".strip(": \n")[:_LONGEST_ERROR] for each in chain)
