"""A cure fits the log's Python, framework and machine."""

import re
import shlex

import pytest
from support.failures import SITE, first_fix, traceback

from envdoctor.logs import explain_text


def test_a_windows_log_gets_general_advice_where_the_cure_is_for_linux():
    log = traceback("ImportError: libGL.so.1: cannot open shared object file", "C:\\app\\a.py")
    assert [each for each in explain_text(log).cause.fixes if "apt-get" in (each.command or "")] == []
    assert explain_text(traceback("OSError: sndfile library not found", "C:\\app\\a.py")).cause.fixes


def test_a_builds_variable_is_set_for_cmd_on_windows():
    log = traceback("ModuleNotFoundError: No module named 'causal_conv1d_cuda'", "C:\\app\\a.py")
    assert explain_text(log).cause.fixes[0].command.startswith('set "CAUSAL_CONV1D_FORCE_BUILD=TRUE" && py')


@pytest.mark.parametrize(
    ("path", "said", "unsaid"),
    [
        ("/content/drive/onnxruntime/a.py", ["Change runtime type", "CPUExecutionProvider"], "Slurm"),
        ("/var/spool/slurm/torch/a.py", ["--gres=gpu:1", ".cuda()"], "Colab"),
        ("/opt/ctranslate2/a.py", ["--gpus all", 'compute_type="int8"'], "CPUExecutionProvider"),
    ],
)
def test_a_job_without_a_gpu_is_told_of_its_own_platform_and_framework(path, said, unsaid):
    fixes = explain_text(traceback("RuntimeError: Found no NVIDIA driver on your system", path)).cause.fixes
    text = " ".join(each.description for each in fixes)
    assert [each for each in (*said, unsaid) if each in text] == said


@pytest.mark.parametrize(
    ("python", "error", "needed"),
    [
        ("3.12", "AttributeError: module 'numpy' has no attribute 'float'", "3.11"),
        ("3.11", "AttributeError: module 'numpy' has no attribute 'float'", None),
        ("3.8", "ModuleNotFoundError: No module named 'transformers.models.qwen3'", "3.12"),
        ("3.9", "ModuleNotFoundError: No module named 'transformers.models.qwen3'", None),
        ("3.10", "AttributeError: module 'torch' has no attribute 'rfft'", "3.9"),
    ],
)
def test_a_cure_that_needs_another_python_says_which(python, error, needed):
    fix = first_fix(traceback(error, f"/opt/venv/lib/python{python}/site-packages/tool/a.py"))
    assert re.findall(r"environment with Python (3\.\d+)", fix) == ([needed] if needed else [])


@pytest.mark.parametrize(
    ("log", "said", "unsaid"),
    [
        ("me@jetson:~$ run\nOSError: libcufft.so.10: cannot open shared object file", "JetPack", "pip"),
        ("me@jetson:~$ run\nAssertionError: Torch not compiled with CUDA enabled", "JetPack", "pip"),
        ("in /app/integrations/a.py\nAssertionError: Torch not compiled with CUDA enabled", "pip", "JetPack"),
        (
            "/mnt/c/app$ nvidia-smi\nNVIDIA-SMI couldn't communicate with the NVIDIA driver",
            "wsl --update",
            "dkms",
        ),
        ("~/app$ nvidia-smi\nNVIDIA-SMI couldn't communicate with the NVIDIA driver", "dkms", "wsl"),
        ("/mnt/c/app$ python a.py\nKilled", ".wslconfig", "mkswap"),
        (
            "E external/org_tensorflow/tensorflow/a.cc:1] failed to create cublas handle",
            "XLA_PYTHON",
            "TF_FORCE",
        ),
        ("E tensorflow/a.cc:1] failed to create cublas handle", "TF_FORCE", "XLA_PYTHON"),
        (
            "I tensorflow/a.cc:1] oneDNN is on\n"
            + traceback("CUBLAS_STATUS_NOT_INITIALIZED", f"{SITE}/torch/a.py"),
            "batch",
            "TF_FORCE",
        ),
    ],
)
def test_a_cure_fits_the_machine_and_the_framework_that_failed(log, said, unsaid):
    assert said in first_fix(log)
    assert unsaid not in first_fix(log)


def test_a_torch_for_a_new_gpu_has_a_wheel_for_the_python():
    warning = (
        "GeForce RTX 3080 with CUDA capability sm_86 is not compatible with the current PyTorch installation."
    )
    assert "torch==2.4.1 " in first_fix(
        f"/opt/lib/python3.8/site-packages/torch/a.py:1: UserWarning:\n{warning}"
    )


@pytest.mark.parametrize(
    ("error", "path", "arguments"),
    [
        (
            "AttributeError: module 'jax' has no attribute 'linear_util'",
            "/app/a.py",
            "jax<0.4.24 --upgrade jaxlib<0.4.24",
        ),
        (
            "ModuleNotFoundError: No module named 'keras.src.engine'",
            "/app/a.py",
            "keras>=2.13.1,<3.0 tensorflow<2.16",
        ),
        ("AttributeError: module 'torch' has no attribute 'compile'", "/app/a.py", "torch>=2.0 torchvision"),
        (
            "AttributeError: module 'torch' has no attribute 'compile'",
            "C:\\app\\a.py",
            "torch==2.11.0+cu128 torchvision --extra-index-url https://download.pytorch.org/whl/cu128",
        ),
    ],
)
def test_a_release_is_installed_with_those_that_must_match_it(error, path, arguments):
    command = explain_text(traceback(error, path)).cause.fixes[0].command
    assert shlex.split(command)[4:] == arguments.split()


def test_a_package_that_is_not_on_the_index_is_never_installed_by_its_name():
    log = traceback("ModuleNotFoundError: No module named 'torch._six'", f"{SITE}/apex/amp/a.py")
    assert explain_text(log).cause.fixes[1].command.split()[4:] == [
        "--no-build-isolation",
        "--upgrade",
        "git+https://github.com/NVIDIA/apex",
    ]


@pytest.mark.parametrize("path", [f"{SITE}/tool/a.py", "C:\\app\\a.py"])
def test_a_requirement_of_an_old_form_is_passed_on(path):
    assert "torch>=1.8.*" in first_fix(traceback("ImportError: please run pip install torch>=1.8.*", path))
