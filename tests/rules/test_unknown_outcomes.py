"""What envdoctor could not judge or explain is reported as such, and is never called fine."""

from support.doctor import check
from support.native import library
from support.tensorrt import StandinTensorRT


def test_a_failure_with_no_known_cause_breaks_its_backend(patient):
    patient.write("onnx/__init__.py", "def __getattr__(name):\n    raise AttributeError('out of teapots')")
    patient.extension("onnx/onnx_cpp2py_export")
    patient.register("onnx", "1.17.0", "onnx/__init__.py")
    answer = check(patient.python)
    assert (answer.status, answer.faults, answer.backends["onnx"]) == (1, ["backend.failed"], "broken")
    assert "out of teapots" in answer.text("backend.failed")


def test_without_glibc_nothing_is_predicted_and_the_live_import_decides(patient, tmp_path):
    """As on musl, this Python can't tell glibc's version."""
    patient.write("musl.pth", "import os; os.confstr = lambda name: None")
    gone = library(tmp_path / "libgone.so")
    patient.extension("native", needs=[gone])
    gone.unlink()
    quick = check(patient.python, "--quick", "--import=native")
    assert (quick.faults, quick.finding("loader.unknown")["severity"]) == ([], "info")
    assert check(patient.python, "--import=native").faults == ["loader.missing-library"]


def test_kernels_that_cannot_be_read_are_not_judged(patient):
    patient.write("onnxruntime/__init__.py")
    patient.extension("onnxruntime/capi/onnxruntime_pybind11_state")
    for provider in ("shared", "cuda"):
        library(patient.site / f"onnxruntime/capi/libonnxruntime_providers_{provider}.so")
    patient.register("onnxruntime-gpu", "1.22.0", "onnxruntime/__init__.py")
    answer = check(patient.python, "--quick", "--gpu=T4", "--driver=580")
    found = answer.finding("arch.unknown")
    assert (found["severity"], answer.faults) == ("info", [])
    assert "onnxruntime-cuda" in found["backends"]
    assert answer.backends["onnxruntime-cuda"] == "unverified"


def test_a_tensorrt_that_is_too_old_for_the_smoke_tests_stays_unverified(patient, standin_driver, tmp_path):
    machine = StandinTensorRT(patient, standin_driver, "8.4.3")
    answer = machine.check(STANDIN_GPUS="Tesla T4:75", STANDIN_BUILDS=tmp_path / "builds")
    assert answer.finding("tensorrt.smoke-skipped")["severity"] == "info"
    assert (answer.faults, answer.backends["tensorrt"]) == ([], "unverified")
    assert not (tmp_path / "builds").exists()
