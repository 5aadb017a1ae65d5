"""The outcome of a check: a verdict for each backend, and the findings behind them."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from envdoctor.catalog.backends import BACKENDS, backend
from envdoctor.collect.snapshot import SCHEMA, Question, Snapshot
from envdoctor.compat.drivers import driver_text
from envdoctor.errors import EnvdoctorError
from envdoctor.findings import Finding
from envdoctor.rules import INCOMPLETE, judge
from envdoctor.rules.case import Case
from envdoctor.rules.replacement import installed_in, platform_of
from envdoctor.versions import dotted

if TYPE_CHECKING:
    from envdoctor.bundles.scrubbing import Scrubber
    from envdoctor.resolver import Installed, Platform

Status = Literal["ok", "broken", "unverified", "absent"]


@dataclass(frozen=True)
class Verdict:
    status: Status
    version: str | None = None
    cuda: str | None = None


class Report:
    def __init__(self, snapshot: Snapshot, question: Question) -> None:
        self.snapshot = snapshot
        self.given_variables: dict[str, str] = {}  # Those set in an image, whose secrets are scrubbed too.
        self.case = Case(snapshot, question)
        found = judge(self.case)
        self.findings = [each for each in found if each.id not in question["ignore"]]
        self.ignored = [each for each in found if each.id in question["ignore"]]
        self.is_complete = all(each.id != INCOMPLETE for each in found)
        self.backends: dict[str, Verdict] = {name: self._verdict(name) for name in BACKENDS}

    def _verdict(self, name: str) -> Verdict:
        case = self.case
        subject = case.packages.get(BACKENDS[name].package)
        if subject is None or name not in subject.package["backends"]:
            return Verdict("absent")
        steps = [step for steps in case.steps.values() for step in steps if name in step["backends"]]
        status: Status = "ok" if any(step["verifies"] for step in steps) else "unverified"
        if any(step["outcome"] != "passed" for step in steps) or any(
            each.severity == "error" and name in each.backends for each in self.findings
        ):
            status = "broken"
        cuda = dotted(case.cuda_of(subject)) if name in case.gpu_backends else ""
        return Verdict(status, subject.package["version"], cuda or None)

    def usable(self, name: str) -> bool:
        """It ran and gave the right numbers; or it was not to be run, and nothing speaks against it."""
        status = self.backends[backend(name).name].status
        not_to_be_run = self.case.question["quick"] or self.case.hardware.imagined
        return status == "ok" or (status == "unverified" and not_to_be_run and self.is_complete)

    @property
    def required(self) -> list[str]:
        """Whatever the command names: backends, imports, models and plugins."""
        preflight = self.snapshot["preflight"]
        files = [*preflight["models"], *preflight["plugins"]] if preflight else []
        return [*self.case.question["require"], *self.case.survey["imports"], *files]

    @property
    def unmet(self) -> dict[str, str]:
        """What is required and not usable, each with its status."""
        backends = self.case.question["require"]
        unmet: dict[str, str] = {
            name: self.backends[name].status for name in backends if not self.usable(name)
        }
        for name in self.required[len(backends) :]:
            steps = self.case.steps.get(f"--import {name}", ())
            if self._errors_in(name) or any(step["outcome"] != "passed" for step in steps):
                unmet.setdefault(name, "not usable")
        return unmet

    def _errors_in(self, name: str) -> list[Finding]:
        """A model need not load in every runtime if the command says which ones it is for."""
        runtimes = {
            each for each in self.case.question["require"] if each.startswith(("onnxruntime", "tensorrt"))
        }
        return [
            each
            for each in self.findings
            if each.severity == "error"
            and (
                f"--import {name}" in each.named
                or (
                    name in each.named
                    and not (runtimes and each.backends and runtimes.isdisjoint(each.backends))
                )
            )
        ]

    def concerns_required(self, finding: Finding) -> bool:
        is_about_backend = not set(finding.backends).isdisjoint(self.case.question["require"])
        return is_about_backend or any(finding in self._errors_in(name) for name in self.required)

    @property
    def passed(self) -> bool:
        has_errors = any(finding.severity == "error" for finding in self.findings)
        return self.is_complete and not self.unmet and (bool(self.case.question["require"]) or not has_errors)

    @property
    def exit_status(self) -> int:
        return 0 if self.passed else 1 if self.is_complete else EnvdoctorError.exit_status

    @property
    def platform(self) -> Platform:
        return platform_of(self.case)

    @property
    def installed(self) -> dict[str, Installed]:
        return installed_in(self.case)

    def scrubber(self) -> Scrubber:
        from envdoctor.bundles.scrubbing import Scrubber

        return Scrubber(self.case.survey["distributions"], self.given_variables)

    def scrubbed(self, scrubber: Scrubber | None = None) -> Report:
        """The same report without secrets and names. It is judged anew, as whoever receives it will."""
        question: Question = {**self.case.question, "ignore": []}  # The receiver should see every finding.
        snapshot = (scrubber or self.scrubber()).snapshot({**self.snapshot, "question": question})
        return Report(snapshot, self.case.question)

    def encoded_snapshot(self) -> bytes:
        from envdoctor.bundles.snapshots import encode_snapshot

        return encode_snapshot(self.scrubbed().snapshot)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the snapshot, scrubbed, which `check(snapshot=path)` judges again on any machine."""
        from envdoctor.bundles.snapshots import check_save_target
        from envdoctor.files import write_atomically

        check_save_target(path)
        write_atomically(path, self.encoded_snapshot())

    def to_markdown(self) -> str:
        """Scrubbed, to paste into a bug report."""
        from envdoctor.render.markdown import as_markdown

        return as_markdown(self.scrubbed())

    def to_dict(self) -> dict[str, Any]:
        hardware, python = self.case.hardware, self.case.survey["python"]
        return {
            "schema": SCHEMA,
            "passed": self.passed,
            "image": self.snapshot["image"],
            "python": {"executable": python["executable"], "version": python["version"]},
            "hardware": {
                "gpus": [{"name": gpu.name, "sm": gpu.sm} for gpu in hardware.gpus],
                "driver": driver_text(hardware.driver) or None,
                "cuda": dotted(hardware.cuda) or None,
                "imagined": hardware.imagined,
            },
            "backends": {name: vars(verdict) for name, verdict in self.backends.items()},
            "findings": [finding.to_dict() for finding in self.findings],
            "ignored": [finding.to_dict() for finding in self.ignored],
        }
