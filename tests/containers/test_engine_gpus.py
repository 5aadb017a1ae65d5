"""`check --image` on a real engine that has a stand-in for NVIDIA's toolkit and driver."""

import json
import shutil
import sys

import pytest
from support import standin_toolkit
from support.doctor import Answer, doctor
from support.engine import ON_THE_ENGINE, running_engine
from support.launching import script
from support.ngc import ENTRYPOINT, OLD_DRIVER, write_ngc_files

pytestmark = ON_THE_ENGINE


@pytest.fixture(scope="module")
def toolkit(standin_driver, tmp_path_factory):
    folder = shutil.copytree(standin_driver, tmp_path_factory.mktemp("toolkit") / "files")
    for role, name in (("hook", "nvidia-container-runtime-hook"), ("runtime", "nvidia-container-runtime")):
        script(
            folder / name,
            f'#!/bin/sh\nexec {sys.executable} -I {standin_toolkit.__file__} {role} {folder} "$@"\n',
        )
    return folder


@pytest.fixture(scope="module")
def gpu_engine(toolkit):
    with running_engine(
        f"--add-runtime=nvidia={toolkit}/nvidia-container-runtime", programs=toolkit
    ) as engine:
        engine.derive(
            "plain", "bookworm", *(f"ENV {name}={json.dumps(value)}" for name, value in OLD_DRIVER.items())
        )
        engine.derive("picky", "plain", "ENV NVIDIA_REQUIRE_CUDA=cuda>=12.4")
        yield engine
        assert engine.leftovers() == []


@pytest.fixture(scope="module")
def ngc(gpu_engine, tmp_path_factory):
    root = write_ngc_files(tmp_path_factory.mktemp("ngc"))
    settings = [
        "ENV PYTHONPATH=/opt/site LD_LIBRARY_PATH=/usr/local/cuda/compat/lib",
        f'ENTRYPOINT ["{ENTRYPOINT}"]',
    ]
    files = {f"/{name}": root / name for name in ("opt", "usr/local/cuda")}
    return gpu_engine.derive("ngc", "plain", *settings, files=files)


@pytest.mark.parametrize("mode, severity", [("legacy", "error"), ("csv", "error"), ("cdi", "info")])
def test_the_gpu_is_attached_and_the_engine_judges_the_requirement(
    gpu_engine, toolkit, tmp_path, mode, severity
):
    (toolkit / "mode").write_text(mode)
    answer = gpu_engine.check("picky", "--quick", "--save", tmp_path / "saved.json")
    assert answer.json["hardware"]["gpus"] == [{"name": "Tesla T4", "sm": 75}]
    assert (answer.finding("container.requirement")["severity"], answer.status) == (
        severity,
        int(severity == "error"),
    )
    assert Answer(doctor("check", "--json", "--from", tmp_path / "saved.json")).faults == answer.faults


@pytest.mark.parametrize("mode, status", [("legacy", 1), ("cdi", 0)])
def test_a_base_is_built_on_if_the_engine_starts_it(gpu_engine, toolkit, tmp_path, mode, status):
    (toolkit / "mode").write_text(mode)
    options = ["--dockerfile-only", "-o", tmp_path, "--base", "picky", "--need", "cupy"]
    result = gpu_engine.doctor("image", "build", *options, env={"LD_LIBRARY_PATH": toolkit, **OLD_DRIVER})
    assert result.returncode == status, result.stdout + result.stderr


def test_an_ngc_image_is_examined_with_the_driver_that_its_entrypoint_sets_up(gpu_engine, toolkit, ngc):
    (toolkit / "mode").write_text("legacy")
    answer = gpu_engine.check(ngc, "--import", "gpu")
    assert (answer.status, answer.faults, answer.json["hardware"]["cuda"]) == (0, [], "13.0")

    answer = gpu_engine.check(ngc, "--import", "gpu", "--env", "STANDIN_GPUS=NVIDIA GeForce RTX 4090:89")
    assert (answer.status, answer.faults) == (1, ["driver.too-old"])


def test_an_ngc_image_for_other_hardware(gpu_engine, ngc):
    answer = gpu_engine.check(ngc, "--quick", "--import", "gpu", "--gpu", "A100", "--driver", "535")
    assert (answer.status, answer.faults) == (0, ["driver.forward-compat"])
