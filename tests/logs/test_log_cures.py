import re
import shlex
import subprocess
from collections import defaultdict

import pytest
from support.failures import SITE, first_fix, traceback

from envdoctor.catalog.cures import cures, incidents
from envdoctor.catalog.faults import FAULTS
from envdoctor.logs import explain_text
from envdoctor.logs.details.values import LogValues

OOM = "CUDA out of memory. Tried to allocate 20.00 MiB. A total capacity of 24.00 GiB of which 4.00 MiB is free."


def test_every_cure_is_for_a_fault_and_is_valid_shell():
    assert {fault for cure in cures() for fault in cure.faults} <= FAULTS.keys()
    commands = [fix.command for cure in cures() for fix in cure.fixes if fix.command]
    filled = "\n".join(each.format_map(defaultdict(lambda: "x")) for each in commands)
    assert subprocess.run(["sh", "-n"], input=filled, text=True).returncode == 0


def test_every_value_of_a_cure_has_a_source(pytestconfig):
    readers = "".join(each.read_text() for each in pytestconfig.rootpath.glob("envdoctor/logs/**/*.py"))
    for cure in cures():
        groups = {*re.compile(cure.when).groupindex, *re.compile(cure.log).groupindex}
        used = {
            name for fix in cure.fixes for name in re.findall(r"{(\w+)}", f"{fix.description} {fix.command}")
        }
        used |= {name for name, _ in cure.given}
        unknown = [name for name in used - groups if not hasattr(LogValues, name)]
        assert [name for name in unknown if not re.search(rf'"{name}"|\b{name}=', readers)] == []


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (traceback("AttributeError: module 'typing' has no attribute 'Unpack'"), "python=3.11"),
        (
            traceback("ModuleNotFoundError: No module named 'peft'", f"{SITE}/trl/a.py"),
            "/opt/venv/bin/python -m pip install peft",
        ),
        (
            traceback("ModuleNotFoundError: No module named 'selective_scan_cuda'"),
            "--no-binary=mamba-ssm mamba-ssm",
        ),
        (traceback("ModuleNotFoundError: No module named 'imp'"), "python=3.11"),
        (f"{SITE}/pip\nERROR: No matching distribution found for torch==1.13.1", "Python 3.7 to 3.11"),
        (
            "ImportError: tokenizers>=0.20,<0.21 is required for a normal functioning of this module, but found 0.19",
            "'tokenizers>=0.20,<0.21'",
        ),
        ("torch: The NVIDIA driver on your system is too old (found version 11080)", "/cu118"),
        ("nvcc fatal : Unsupported gpu architecture 'compute_120'", "12.8 or later"),
        ("nvcc fatal : Unsupported gpu architecture 'compute_35'", "dropped compute_35"),
        (
            f"{OOM} Of the allocated memory 2.00 GiB is allocated by PyTorch, and 9.00 MiB is reserved by PyTorch but",
            "Other processes hold 22.0 GiB",
        ),
        (
            f"{OOM} Of the allocated memory 17.00 GiB is allocated by PyTorch, and 6.00 GiB is reserved by PyTorch but",
            "expandable_segments",
        ),
        ("Caching images\nProcessus arrêté", "memory"),
        ("python train.py\n段错误 (核心已转储)", "PYTHONFAULTHANDLER"),
    ],
)
def test_the_fix_has_the_logs_own_facts(log, said):
    assert said in first_fix(log)


def test_a_projects_own_extension_is_never_fetched_from_the_index():
    error = f"ImportError: {SITE}/pointops/_C.so: undefined symbol: _ZN2at6Tensor4callEv"
    assert "-e ." in first_fix(traceback(error))


@pytest.mark.parametrize("path", ["/tmp/a;reboot/lib/x.so", "/tmp/$(reboot)/x.so", "/tmp/`reboot`/x.so"])
def test_a_logs_text_stays_text_in_a_command(path):
    fixes = explain_text(f"OSError: {path}: cannot allocate memory in static TLS block").cause.fixes
    commands = [each.command for each in fixes if "reboot" in (each.command or "")]
    assert commands in ([], [f"export LD_PRELOAD={shlex.quote(path)}"])


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (
            f"Failed: cannot import name 'Order' from 'widgets.core' ({SITE}/widgets/core.py)",
            "--upgrade widgets",
        ),
        ("ERROR: plugin not loaded: No module named 'moviepy.editor'", "moviepy<2"),
        (
            "Collecting foo\nERROR: Command errored out with exit status 1: python setup.py egg_info",
            "foo has no wheel",
        ),
    ],
)
def test_a_message_without_its_traceback_has_a_cure(log, said):
    assert said in first_fix(log)


def test_curled_quotes_read_like_plain_ones():
    plain = traceback("ImportError: cannot import name 'cached_download' from 'huggingface_hub'")
    curled = re.sub("'(.*?)'", "\u2018\\1\u2019", re.sub('"(.*?)"', "\u201c\\1\u201d", plain))
    assert "<0.26" in first_fix(plain) == first_fix(curled)


def test_a_fork_that_a_message_asks_for_is_not_taken_from_the_index():
    log = 'ImportError: It is not installed. Please install it using `pip install "cce[all] @ git+https://a.example/cce"`'
    assert [fix.command for fix in explain_text(log).cause.fixes] == [None]


@pytest.mark.parametrize(
    ("module", "fault"),
    [
        ("robots.common", "python.api-mismatch"),
        ("robots", "python.missing-package"),
        ("utils.common", "python.missing-package"),
        ("app.common", "python.missing-package"),
        ("google.colab", "python.missing-package"),
    ],
)
def test_a_package_that_lacks_a_part_is_installed(module, fault):
    assert explain_text(traceback(f"ModuleNotFoundError: No module named '{module}'")).cause.id == fault


@pytest.mark.parametrize(
    ("log", "fault"),
    [
        ("ERROR: Could not install packages due to an OSError: [Errno 28]", "host.disk-full"),
        ("OSError: sndfile library not found using ctypes.util.find_library", "loader.missing-library"),
        ("Your installed Caffe2 version uses cuDNN but I cannot find the cuDNN", "toolkit.not-found"),
        (
            "the parser only supports INetworkDefinitions with an explicit batch dimension",
            "tensorrt.api-removed",
        ),
        (
            "ERROR: ggml-cuda was compiled without support for the current GPU architecture.\n"
            "CUDA error: CUBLAS_STATUS_EXECUTION_FAILED",
            "arch.no-kernel-image",
        ),
    ],
)
def test_messages_that_name_their_cause(log, fault):
    assert explain_text(log).cause.id == fault


def test_a_message_above_its_frames_is_their_exception():
    log = "Error occurred when executing Loader:\nNo module named 'transformers.models.qwen3'\n"
    assert "transformers>=4.51" in first_fix(log + 'File "/app/nodes.py", line 7, in load\nmodel = load()')


def test_every_incident_gives_its_own_fix_or_an_earlier_incidents():
    said = {cure.fixes[0].description for cure in incidents()}
    plain = [
        cure
        for cure in incidents()
        if not (cure.when or cure.log or cure.given) and "{" not in cure.fixes[0].description
    ]
    logs = [f"RuntimeError: {each.replace('*', 'x').rstrip('$')}" for cure in plain for each in cure.messages]
    assert len(logs) > 300
    assert [log for log in logs if explain_text(log).cause.fixes[0].description not in said] == []


def test_an_incident_that_is_only_a_warning_or_source_code_is_no_cause():
    message = "Dataset scripts are no longer supported"
    assert explain_text(f"RuntimeError: {message}").cause.fixes[0].command.endswith("'datasets<4'")
    assert explain_text(f"WARNING: {message}\nstep 1\ndone").cause is None
    assert explain_text(traceback("KeyError: 'x'", source=f'fail(table["x"], "{message}")')).cause is None


@pytest.mark.parametrize(("module", "distribution"), [("pyro", "pyro-ppl"), ("dac", "descript-audio-codec")])
def test_a_module_is_installed_under_its_distributions_name(module, distribution):
    assert first_fix(traceback(f"ModuleNotFoundError: No module named '{module}'")).endswith(distribution)


@pytest.mark.parametrize(
    ("error", "path"),
    [
        ("ModuleNotFoundError: No module named 'causal_conv1d_cuda'", "/app/a.py"),
        ("ImportError: DLL load failed while importing causal_conv1d_cuda: not found", "/app/a.py"),
        ("ImportError: /x/causal_conv1d_cuda.cpython-312.so: undefined symbol: _ZN2at1fEv", "/app/a.py"),
        ("RuntimeError: CUDA error: no kernel image is available", f"{SITE}/causal_conv1d/ops.py"),
        ("RuntimeError: CUDA error: no kernel image is available", "/src/causal_conv1d/ops.py"),
        ("ModuleNotFoundError: No module named 'causal_conv1d.kernels'", "/src/causal_conv1d/ops.py"),
    ],
)
def test_an_extension_is_compiled_again_however_it_fails(error, path):
    cause = explain_text(traceback(error, path)).cause
    assert cause.packages[0] == "causal-conv1d"
    assert "CAUSAL_CONV1D_FORCE_BUILD=TRUE" in cause.fixes[0].command
    assert "causal-conv1d" in cause.fixes[0].command.split()


@pytest.mark.parametrize(
    ("error", "fault"),
    [
        ("requests.HTTPError: 404 for the address", None),
        ("AssertionError: no way to go on", "driver.missing"),
    ],
)
def test_a_fallback_to_the_cpu_is_no_cause_of_an_unrelated_exception(error, fault):
    warning = "UserWarning: CUDA initialization: Found no NVIDIA driver on your system.\n"
    cause = explain_text(warning + traceback(error, f"{SITE}/hub/a.py")).cause
    assert (cause and cause.id) == fault


def test_the_loaders_refusal_is_a_cause_under_a_supervisors_warning():
    log = "WARN worker: ./serve: error while loading shared libraries: libcudart.so.12: cannot open shared object file"
    assert explain_text(log).cause.id == "loader.missing-library"


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (traceback("ModuleNotFoundError: No module named 'deepspeech'"), "python=3.9"),
        (traceback("NameError: name 'voxel_cuda' is not defined"), "voxel_cuda is the project's compiled"),
        (
            f"Preparing metadata (setup.py) ... error\ncwd: /tmp/pip-install-ab_1/foo_{'0a' * 16}/",
            "--only-binary=foo foo",
        ),
        (
            "WARNING: skipping the kernels: No module named 'peft'\n" + traceback("").rstrip(),
            "pip install peft",
        ),
    ],
)
def test_a_missing_package_is_named_from_what_is_around_the_error(log, said):
    assert said in first_fix(log)


@pytest.mark.parametrize(
    ("log", "said"),
    [
        ("libcufft.so.10.0: cannot open shared object file", "cudatoolkit=10.0"),
        ("libcufft.so.10: cannot open shared object file", "nvidia-cufft-cu11"),
        ("getPluginCreator could not find plugin: BatchedNMS_TRT version: 1", "TensorRT's own plugins. Call"),
        ("getPluginCreator could not find plugin: Yolo_TRT version: 1", "library"),
        (
            "ERROR: Ignored the following versions: 2.0.28 Requires-Python >3.7, <3.11\n"
            "ERROR: Could not find a version that satisfies the requirement rembg (from versions: none)",
            "python=3.10",
        ),
        (
            r"FileNotFoundError: No such file or directory: 'c:\\lib\\six-1.0.dist-info\\METADATA'",
            "dist-info",
        ),
        ("libcublas.so.10: cannot open shared object file", "cudatoolkit=10.2"),
        (traceback("ModuleNotFoundError: No module named 'llava'", "/src/fork/llava/eval/run.py"), "-e ."),
        (traceback("ModuleNotFoundError: No module named 'llava'"), "haotian-liu/LLaVA"),
        (traceback("ImportError: No module named detectron2.config"), "python3 -m pip"),
        (
            'OSError: 页面文件太小 Error loading "C:\\cufft64_10.dll" or one of its dependencies.',
            "page file",
        ),
        (
            "ERROR: Cannot install a==1 and a==2 because these package versions have conflicting dependencies.\n"
            "The conflict is caused by:\n  a 2 depends on numpy==1.26.0\n  a 1 depends on numpy==1.26.0\n\nTo fix this",
            "numpy==1.26.0 has no release for this Python",
        ),
        (
            "ERROR: Cannot install a and b because these package versions have conflicting dependencies.\n"
            "The conflict is caused by:\n  a 2 depends on numpy==1.26.0\n  b 1 depends on numpy>=2\n\nTo fix this",
            "Remove the version",
        ),
    ],
)
def test_like_messages_get_the_cure_of_their_own_circumstances(log, said):
    assert said in first_fix(log)


@pytest.mark.parametrize(
    "log",
    [
        "Fatal Python error: Segmentation fault\n\nCurrent thread 0x7f (most recent call first):\n"
        f'  File "<frozen importlib._bootstrap>", line 1 in _load\n  File "{SITE}/cv2/a.py", line 1 in load',
        f"Program received signal SIGSEGV, Segmentation fault.\n#0  0x7f in resize () from {SITE}/cv2/cv2.abi3.so",
        ">>> import cv2\nSegmentation fault (core dumped)",
    ],
)
def test_a_crash_names_the_package_that_it_was_in(log):
    assert explain_text(log).cause.summary == "Native code crashed in opencv-python-headless"


def test_a_warning_explains_the_error_that_follows_it():
    warning = "[W] GPU error during tuning: an illegal memory access was encountered\n"
    assert explain_text(warning + "[E] The build has stopped").cause.id == "gpu.memory-fault"
    assert explain_text(warning + "step 2, loss 0.5\n[E] The build has stopped").cause is None


@pytest.mark.parametrize(
    ("log", "fault", "said"),
    [
        (
            traceback(
                "FileNotFoundError: [WinError 2] Not found", "C:\\app\\audio.py", "subprocess.run(words)"
            ),
            "python.missing-package",
            "ffmpeg",
        ),
        (
            traceback("FileNotFoundError: [Errno 2] No such file or directory: 'ninja'"),
            "python.missing-package",
            "ninja",
        ),
        (
            "ld: warning: libgomp.so.1, needed by liba.so, not found (try using -rpath or -rpath-link)\n"
            "ld: liba.so: undefined reference to `GOMP_parallel'",
            "loader.missing-library",
            "libgomp.so.1",
        ),
        ("torch 2.3.1+cpu\nRuntimeError: No CUDA GPUs are available", "python.cpu-only-build", "cu128"),
    ],
)
def test_the_line_that_decides_is_not_the_last(log, fault, said):
    assert explain_text(log).cause.id == fault
    assert said in first_fix(log)


@pytest.mark.parametrize(
    ("log", "package"),
    [
        (
            "ImportError: libgeos_c.so.1: cannot open shared object file: No such file or directory",
            "libgeos-c1v5",
        ),
        (
            "ImportError: libtiff.so.5.6.0: cannot open shared object file: No such file or directory",
            "libtiff5",
        ),
        ("ImportError: Unable to find zbar shared library", "libzbar-dev"),
        ("a.cpp:1:10: fatal error: numa.h: No such file or directory", "libnuma-dev"),
        ("a.cpp:1:10: fatal error: libavcodec/avcodec.h: No such file or directory", "libavcodec-dev"),
    ],
)
def test_a_file_of_the_system_gives_its_package(log, package):
    assert explain_text(log).cause.fixes[0].command == f"sudo apt-get install {package}"


def test_a_header_of_the_project_is_blamed_on_no_package():
    fix = first_fix("a.cpp:1:10: fatal error: common.h: No such file or directory")
    assert "submodule" in fix
    assert "CUDA" not in fix


@pytest.mark.parametrize(
    ("causes", "said"),
    [
        (
            "The user requested onnx==1.9.0\n    tool 2.0 depends on onnx>=1.14  ",
            "onnx>=1.14. Change your own requirement onnx==1.9.0",
        ),
        (
            "other 1.0 depends on onnx>=1.14\n    tool 2.0 depends on onnx==1.9.0",
            "tool 2.0 needs onnx==1.9.0",
        ),
    ],
)
def test_a_conflict_of_the_installer_names_the_pin(causes, said):
    error = "ERROR: Cannot install them because these package versions have conflicting dependencies."
    assert said in first_fix(f"{error}\n\nThe conflict is caused by:\n    {causes}\n")


def test_a_library_that_does_not_load_is_not_a_missing_package():
    cause = traceback("ImportError: DLL load failed while importing onnx_cpp2py_export", f"{SITE}/onnx/a.py")
    log = f"{cause}\nThe above exception was the direct cause of the following exception:\n\n"
    log += traceback("OnnxExporterError: Module onnx is not installed!", f"{SITE}/torch/a.py")
    assert explain_text(log).cause.id == "loader.missing-library"


@pytest.mark.parametrize(
    ("log", "word"),
    [
        (
            traceback(
                "ImportError: No module named linux", f"{SITE}/open3d/a.py", "from open3d.linux import *"
            ),
            "linux",
        ),
        ("ERROR: Failed to build 'file:///app/tool' when getting requirements to build editable", "file"),
    ],
)
def test_a_word_of_the_log_is_not_taken_for_a_package(log, word):
    assert [each for each in explain_text(log).cause.fixes if word in (each.command or "").split()] == []
