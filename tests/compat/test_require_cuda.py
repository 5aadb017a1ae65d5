import pytest

from envdoctor.catalog.gpus import parse_gpu
from envdoctor.errors import InputError
from envdoctor.resolver import Platform
from envdoctor.resolver.conditions import is_met, unmet_requirements

DATACENTER_ON_535 = "cuda>=12.8 brand=tesla,driver>=535,driver<536 brand=nvidia,driver>=535,driver<536"


def on(gpus, *driver):
    return Platform(tuple(map(parse_gpu, gpus.split())), driver)


@pytest.mark.parametrize(
    ("expression", "platform", "outcome"),
    [
        (DATACENTER_ON_535, on("4090", 570), True),
        (DATACENTER_ON_535, on("A100", 535, 104, 5), True),
        (DATACENTER_ON_535, on("A100", 545), False),
        (DATACENTER_ON_535, on("4090", 535), False),
        (DATACENTER_ON_535, on("A100 4090", 535), False),
        (DATACENTER_ON_535, on("sm_89", 535), None),
        (DATACENTER_ON_535, on("A100"), None),
        ("driver>=535.100", on("T4", 535), True),
        ("driver>=535.100", on("T4", 535, 54), False),
        ("cuda=12.2.0,ARCH>7.0", on("T4", 535), True),
        ("arch>=8", on("T4", 535), False),
        ("", on("T4"), True),
    ],
)
def test_expressions(expression, platform, outcome):
    assert is_met(expression, platform) is outcome


def test_every_variable_counts_unless_the_check_is_off():
    environment = {
        "NVIDIA_REQUIRE_CUDA": "cuda>=9.0",
        "NVIDIA_REQUIRE_ARCH": "arch>=8.0",
        "NVIDIA_REQUIRE_JETPACK": "csv",
    }
    assert unmet_requirements(environment, on("T4", 535)) == ["NVIDIA_REQUIRE_ARCH"]
    assert unmet_requirements({**environment, "NVIDIA_DISABLE_REQUIRE": "true"}, on("T4", 535)) == []


def test_a_malformed_condition_is_named():
    with pytest.raises(InputError, match="brand>tesla"):
        is_met("cuda>=12 brand>tesla", on("T4", 535))
