import runpy
import subprocess
from pathlib import Path

import pytest

from envdoctor.catalog.faults import FAULTS, fault
from envdoctor.catalog.signatures import SIGNATURES
from envdoctor.errors import InputError

ROOT = Path(__file__).parents[2]


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "generate_fault_reference.py"))
    written = script["REFERENCE"].read_text(encoding="utf-8")
    assert written == script["reference"](), "run scripts/generate_fault_reference.py"


def test_causes_and_signatures_name_faults_of_the_catalog():
    confirming = {each for entry in FAULTS.values() for cause in entry.causes for each in cause.confirmed_by}
    assert confirming | {signature.fault for signature in SIGNATURES if signature.fault} <= FAULTS.keys()


def test_an_ambiguous_message_has_causes_to_list():
    assert all(len(FAULTS[signature.fault].causes) > 1 for signature in SIGNATURES if signature.ambiguous)


@pytest.mark.parametrize(
    ("cause", "consequence"),
    [
        ("loader.orphan-version-need", "driver.missing"),
        ("python.package-conflict", "driver.missing"),
        ("loader.missing-library", "ort.provider-unavailable"),
        ("driver.missing", "driver.too-old"),
    ],
)
def test_causes_come_before_consequences(cause, consequence):
    assert FAULTS[cause].rank < FAULTS[consequence].rank


def test_every_command_is_valid_shell():
    commands = [fix.command for entry in FAULTS.values() for fix in entry.remedies if fix.command]
    assert subprocess.run(["sh", "-n"], input="\n".join(commands), text=True).returncode == 0


def test_a_mistyped_id_gets_a_suggestion():
    with pytest.raises(InputError, match=r"Did you mean tensorrt\.cask"):
        fault("tensorrt.casc")


def test_every_fault_is_named_in_a_test():
    """A new fault needs a test that provokes it. This file provokes none, so it does not count."""
    files = [each for each in ROOT.glob("tests/**/test_*.py") if each.name != Path(__file__).name]
    source = "".join(each.read_text(encoding="utf-8") for each in files)
    assert [each for each in FAULTS if f'"{each}"' not in source] == []
