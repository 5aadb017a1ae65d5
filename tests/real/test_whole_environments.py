"""Real wheels outside the nine backends. benchmarks/environments.py has many more."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import lab
from support.doctor import check

import envdoctor

pytestmark = pytest.mark.lab
BOTH_WAYS = pytest.mark.parametrize("mode", [["--quick"], []], ids=["quick", "full"])
H100 = ["--gpu=H100", "--driver=580"]


def errors(answer):
    return [(each["id"], each["packages"]) for each in answer.findings if each["severity"] == "error"]


@BOTH_WAYS
def test_torchaudio_for_another_torch_is_not_blamed_on_ffmpeg(mode):
    answer = check(
        lab.environment("large"), *mode, *H100, env={"PYTHONPATH": lab.wheels("torchaudio==2.1.2")}
    )
    ((_, packages),) = errors(answer)
    assert packages == ["torchaudio", "torch"]
    assert (
        answer.findings[0]["summary"]
        == "torchaudio 2.1.2 was built for torch 2.1.2, and torch 2.14.1 is installed"
    )
    assert "libav" not in str(answer.findings[0])


@BOTH_WAYS
def test_pandas_for_numpy_1(mode):
    answer = check(
        lab.environment("healthy"), *mode, env={"PYTHONPATH": lab.wheels("pandas==2.0.3", "pytz", "tzdata")}
    )
    ((fault, packages),) = errors(answer)
    assert (fault, packages[0], packages[-1]) == ("python.numpy-abi", "pandas", "numpy")


def test_the_quantizer_needs_a_newer_onnx(tmp_path):
    prefix = lab.copy_of("quantization", tmp_path)
    answer = check(prefix)
    assert errors(answer) == [("python.api-mismatch", ["onnxruntime", "onnx"])]
    assert "FLOAT8E4M3FN" in answer.findings[0]["summary"] and answer.backends["onnxruntime-cpu"] == "ok"
    for source, status in (("import onnxruntime", 0), ("from onnxruntime.quantization import quantize", 1)):
        (tmp_path / "job.py").write_text(source)
        assert check(prefix, "--job", tmp_path / "job.py").status == status
    lab.pip(prefix / "bin/python", "install", "onnx==1.14.1")
    assert check(prefix).faults == []


@BOTH_WAYS
def test_cublas_that_is_opened_by_name_matters_only_with_a_gpu(mode):
    assert check(lab.environment("whisper"), *mode).faults == []
    answer = check(lab.environment("whisper"), *mode, *H100)
    assert errors(answer) == [("loader.missing-library", ["ctranslate2"])]
    assert answer.findings[0]["files"] == ["libcublas.so.12"]


def test_a_renamed_cudnn_opens_its_parts_and_old_kernels_are_judged():
    variables = {"PYTHONPATH": lab.wheels("ctranslate2==4.5.0")}
    answer = check(lab.environment("whisper"), "--quick", "--gpu=K80", env=variables)
    assert "libcudnn_ops.so.9" in answer.finding("loader.missing-library")["files"]
    assert answer.finding("arch.no-kernel-image")["packages"] == ["ctranslate2"]


@pytest.mark.parametrize(
    ("library", "function", "wheel"),
    [
        ("libctranslate2", "cublasCreate_v2", "nvidia-cublas-cu12"),
        ("libcudnn", "cudnnCreateTensorDescriptor", "nvidia-cudnn-cu12"),
    ],
)
def test_the_abort_of_ctranslate2_is_explained_by_both_packages(library, function, wheel):
    (path,) = Path(lab.wheels("ctranslate2==4.5.0")).glob(f"ctranslate2.libs/{library}*")
    call = f"from ctypes import *; CDLL({str(path)!r}).{function}(byref(c_void_p()))"
    variables = {"LD_LIBRARY_PATH": str(path.parent)}
    ran = subprocess.run([sys.executable, "-c", call], capture_output=True, text=True, env=variables)
    assert envdoctor.explain(ran.stdout + ran.stderr).cause.packages == ("ctranslate2", wheel)


def test_bitsandbytes_needs_a_library_for_the_cuda_of_torch():
    def verdict(version):
        variables = {"PYTHONPATH": lab.wheels(f"bitsandbytes=={version}")}
        return errors(check(lab.environment("large"), "--quick", *H100, env=variables))

    assert verdict("0.43.1") == [("loader.missing-library", ["bitsandbytes"])]
    assert verdict("0.51.0") == []


def test_a_job_that_reaches_torch_through_transformers_needs_its_driver(tmp_path):
    (tmp_path / "job.py").write_text("import transformers")
    variables = {"PYTHONPATH": lab.wheels("transformers==4.40.0")}
    report = check(
        lab.environment("large"),
        "--quick",
        "--gpu=H100",
        "--driver=535",
        "--job",
        tmp_path / "job.py",
        "--ignore=python.missing-package",
        env=variables,
    )
    assert (report.status, report.faults[0]) == (1, "driver.too-old")
