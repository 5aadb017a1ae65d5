import pytest

from envdoctor.catalog import architectures, drivers, libraries, tables
from envdoctor.catalog.gpus import identify, parse_gpu
from envdoctor.errors import InputError
from envdoctor.versions import parse_version


@pytest.mark.parametrize(
    ("text", "version"), [("2.5.1+cu124", (2, 5, 1)), ("2.8.0a0", (2, 8, 0)), ("v12", (12,)), ("unknown", ())]
)
def test_versions(text, version):
    assert parse_version(text) == version


@pytest.mark.parametrize(
    ("text", "sm", "kind"),
    [
        ("h100", 90, "datacenter"),
        ("NVIDIA H100 80GB HBM3", 90, "datacenter"),
        ("Tesla V100-PCIE-32GB", 70, "datacenter"),
        ("Tesla V100S-PCIE-32GB", 70, "datacenter"),
        ("GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-a10f)", 80, "datacenter"),
        ("8xH100", 90, "datacenter"),
        ("NVIDIA A10G", 86, "datacenter"),
        ("NVIDIA GB200", 100, "datacenter"),
        ("rtx4090", 89, "geforce"),
        ("4090", 89, "geforce"),
        ("NVIDIA GeForce RTX 4070 Ti SUPER", 89, "geforce"),
        ("NVIDIA GeForce RTX 3060 Laptop GPU", 86, "geforce"),
        ("NVIDIA RTX 6000 Ada Generation", 89, "workstation"),
        ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", 120, "workstation"),
        ("a6000", 86, "workstation"),
        ("Orin (nvgpu)", 87, "jetson"),
        ("sm_89", 89, "unknown"),
        ("8.9", 89, "unknown"),
        ("sm_90a", 90, "unknown"),
        ("12.0", 120, "unknown"),
        ("sm_130", 130, "unknown"),
        ("SM_62", 62, "jetson"),
    ],
)
def test_gpu_names(text, sm, kind):
    assert parse_gpu(text)[1:] == (sm, kind)


def test_every_listed_gpu_is_found_by_its_name():
    assert [parse_gpu(row.name) for row in tables.gpus()] == list(tables.gpus())


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("h1000", "Did you mean H100"),
        ("rtx 6000", "ambiguous.*Quadro RTX 6000.*RTX 6000 Ada"),
        ("", "sm_89"),
        ("sm_91", "unknown GPU"),
        ("A100, V100", "ambiguous"),
    ],
)
def test_unknown_gpus_get_suggestions(text, hint):
    with pytest.raises(InputError, match=hint):
        parse_gpu(text)


def test_a_present_gpu_keeps_its_own_facts():
    assert identify("NVIDIA GeForce RTX 9090", 140) == ("NVIDIA GeForce RTX 9090", 140, "geforce")
    assert identify("NVIDIA H100 PCIe", 90).kind == "datacenter"
    assert identify("NVIDIA Graphics Device", 100).kind == "unknown"


def test_driver_versions():
    assert drivers.parse_driver(" R535 ") == (535,)
    assert drivers.driver_text(drivers.parse_driver("535.104.05")) == "535.104.05"
    with pytest.raises(InputError, match=r"CUDA 12\.2, its driver is 535"):
        drivers.parse_driver("12.2")


@pytest.mark.parametrize(
    ("driver", "cuda", "gpu", "verdict"),
    [
        ("535", (12, 2), "T4", "native"),
        ("535.104.05", (12, 8), "4090", "minor-version"),
        ("525", (12, 8), "T4", "minor-version"),
        ("525.50", (12, 8), "4090", "too-old"),
        ("535", (13, 0), "A100", "forward-compat"),
        ("535", (13, 0), "4090", "too-old"),
        ("418", (10, 2), "1080", "too-old"),
        ("700", (13, 5), "T4", "native"),
        ("700", (14, 0), "T4", "unknown"),
        ("580", (14, 0), "4090", "too-old"),
    ],
)
def test_driver_verdicts(driver, cuda, gpu, verdict):
    assert drivers.driver_verdict(drivers.parse_driver(driver), cuda, [parse_gpu(gpu)]) == verdict


def test_the_drivers_own_word_beats_the_table():
    assert drivers.driver_verdict((540, 4), (12, 6), reported_cuda=(12, 6)) == "native"


@pytest.mark.parametrize(
    ("target", "runs", "fails"),
    [
        ("sm_80", [80, 86, 89], [75, 87, 90]),
        ("sm_60", [60, 61], [62, 70]),
        ("sm_87", [87], [89]),
        ("sm_90a", [90], [100]),
        ("compute_90a", [90], [100]),
        ("compute_80", [80, 87, 120], [75]),
        ("compute_100f", [100, 103, 107], [110, 120]),
        ("sm_103f", [103, 107], [100]),
        ("sm_120f", [120, 121], [100]),
        ("sm_101", [101, 110], [103]),
        ("sm_100", [100, 103], [101, 110, 120]),
    ],
)
def test_which_code_runs_where(target, runs, fails):
    assert [sm for sm in runs + fails if architectures.runs_on(target, sm)] == runs


def test_orin_runs_ampere_code_from_cuda_13_2():
    assert architectures.runs_on("sm_80", 87, cuda=(13, 2))


def test_generations():
    assert [architectures.generation(sm) for sm in (72, 87, 107, 121)] == [
        "Volta",
        "Ampere",
        "Rubin",
        "Blackwell",
    ]


@pytest.mark.parametrize(
    ("cuda", "sm", "outcome"),
    [
        ((12, 9), 70, True),
        ((13, 0), 70, False),
        ((12, 6), 120, False),
        ((13, 0), 107, False),
        ((14, 0), 90, None),
    ],
)
def test_what_a_toolkit_compiles_for(cuda, sm, outcome):
    assert architectures.toolkit_compiles_for(cuda, sm) is outcome


@pytest.mark.parametrize(
    ("version", "sm", "outcome"),
    [
        ((8, 5), 70, True),
        ((8, 5), 120, False),
        ((10, 4), 70, True),
        ((10, 5), 70, False),
        ((12, 0), 90, None),
    ],
)
def test_what_tensorrt_supports(version, sm, outcome):
    assert architectures.tensorrt_supports(version, sm) is outcome


@pytest.mark.parametrize(
    ("soname", "major", "wheel"),
    [
        ("libcudart.so.11.0", 11, "nvidia-cuda-runtime-cu11"),
        ("libnvrtc.so.11.2", 11, "nvidia-cuda-nvrtc-cu11"),
        ("libcufft.so.10", 11, "nvidia-cufft-cu11"),
        ("libcublasLt.so.13", 13, "nvidia-cublas==13.*"),
        ("libcudnn_ops_infer.so.8", None, "nvidia-cudnn-cu12==8.*"),
        ("libnvinfer.so.10", None, "tensorrt-cu12-libs==10.*"),
        ("libcudart.so.10.2", 10, None),
        ("libz.so.1", None, None),
    ],
)
def test_libraries(soname, major, wheel):
    assert libraries.cuda_major_of(soname) == major
    assert libraries.wheel_for_library(soname, 12) == wheel


def test_conda_packages():
    assert libraries.conda_for_library("libcublas.so.11") == ("cudatoolkit=11",)
    assert libraries.conda_for_library("libcudnn.so.9", 12) == ("cudnn=9", "cuda-version=12")
    assert libraries.conda_for_library("libnvinfer.so.10", 12) == ()
