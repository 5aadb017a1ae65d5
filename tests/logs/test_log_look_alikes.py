"""Lines that look like a fault and are none, beside the ones that are."""

import pytest

from envdoctor.logs import explain_text

MISSING = "{}: cannot open shared object file: No such file or directory\n"
JAX = "INFO:jax._src.xla_bridge:Unable to initialize backend "
NO_TPU = JAX + "'tpu': INTERNAL: Failed to open libtpu.so: " + MISSING.format("libtpu.so")
NO_ALLOCATOR = "module 'jaxlib.xla_extension' has no attribute 'GpuAllocatorConfig'\n"
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 3, in f\n    g()\n'
NO_FFMPEG = TRACEBACK + "OSError: " + MISSING.format("libavutil.so.58")
NOT_LOADED = "W dso_loader.cc:64] Could not load dynamic library '{0}'; dlerror: " + MISSING.format("{0}")
NO_CUDART = NOT_LOADED.format("libcudart.so.11.0") + (
    "I cudart_stub.cc:29] Ignore above cudart dlerror if you do not have a GPU set up on your machine.\n"
)
NO_DEVICE = (
    "E cuda_driver.cc:271] failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected\n"
)
NO_DRIVER = (
    "E cuda_platform.cc:51] failed call to cuInit: CUDA error: Failed call to cuInit: UNKNOWN ERROR (303)\n"
)
TIME_LIMIT = "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2026-03-01T10:00:00 DUE TO TIME LIMIT ***\n"
KILLED = "srun: error: n1: task 0: Killed\n"
PENDING = (
    "  Warning  FailedScheduling  2m  scheduler  0/3 nodes are available: 3 Insufficient nvidia.com/gpu.\n"
)


def tensorflow(lines):
    return "".join(f"2026-03-01 10:00:00.1: {line}" for line in lines.splitlines(keepends=True))


@pytest.mark.parametrize(
    "log",
    [
        NO_TPU,
        f"{JAX}'rocm': {NO_ALLOCATOR}",
        f"{JAX}'cuda': {NO_ALLOCATOR}",
        "ld: /cuda/lib64/libcufile.so: undefined reference to `dlopen'\ncollect2: error: ld returned 1 exit status",
        "ld: warning: libm.so.6, needed by /cuda/lib64/libcufile.so, not found (try using -rpath or -rpath-link)",
        "/usr/bin/ld: cannot find -laio: No such file or directory\ncollect2: error: ld returned 1 exit status",
        f"DEBUG:torio:Failed to load FFmpeg6 extension.\n{NO_FFMPEG}DEBUG:torio:Successfully loaded FFmpeg4",
        f"{NO_FFMPEG}Successfully loaded FFmpeg4",
        "tests/test_a.py::test_msg[CUDA out of memory] PASSED",
        "[gw0] PASSED tests/test_a.py::test_msg[1-Segmentation fault]",
    ],
)
def test_a_healthy_log_has_nothing_above_info(log):
    assert {finding.severity for finding in explain_text(log).findings} <= {"info"}


@pytest.mark.parametrize("prefix", ["", "[rank0]: "])
@pytest.mark.parametrize(
    "code", ['if "CUDA out of memory" in e.message:', 'e.message.index("CUDA out of memory")']
)
def test_a_tracebacks_source_is_no_message(prefix, code):
    log = f'{TRACEBACK}  File "a.py", line 9, in f\n    {code}\nAttributeError: no attribute message\n'
    explanation = explain_text("".join(prefix + line for line in log.splitlines(keepends=True)))
    assert explanation.findings == []
    assert "AttributeError" in explanation.own_error


@pytest.mark.parametrize("bug", ["ValueError: could not convert string to float: 'a'", "KeyError: 'label'"])
@pytest.mark.parametrize(
    "start",
    [
        NO_DEVICE,
        NO_DRIVER,
        NO_CUDART,
        NO_CUDART + NO_DEVICE,
        NO_CUDART + NOT_LOADED.format("libcuda.so.1") + NO_DRIVER,
        NO_CUDART
        + NOT_LOADED.format("libcudnn.so.8")
        + "W gpu_device.cc:1] Cannot dlopen some GPU libraries.\n",
    ],
)
@pytest.mark.parametrize("stamped", [str, tensorflow])
def test_a_bug_after_a_fall_back_to_the_cpu_is_the_programs(stamped, start, bug):
    explanation = explain_text(stamped(start) + TRACEBACK + bug)
    assert explanation.cause is None
    assert explanation.own_error.endswith(bug)


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (
            "RuntimeError: operation cuInit(0) failed: Unknown CUDA error 303; cuGetErrorName failed.\n"
            + NO_TPU,
            "driver.missing",
        ),
        (NO_DEVICE + "ValueError: No GPU to set memory growth on", "driver.no-device"),
        (f"AttributeError: {NO_ALLOCATOR}", "python.cpu-only-build"),
        (NO_FFMPEG, "loader.missing-library"),
        ("ld: a.o: undefined reference to `cudaMalloc'", "loader.undefined-symbol"),
        ("FAILED a.py::test_fit[2] - RuntimeError: CUDA out of memory", "gpu.out-of-memory"),
        (TIME_LIMIT + KILLED, None),
        (KILLED + TIME_LIMIT, "host.out-of-memory"),
        (
            "RuntimeError: Cannot find the files.\nList of candidates:\n/opt/libtvm.so\n",
            "loader.missing-library",
        ),
        (PENDING, "container.no-gpu-runtime"),
        (PENDING + "  Normal  Scheduled  1m  default-scheduler  Successfully assigned a/b to n1", None),
    ],
)
def test_the_cause(log, cause):
    assert explain_text(log).to_dict()["cause"] == cause


def test_a_time_limit_is_quoted():
    assert "TIME LIMIT" in explain_text(TIME_LIMIT + KILLED).own_error


def test_a_bad_ordinal_is_not_put_down_to_the_variable_alone():
    cause = explain_text("RuntimeError: CUDA error: invalid device ordinal").cause
    assert cause.summary == "The program asked for a GPU that it does not have"
    assert "cuda:1" in " ".join(cause.evidence)


def test_cuda_that_does_not_start_in_a_fork_is_the_programs_mistake():
    refusal = "LogicError: cuInit failed: initialization error\n"
    in_worker = (
        'Process Process-1:\n  File "/usr/lib/python3.11/multiprocessing/process.py", line 3, in run\n'
    )
    assert explain_text(refusal).cause.id == "driver.not-ready"
    assert explain_text(in_worker + refusal).cause is None


def test_the_traceback_of_a_package_that_a_library_does_without():
    missing = TRACEBACK + "ModuleNotFoundError: No module named 'triton'\n"
    assert explain_text(missing).cause.id == "python.missing-package"
    assert explain_text("WARNING:xformers:A matching Triton is not available\n" + missing).cause is None


@pytest.mark.parametrize(
    "message",
    [
        "Bfloat16 is only supported on GPUs with compute capability of at least 8.0.",
        "type fp8e4nv not supported in this architecture.",
        "Requested float16 compute type, but the target device or backend do not support efficient float16",
    ],
)
def test_a_type_that_the_gpu_lacks_is_not_the_models_fault(message):
    assert explain_text(f"ValueError: {message}").cause.id == "gpu.missing-feature"


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        # A warning's words, in the exception that ended the job.
        (TRACEBACK + "XlaRuntimeError: Couldn't invoke ptxas --version", "toolkit.not-found"),
        (
            "bitsandbytes was compiled without GPU support\n"
            + TRACEBACK
            + "ModuleNotFoundError: No module named 'yaml'",
            "python.missing-package",
        ),
        # The paste starts inside a line.
        (
            'venv/lib/site-packages/ocr/load.py", line 8\n    ) as bar,\nSyntaxError: invalid syntax',
            "python.import-failed",
        ),
        (TRACEBACK + "SyntaxError: invalid syntax", None),
    ],
)
def test_the_ending_decides(log, cause):
    found = explain_text(log).cause
    assert (found and found.id) == cause


@pytest.mark.parametrize(
    "log",
    [
        "[rank1]: Traceback (most recent call last):\n"
        '[rank1]:   File "/app/data.py", line 5, in read\n'
        "[rank1]: KeyError: 'label'\n"
        "[rank0]:[E a.cpp:1] [Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=90)",
        "[ERROR] [launch.py:1:sigkill_handler] ['python', 'a.py'] exits with return code = 1",
        "WARNING: Retrying after connection broken by 'ConnectTimeoutError()': /simple/onnx/\n"
        "ERROR: Could not find a version that satisfies the requirement onnx (from versions: none)",
        "a.cpp:9: GGML_ASSERT(tokens <= batch) failed\nAborted (core dumped)",
        "out of resource: shared memory, Required: 131072, Hardware limit: 101376\nstep 20, loss 1.5",
        "Container app failed liveness probe, will be restarted\nExit Code: 137",
        'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n'
        "    torch.optim.Adam(weights, learning_rate=1)\n"
        "TypeError: Adam.__init__() got an unexpected keyword argument 'learning_rate'",
    ],
)
def test_a_consequence_of_something_else_is_no_cause(log):
    assert explain_text(log).cause is None
