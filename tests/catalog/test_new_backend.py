"""A backend takes one catalog entry and one probe."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.doctor import Answer, variables
from support.native import library

ROOT = Path(__file__).parents[2]
ENTRY = 'Package("abacus", "Abacus", "abacus", (Backend("abacus"),)),'
PROBE = """
from ..actions import Action
from ..results import compare


def survey(replay):
    replay.offer("abacus")
    replay.import_extension(replay.path, "core")


def run(probe):
    abacus = probe.import_package("abacus", ["abacus"])
    probe.step(Action("compute"), ["abacus"], lambda: compare([abacus.add(2, 3)], [5]))
"""


@pytest.fixture
def extended(tmp_path):
    """Runs a copy of envdoctor that has the new backend."""
    copy = tmp_path / "copy"
    for folder in ("envdoctor", "probes", "images"):
        shutil.copytree(ROOT / folder, copy / "envdoctor" / folder.replace("envdoctor", ""))
    catalog = copy / "envdoctor/catalog/packages.py"
    catalog.write_text(catalog.read_text().replace("_PACKAGES = (", f"_PACKAGES = ({ENTRY}"))
    (copy / "envdoctor/probes/backends/abacus.py").write_text(PROBE)

    def run(*arguments):
        command = [sys.executable, "-m", "envdoctor", *arguments, "--json"]
        return subprocess.run(
            command, env=variables(PYTHONPATH=copy), cwd=tmp_path, capture_output=True, text=True
        )

    return run


def test_it_is_found_run_judged_saved_and_compared(extended, patient, tmp_path):
    def check(*options):
        return Answer(extended("check", "--python", patient.python, "--require=abacus", *options))

    assert "pip install abacus" in check().fix("python.missing-package")

    beads = library(tmp_path / "lib/libbeads.so")
    patient.extension("abacus/core", needs=[beads], runpath=beads.parent)
    patient.write("abacus/__init__.py", "from . import core\nadd = int.__add__")
    patient.register("abacus", "1.0", "abacus/__init__.py")
    assert (check("--save=good.json").backends["abacus"], check("--quick").status) == ("ok", 0)

    patient.write("abacus/__init__.py", "from . import core\nadd = int.__mul__")
    assert check().faults == ["backend.wrong-result"]

    beads.unlink()
    found = check("--quick", "--save=bad.json").finding("loader.missing-library")
    assert (found["backends"], found["packages"], found["files"]) == (["abacus"], ["abacus"], ["libbeads.so"])
    differences = json.loads(extended("diff", "good.json", "bad.json").stdout)["groups"][1]["differences"]
    assert ("libbeads.so", "likely") in [(each["name"], each["weight"]) for each in differences]
