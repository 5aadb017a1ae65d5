"""The driver's states, through the real probes and a compiled stand-in for the driver."""

import json
import subprocess

import pytest
from support import kernels, lab
from support.doctor import Answer, check, check_after, doctor

from envdoctor.probes.machine import kernel
from envdoctor.probes.machine.host import describe_host

TWO_GPUS = "NVIDIA A100-SXM4-80GB:80,Tesla T4:75"

STANDIN_CUPY = """
from types import SimpleNamespace as Names
from envdoctor_probes.machine import cuda as driver

cuda = Names(Device=driver.Driver().context, runtime=Names(getDeviceCount=lambda: len(driver.query()["devices"])))


class array:
    def __init__(self, rows, kind=None):
        self.rows = rows

    def __matmul__(self, other):
        return array([sum(map(float.__mul__, row, column)) for row in self.rows for column in zip(*other.rows)])

    __abs__ = ravel = lambda self: self
    tolist = lambda self: self.rows
"""


@pytest.fixture
def on_machine(patient, standin_driver):
    """Checks a module that links the driver."""
    patient.extension(
        "gpu", "int cuInit(int); void *use = cuInit;", "", [f"-L{standin_driver}", "-l:libcuda.so.1"]
    )

    def run(*options, **machine):
        return check(
            patient.python, "--import=gpu", *options, env={"LD_LIBRARY_PATH": standin_driver, **machine}
        )

    return run


def test_a_healthy_machine(on_machine, tmp_path):
    answer = on_machine("--save", tmp_path / "s.json", STANDIN_GPUS=TWO_GPUS)
    assert answer.faults == []
    assert answer.json["hardware"] == {
        "gpus": [{"name": "Tesla T4", "sm": 75}, {"name": "NVIDIA A100-SXM4-80GB", "sm": 80}],
        "driver": "580.65.06",
        "cuda": "13.0",
        "imagined": False,
    }
    steps = json.loads((tmp_path / "s.json").read_text())["steps"]["kernel"]
    assert [step["outcome"] for step in steps if step["kind"] == "launch-kernel"] == ["passed", "passed"]


@pytest.mark.parametrize(
    ("machine", "fault", "text"),
    [
        ({"STANDIN_CUDA_INIT": 34}, "driver.stub-library", "stub"),
        ({"STANDIN_CUDA_INIT": 803}, "driver.version-mismatch", "differ in version"),
        ({"STANDIN_CUDA_INIT": 999, "STANDIN_NVML_INIT": 18}, "driver.version-mismatch", "differ in version"),
        ({"STANDIN_NVML_INIT": 18}, "driver.version-mismatch", "CUDA works"),
        ({"STANDIN_CUDA_INIT": 804}, "driver.forward-compat", "GeForce"),
        ({"STANDIN_CUDA_INIT": 802}, "driver.not-ready", "802"),
        ({"STANDIN_CUDA_INIT": 100, "STANDIN_NVML_INIT": 4}, "driver.no-permission", "may not open"),
        ({"STANDIN_GPUS": ""}, "driver.no-device", "no GPU"),
        ({"STANDIN_MIG": 0}, "driver.no-device", "MIG"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "driver.hidden-devices", "1 GPU"),
        ({"CUDA_VISIBLE_DEVICES": 3}, "driver.hidden-devices", "'3'"),
        ({"STANDIN_CUDA_INIT": "crash"}, "host.native-crash", "ask the CUDA driver"),
        ({"STANDIN_LAUNCH": "wrong"}, "backend.wrong-result", "launch a kernel on GPU 0"),
        ({"STANDIN_LAUNCH": 700}, "gpu.memory-fault", "launch a kernel on GPU 0"),
    ],
)
def test_each_state_has_its_finding(on_machine, machine, fault, text):
    answer = on_machine(**machine)
    assert answer.faults == [fault]
    assert text in answer.text(fault)


def test_a_driver_that_hangs(on_machine):
    assert on_machine("--timeout=3", STANDIN_CUDA_INIT="hang").faults == ["host.hang"]


def test_a_hang_in_nvml_does_not_hide_the_drivers_fault(on_machine):
    assert on_machine("--quick", "--timeout=3", STANDIN_NVML_INIT="hang", STANDIN_CUDA_INIT=803).status == 1


@pytest.fixture
def with_backend(patient, standin_driver):
    """A stand-in for CuPy, which takes a context on each GPU as the real one would."""
    patient.write("cupy/__init__.py", STANDIN_CUPY)
    for module in ("cupy/_core/core", "cupy_backends/cuda/api/runtime"):
        patient.extension(module)
    return lambda **machine: check(patient.python, env={"LD_LIBRARY_PATH": standin_driver, **machine})


def test_probes_take_turns_on_an_exclusive_gpu(with_backend, tmp_path):
    answer = with_backend(STANDIN_EXCLUSIVE=tmp_path / "lock")
    assert (answer.faults, answer.backends["cupy"]) == ([], "ok")


def test_a_full_gpu_is_left_alone_while_another_is_free(with_backend):
    answer = with_backend(STANDIN_GPUS=TWO_GPUS, STANDIN_FREE_MB=100)
    assert (answer.status, answer.faults, answer.backends["cupy"]) == (0, ["gpu.out-of-memory"], "ok")
    alone = with_backend(STANDIN_FREE_MB=100)
    assert (alone.status, alone.faults, alone.backends["cupy"]) == (1, ["gpu.out-of-memory"], "broken")


@pytest.mark.parametrize("mode", [["--quick"], []])
def test_a_function_that_this_driver_lacks_is_no_fault_elsewhere(on_machine, patient, standin_driver, mode):
    needs = [f"-L{standin_driver}", "-l:libcuda.so.1"]
    patient.extension("gpu", "int cuNewThing(void); void *use = cuNewThing;", "", needs)
    assert on_machine(*mode).faults == ["driver.too-old"]
    assert on_machine(*mode, "--gpu=H100").faults == []
    assert on_machine(*mode, "--gpu=H100", LD_LIBRARY_PATH="/nowhere").faults == []


def test_hidden_gpus_come_back_with_the_fix(on_machine, patient, standin_driver):
    fix = on_machine(CUDA_VISIBLE_DEVICES=3).fix("driver.hidden-devices")
    machine = {"LD_LIBRARY_PATH": standin_driver, "CUDA_VISIBLE_DEVICES": 3}
    assert check_after(fix, patient.python, "--import=gpu", env=machine).faults == []


@pytest.mark.parametrize("options", [["--quick"], ["--gpu=T4"]])
def test_nothing_is_launched_unless_asked(on_machine, options):
    assert on_machine(*options, STANDIN_LAUNCH=700).faults == []


def test_other_hardware_sets_this_machine_aside(on_machine):
    answer = on_machine("--gpu=rtx4090", STANDIN_CUDA_INIT=803)
    assert answer.faults == []
    assert (answer.json["hardware"]["driver"], answer.json["hardware"]["gpus"][0]["sm"]) == (None, 89)


def test_a_cpu_environment_does_not_mind_the_driver(patient, standin_driver):
    machine = {"LD_LIBRARY_PATH": standin_driver, "STANDIN_CUDA_INIT": "crash"}
    assert check(patient.python, "--import=json", env=machine).faults == []


def replayed(tmp_path, on_machine, host, **changes):
    """What only another kernel or container could show is written into a real snapshot."""
    path = tmp_path / "s.json"
    on_machine("--quick", "--save", path, STANDIN_GPUS="", STANDIN_NVML_INIT=9)
    snapshot = json.loads(path.read_text())
    snapshot["host"].update(
        {
            "container": False,
            "kernel_module": None,
            "pci_gpus": 0,
            "platform": None,
            "device_nodes": [],
            **host,
        }
    )
    snapshot["cuda"].update(changes)
    snapshot["survey"]["copies"] = {}
    path.write_text(json.dumps(snapshot))
    return Answer(doctor("check", "--json", "--from", path))


@pytest.mark.parametrize(
    "library", [{}, {"error": "libcuda.so.1: cannot open shared object file: No such file or directory"}]
)
@pytest.mark.parametrize(
    ("host", "fault"),
    [
        ({}, "driver.missing"),
        ({"container": True}, "driver.missing"),
        ({"pci_gpus": 1}, "driver.missing"),
        ({"container": True, "kernel_module": "580.65.06", "pci_gpus": 1}, "container.no-gpu-runtime"),
    ],
)
def test_no_driver_is_told_from_a_gpu_that_was_not_passed_in(tmp_path, on_machine, host, fault, library):
    assert replayed(tmp_path, on_machine, host, **library).faults == [fault]


@pytest.mark.lab
def test_a_busy_gpu_is_matched_by_uuid(standin_driver):
    def on(visible):
        machine = {"STANDIN_GPUS": TWO_GPUS, "STANDIN_FREE_MB": 300, "CUDA_VISIBLE_DEVICES": visible}
        return check(lab.environment("trt85"), "--quick", env={"LD_LIBRARY_PATH": standin_driver, **machine})

    assert on(0).faults == []
    assert "GPU 0, NVIDIA A100-SXM4-80GB, has 300 MiB free of 80.0 GiB" in on(1).text("gpu.out-of-memory")
    assert "(pid 1) holds 70.0 GiB" in on(1).text("gpu.out-of-memory")


@pytest.mark.lab
def test_the_probes_ptx_assembles(tmp_path):
    (tmp_path / "probe.ptx").write_bytes(kernel.PTX)
    for sm in (75, 90, 120):
        subprocess.run([kernels.nvcc(), "-cubin", f"-arch=sm_{sm}", "probe.ptx"], cwd=tmp_path, check=True)
        assert b"triple" in (tmp_path / "probe.cubin").read_bytes()


@pytest.mark.parametrize(
    ("files", "facts"),
    [
        (
            {
                "proc/self/cgroup": "0::/a/b",
                "sys/fs/cgroup/a/b/memory.max": "max",
                "sys/fs/cgroup/a/memory.max": "1024",
            },
            {"memory_limit": 1024},
        ),
        (
            {
                "proc/self/cgroup": "4:memory:/docker/x\n0::/",
                "sys/fs/cgroup/memory/memory.limit_in_bytes": "2048",
            },
            {"memory_limit": 2048},
        ),
        (
            {
                "proc/self/cgroup": "4:memory:/",
                "sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712",
            },
            {"memory_limit": None},
        ),
        (
            {"proc/sys/kernel/osrelease": "5.15.167.4-microsoft-standard-WSL2", "dev/dxg": ""},
            {"platform": "wsl2", "device_nodes": ["dxg"]},
        ),
        ({"sys/devices/soc0/family": "Tegra\n"}, {"platform": "jetson"}),
        ({"dev/nvidiactl": ""}, {"device_nodes": []}),
        (
            {
                "proc/driver/nvidia/version": "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  570.86.15  R"
            },
            {"kernel_module": "570.86.15"},
        ),
        (
            {"sys/bus/pci/devices/0/vendor": "0x10de\n", "sys/bus/pci/devices/0/class": "0x030200\n"},
            {"pci_gpus": 1},
        ),
    ],
)
def test_the_host_is_read_from_the_kernels_files(tmp_path, files, facts):
    for name, text in {"proc/meminfo": "MemTotal:  1000 kB", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    host = describe_host(str(tmp_path))
    assert {name: host[name] for name in facts} == facts


def test_a_name_that_nvml_garbles_loses_no_other_fact(on_machine):
    answer = on_machine(STANDIN_GARBLED=1)
    assert (answer.faults, answer.json["hardware"]["driver"]) == ([], "580.65.06")
