"""Collects a probe's replies and output. A probe that crashes is restarted, so it may use several processes."""

from __future__ import annotations

import json
from typing import Any

from envdoctor.probes.actions import Action
from envdoctor.probes.protocol import KEPT_OUTPUT, MOST_OUTPUT, STEP_MARK
from envdoctor.probes.records import Step
from envdoctor.snapshot.steps import new_step


class Transcript:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.facts: dict[str, Any] = {}
        self.started = False  # Whether a Python answered at all.

    def begin_process(self) -> None:
        self.ended = False
        self.waits = False  # Whether it is waiting for its turn on the GPUs.
        self._finished = False
        self._status: int | None = None
        self._latest: list[Step] = []  # The steps of the current process.
        self._open = False
        self._outputs = [b""]  # The output before the first step, then that of each step.
        self._reply = bytearray()
        self._received = 0

    @property
    def flooded(self) -> bool:
        return self._received > MOST_OUTPUT

    @property
    def action(self) -> Action:
        """What the probe is doing, or did last."""
        return Action.of(self._latest[-1]) if self._latest else Action("start")

    @property
    def done(self) -> list[tuple[Action, bool]]:
        return [(Action.of(step), step["outcome"] == "passed") for step in self.steps if step["verifies"]]

    def receive_output(self, data: bytes) -> bool:
        self._received += len(data)
        parts = (self._outputs.pop() + data).split(STEP_MARK)
        self._outputs += (part[-KEPT_OUTPUT:] for part in parts)
        return bool(data)

    def receive_replies(self, data: bytes) -> bool:
        self._received += len(data)
        self._reply += data
        if b"\n" in data:
            *lines, self._reply = self._reply.split(b"\n")
            for line in lines:
                self._receive(line)
        return bool(data)

    def _receive(self, line: bytearray) -> None:
        try:
            message = dict(json.loads(line))
        except (ValueError, TypeError):
            return  # A library wrote to a descriptor that is not its own.
        self.started = self.started or "started" in message
        self._finished = self._finished or "finished" in message
        self.waits = "waits" in message
        if "ended" in message:
            self.ended, self._status = True, message["ended"]
        elif "fact" in message:
            self.facts[message["fact"]] = message["value"]
        elif "step" in message:
            self._latest.append(new_step(Action(*message["step"]), message["backends"], message["verifies"]))
            self._open = True
        elif "outcome" in message and self._open:
            self._latest[-1].update(message)  # type: ignore[typeddict-item]
            self._open = False

    def end_process(self, supervisor_status: int | None, timed_out: bool) -> bool:
        """Returns whether a new process should take the steps that are left."""
        status = self._status if self.ended else supervisor_status
        cut_short = not self.ended and (timed_out or self.flooded)
        if not self._open and not self._finished and (status != 0 or cut_short or not self._latest):
            # The probe died between two steps, so a step is added to record the failure.
            action, backends = self.action, []
            if self._latest:
                action = Action("continue", gpu=0 if action.on_gpu else None)
                backends = self._latest[-1]["backends"]
            self._latest.append(new_step(action, backends))
            self._outputs.append(self._outputs[-1])
            self._open = True
        if self._open:
            step = self._latest[-1]
            if cut_short:
                step["outcome"] = "flooded" if self.flooded else "timeout"
            else:
                step["outcome"] = "killed" if (status or 0) < 0 else "exited"
                step["status"] = abs(status or 0)
        for step, output in zip(self._latest, self._outputs[1:]):
            step["output"] = "" if step["outcome"] == "passed" else output.decode(errors="replace")

        known = set(map(Action.of, self.steps))
        new = [step for step in self._latest if Action.of(step) not in known or step["outcome"] != "passed"]
        self.steps += new
        return bool(new) and new[-1]["verifies"] and not self._finished and not cut_short
