"""The driver in an NGC image's compat/lib.real, seen from inside the container."""

import pytest
from support.doctor import check
from support.ngc import OLD_DRIVER, write_ngc_files

WORKS, FAILS = "driver.forward-compat", "driver.too-old"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_ngc_files(tmp_path_factory.mktemp("ngc"))


@pytest.mark.parametrize(
    "hardware, variables, fault",
    [
        ("", {}, WORKS),
        ("", {"STANDIN_GPUS": "NVIDIA GeForce RTX 4090:89"}, FAILS),
        ("", {"_CUDA_COMPAT_STATUS": "CUDA Driver UNAVAILABLE (cuInit(0) returned 803)"}, FAILS),
        ("", {"_CUDA_COMPAT_STATUS": "CUDA Driver OK"}, FAILS),  # It was set up, and then taken off the path.
        ("--gpu A100 --driver 535", {"_CUDA_COMPAT_STATUS": "CUDA Driver UNAVAILABLE"}, WORKS),
        ("--gpu A100 --driver 470", {}, FAILS),
        ("--gpu RTX4090 --driver 535", {}, FAILS),
    ],
)
def test_the_driver_is_too_old_only_where_it_cannot_work(
    patient, standin_driver, root, hardware, variables, fault
):
    places = {
        "PYTHONPATH": root / "opt/site",
        "CUDA_HOME": root / "usr/local/cuda",
        "LD_LIBRARY_PATH": standin_driver,
    }
    answer = check(
        patient.python,
        "--quick",
        "--import=gpu",
        *hardware.split(),
        env={**places, **OLD_DRIVER, **variables},
    )
    assert (answer.faults, answer.status) == ([fault], int(fault == FAILS))
    if fault == WORKS:
        assert "compat/lib.real" in answer.fix(fault)
