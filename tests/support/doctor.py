"""Runs the installed command as a user would."""

import json
import os
import subprocess
import sys
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("envdoctor"))


def variables(**more):
    """This process's, less those that would change a verdict."""
    dropped = ("ENVDOCTOR_", "CUDA_", "NVIDIA_", "LD_", "PYTHON", "FORCE_COLOR", "NO_COLOR")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    return {**kept, **{name: str(value) for name, value in more.items()}}


def doctor(*arguments, env=None, **options):
    return subprocess.run(
        [COMMAND, *map(os.fspath, arguments)],
        env=variables(**env or {}),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=600,
        **options,
    )


class Answer:
    """What a command said with --json."""

    def __init__(self, process):
        assert process.stdout, process.stderr
        self.json = json.loads(process.stdout)
        self.status = process.returncode
        self.findings = self.json["findings"]
        self.backends = {name: each["status"] for name, each in self.json.get("backends", {}).items()}
        self.faults = [each["id"] for each in self.findings if each["severity"] != "info"]

    @property
    def packages(self):
        return {name: each["status"] for name, each in self.json["packages"].items()}

    def finding(self, fault):
        (found,) = (each for each in self.findings if each["id"] == fault)
        return found

    def text(self, fault):
        return "\n".join([self.finding(fault)["summary"], *self.finding(fault)["evidence"]])

    def fix(self, fault):
        """The first command that is offered."""
        return next(each["command"] for each in self.finding(fault)["fixes"] if each["command"])


def check(python, *arguments, **options):
    return Answer(doctor("check", "--json", "--python", python, *arguments, **options))


def check_after(fix, python, *arguments, env=None, **options):
    """Pastes a fix into a shell, and checks again in that shell."""
    script = f'{{ {fix}; }} >&2 && "$@"'
    command = ["sh", "-c", script, "sh", COMMAND, "check", "--json", "--python", python, *arguments]
    return Answer(
        subprocess.run(command, env=variables(**env or {}), capture_output=True, text=True, **options)
    )
