"""Which files go into the container with a model."""

import io
import tarfile

import pytest

from envdoctor.collect.image.payload import pack_files, users_files
from envdoctor.collect.options import Options


def nested(numbers, payload):
    """Protobuf messages within each other, by their field numbers."""
    for number in reversed(numbers):
        tag = number * 8 + 2
        payload = bytes([*([tag] if tag < 128 else [tag % 128 + 128, tag // 128]), len(payload)]) + payload
    return payload


def packed(folder, place, location):
    entry = nested([1], b"location") + nested([2], location.encode())
    (folder / "model.onnx").write_bytes(nested(place, entry))
    archive = io.BytesIO()
    pack_files(archive, users_files(Options(models=[str(folder / "model.onnx")])))
    with tarfile.open(fileobj=io.BytesIO(archive.getvalue())) as tar:
        return [each.name.rpartition("/")[2] for each in tar if each.isfile()]


@pytest.mark.parametrize(
    "place, is_packed",
    [
        pytest.param([7, 5, 13], True, id="initializer"),
        pytest.param([7, 1, 5, 6, 5, 13], True, id="subgraph"),
        pytest.param([7, 15, 1, 13], True, id="sparse initializer"),
        pytest.param([25, 7, 5, 5, 13], True, id="constant in a function"),
        pytest.param([14], False, id="metadata that is named location"),
        pytest.param([7, 5, 9], False, id="a tensor's raw data"),
    ],
)
def test_only_a_tensors_external_data_is_packed(tmp_path, place, is_packed):
    (tmp_path / "weights").touch()
    assert packed(tmp_path, place, "weights") == ["model.onnx", "weights"][: 1 + is_packed]


@pytest.mark.parametrize("location", ["../outside", "link", "../model/weights", "a\0b", "absent"])
def test_what_onnx_refuses_is_not_packed(tmp_path, location):
    folder = tmp_path / "model"
    folder.mkdir()
    (tmp_path / "outside").touch()
    (folder / "weights").touch()
    (folder / "link").symlink_to("../outside")
    assert packed(folder, [7, 5, 13], location) == ["model.onnx"]
