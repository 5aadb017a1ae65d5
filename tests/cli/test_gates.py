"""No gate passes what it saw fail."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
from support import lab
from support.doctor import Answer, check, doctor
from support.native import library
from support.tensorrt import StandinTensorRT

import envdoctor
from envdoctor.cli import cli
from envdoctor.diagnosis.rules import driver
from envdoctor.probes.smoke.models import CONVOLUTION

MODEL = Path(CONVOLUTION.path())
SNAPSHOT = Path(__file__).parents[1] / "fixtures/schema-1.json"
H100 = ("--gpu=H100", "--driver=580")


@pytest.fixture
def machine(patient, standin_driver):
    """It has a backend that works, and no onnx."""
    return StandinTensorRT(patient, standin_driver, "10.16.1.11")


@pytest.mark.parametrize("mode", [["--quick"], []])
def test_a_named_import_is_required(machine, patient, tmp_path, mode):
    gone = library(tmp_path / "libgone.so")
    patient.extension("broken", needs=[gone])
    patient.write("sound.py")
    for module, status in (("nosuchmodule", 1), ("broken", 1), ("sound", 0)):
        assert machine.check(*mode, "--require=tensorrt", f"--import={module}").status == status, module


def test_an_import_that_was_seen_to_fail_can_not_be_ignored(machine, patient):
    patient.write("broken.py", "raise RuntimeError")
    assert machine.check("--require=tensorrt", "--import=broken", "--ignore=python.import-failed").status == 1


def test_a_named_plugin_is_required(machine, tmp_path):
    for_onnxruntime = library(tmp_path / "ops.so", "void RegisterCustomOps(void) {}")
    answer = machine.check("--require=tensorrt", "--plugin", for_onnxruntime)
    assert (answer.status, answer.faults) == (1, ["model.unchecked"])


@pytest.mark.parametrize("wrapper", ["run", "entrypoint"])
def test_a_named_import_keeps_a_command_from_starting(patient, wrapper):
    ran = doctor(wrapper, "--import=nosuchmodule", "--", patient.python, "-c", "print('started')")
    assert (ran.returncode, ran.stdout) == (1, "")


def test_no_part_of_a_model_passes_for_the_whole(patient, tmp_path):
    whole = MODEL.read_bytes()
    options = []
    for size in (*range(1, 40), len(whole) // 2, *range(len(whole) - 12, len(whole))):
        (tmp_path / f"{size}.onnx").write_bytes(whole[:size])
        options += ["--model", tmp_path / f"{size}.onnx"]
    (tmp_path / "text.onnx").write_text("These are not the weights.\n")
    answer = check(patient.python, "--quick", *options, "--model", tmp_path / "text.onnx")
    assert answer.faults.count("model.invalid") == len(options) // 2 + 1


@pytest.mark.parametrize("required", [[], ["--require=tensorrt"]])
def test_a_model_that_was_not_read_never_passes(machine, required):
    unread = machine.check("--quick", "--model", MODEL, *required)
    assert (unread.status, unread.faults) == (1, ["model.unchecked"])
    assert machine.check("--model", MODEL, *required).status == 0  # TensorRT's parser reads it.


def test_an_engine_does_not_pass_without_tensorrt(patient, tmp_path):
    (tmp_path / "model.engine").write_bytes(b"ftrt" + bytes(60))
    assert check(patient.python, *H100, "--model", tmp_path / "model.engine").status == 1


@pytest.mark.lab
@pytest.mark.parametrize("mode", [["--quick"], []])
def test_onnx_runtime_reads_the_model_where_there_is_no_onnx(tmp_path, mode):
    (tmp_path / "cut.onnx").write_bytes(MODEL.read_bytes()[:500])
    (tmp_path / "unknown.onnx").write_bytes(MODEL.read_bytes().replace(b"\x22\x04Conv", b"\x22\x04Cone"))
    for model, status in ((tmp_path / "cut.onnx", 1), (tmp_path / "unknown.onnx", 1), (MODEL, 0)):
        answer = check(
            lab.environment("ort-extras"), *mode, *H100, "--require=onnxruntime-cuda", "--model", model
        )
        assert answer.status == status, answer.findings


@pytest.mark.parametrize(
    "command",
    [
        ["check", "--gpu=T4", "--driver=535", "--gpu=H100", "--driver=580"],
        ["image", "recommend", "--gpu=T4", "--driver=535", "--gpu=H100", "--driver=580"],
        ["image", "build", "--gpu=T4", "--driver=535", "--gpu=H100", "--driver=580"],
        ["check", "--python=/one", "--python=/two"],
    ],
)
def test_a_second_value_is_refused(command):
    ran = doctor(*command)
    assert ran.returncode == 2 and "takes one value" in ran.stderr


def test_what_is_ignored_is_said_and_is_not_saved(patient, tmp_path):
    options = ["--import=nosuchmodule", "--ignore=python.missing-package", "--quick"]
    answer = check(patient.python, *options, "--save", tmp_path / "saved")
    assert (answer.status, [each["id"] for each in answer.json["ignored"]]) == (0, ["python.missing-package"])
    for form in ("text", "markdown"):
        said = doctor("check", "--python", patient.python, *options, "--format", form).stdout
        assert "Ignored: python.missing-package" in said and "No fault found" not in said
    doctor("bundle", "--python", patient.python, *options, "-o", tmp_path / "bundle.zip")
    assert "Ignored:" in zipfile.ZipFile(tmp_path / "bundle.zip").read("summary.md").decode()
    for saved in ("saved", "bundle.zip"):
        assert Answer(doctor("check", "--json", "--from", tmp_path / saved)).faults == [
            "python.missing-package"
        ]


def test_what_an_old_snapshot_ignored_is_judged_afresh(tmp_path):
    snapshot = json.loads(SNAPSHOT.read_text())
    snapshot["question"]["ignore"] = ["loader.orphan-version-need", "driver.missing"]
    (tmp_path / "saved").write_text(json.dumps(snapshot))
    assert not envdoctor.check(snapshot=tmp_path / "saved").passed


def test_a_rule_that_raises_is_one_finding(monkeypatch, capsys):
    monkeypatch.setattr(driver, "judge", lambda *_: 1 / 0)
    with pytest.raises(SystemExit) as ended:
        cli(["check", "--json", "--from", str(SNAPSHOT), "--require=onnxruntime-cpu"])
    report = json.loads(capsys.readouterr().out)
    assert (ended.value.code, report["passed"]) == (3, False)
    assert [each["id"] for each in report["findings"]][:2] == [
        "check.incomplete",
        "loader.orphan-version-need",
    ]
    assert "ZeroDivisionError" in report["findings"][0]["evidence"][0]
    with pytest.raises(envdoctor.EnvdoctorError, match="incomplete"):
        envdoctor.require("onnxruntime-cpu", snapshot=SNAPSHOT)


def test_a_snapshot_can_go_to_standard_output(patient, tmp_path):
    ran = doctor("check", "--quick", "--python", patient.python, "--save", "-", cwd=tmp_path)
    assert "python.no-backend" in ran.stderr
    assert Answer(doctor("check", "--json", "--from=/dev/stdin", input=ran.stdout)).faults == [
        "python.no-backend"
    ]
    assert doctor("bundle", "--quick", "--save", "-", cwd=tmp_path).returncode == 2
    assert not (tmp_path / "-").exists()


@pytest.mark.lab
@pytest.mark.parametrize(
    ("removed", "fault", "words", "broken"),
    [
        ("numpy*", "python.missing-package", "numpy is not installed", {"onnx", "onnxruntime-cpu"}),
        ("numpy", "python.missing-package", "numpy is not installed", {"onnx", "onnxruntime-cpu"}),
        (
            "numpy.libs/*openblas*",
            "loader.missing-library",
            "which numpy has lost",
            {"onnx", "onnxruntime-cpu"},
        ),
        ("[gp][or]o[gt][lo][eb]*", "python.missing-package", "protobuf is not installed", {"onnx"}),
        ("sympy*", None, "", set()),  # ONNX Runtime requires it, for its tools alone.
    ],
)
def test_quick_sees_what_a_backend_imports(tmp_path, removed, fault, words, broken):
    prefix = lab.copy_of("healthy", tmp_path)
    for path in lab.site_packages(prefix).glob(removed):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for mode in (["--quick"], []):
        answer = check(prefix, *mode, "--require=onnxruntime-cpu", "--require=onnx")
        assert {name for name, status in answer.backends.items() if status == "broken"} == broken
        assert (answer.status, answer.faults) == ((1, [fault]) if fault else (0, []))
        assert not fault or words in answer.text(fault)
