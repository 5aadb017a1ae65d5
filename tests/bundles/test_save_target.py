import os

import pytest

from envdoctor.errors import InputError
from envdoctor.snapshot.files import check_save_target


def refusal(path):
    try:
        check_save_target(path)
    except InputError as error:
        return str(error)
    return None


@pytest.mark.parametrize("content", [b"", b'{"schema": 1, "survey": {}}'])
def test_an_empty_file_or_a_snapshot_may_be_replaced(tmp_path, content):
    (tmp_path / "old").write_bytes(content)
    assert refusal(tmp_path / "old") is None


@pytest.mark.parametrize("content", [b"\x08\x08\x12\xff", b"PK\x03\x04", b'{"schema": 1}', b"[]"])
def test_any_other_file_is_kept(tmp_path, content):
    (tmp_path / "m.onnx").write_bytes(content)
    assert "is not a snapshot" in refusal(tmp_path / "m.onnx")


def test_a_new_file_needs_a_folder(tmp_path):
    assert (refusal(tmp_path / "new"), refusal(os.devnull)) == (None, None)
    assert "there is no folder" in refusal(tmp_path / "gone/new")
    assert "it is a folder" in refusal(tmp_path)
