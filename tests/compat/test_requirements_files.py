import pytest

from envdoctor.containers.request import make_request
from envdoctor.errors import InputError


def read(folder, text, **others):
    for name, content in {"main": text, **others}.items():
        (folder / f"{name}.txt").write_bytes(content.encode() if isinstance(content, str) else content)
    return make_request(["T4"], "580", files=[str(folder / "main.txt")])


def needs(request, python=(3, 12)):
    return [str(need) for need in request.needs(python)] + request.others(python)


@pytest.mark.parametrize(
    "text",
    [
        "torch==2.8.0\npandas[excel]",
        "\ufeff# comment\r\nTorch == 2.8.0  # why\r\n\r\n  pandas [excel]\r\n",
        "torch (==2.8.0)\n# no continuation \\\npandas[excel]\n",
        "--require-hashes\ntorch==2.8.0 \\\n --hash=sha256:ab \\\n --hash=sha256:cd\npandas[excel]",
        "--extra-index-url https://example.com/simple\n--pre\ntorch==2.8.0+cpu\npandas[excel]",
        "torch==2.8.0; sys_platform == 'linux'\njax; os_name == 'nt'\npandas[excel]",
    ],
)
def test_the_forms_that_pip_accepts(tmp_path, text):
    assert needs(read(tmp_path, text)) == ["torch==2.8.0", "pandas[excel]"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "utf-8-sig", "latin-1"])
def test_the_encodings_that_pip_reads(tmp_path, encoding):
    text = "# -*- coding: latin-1 -*-\r\ntorch==2.4.1  # f\xfcr die GPU\r\npandas\r\n"
    assert needs(read(tmp_path, text.encode(encoding))) == ["torch==2.4.1", "pandas"]


@pytest.mark.parametrize("text", ["requests==2.3 1", "a @ https://example.com/a.zip\n--pre"])
def test_a_need_is_exactly_one_requirement(text):
    with pytest.raises(InputError, match="is not a requirement"):
        make_request(["T4"], "580", [text])


@pytest.mark.parametrize("line", ["-r more.txt", "-rmore.txt", "--requirement=more.txt", '-r "more.txt"'])
def test_includes_are_relative_to_their_file(tmp_path, line):
    assert needs(read(tmp_path, line, more="jax[cuda12]")) == ["jax for CUDA 12"]


def test_constraints_limit_needs_and_add_none(tmp_path):
    assert needs(read(tmp_path, "-c limits.txt\ntorch", limits="torch<2.9\njax<1")) == ["torch", "torch<2.9"]


def test_markers_are_judged_for_the_image(tmp_path):
    request = read(tmp_path, "torch<2.5; python_version<'3.9'\ntorch>=2.5; python_version>='3.9'")
    assert (needs(request, (3, 8)), needs(request)) == (["torch<2.5"], ["torch>=2.5"])


def test_a_frozen_environment_loses_what_would_contradict_the_pins(tmp_path):
    request = read(tmp_path, "onnxruntime\nonnxruntime_gpu\nnvidia-cudnn-cu13==9.24.0.43\nnvidia-ml-py")
    assert needs(request) == ["onnxruntime-gpu", "nvidia-ml-py"]
    assert "onnxruntime, nvidia-cudnn-cu13" in next(request.notes())


def test_paths_and_credentials_stay_out(tmp_path):
    lines = [
        "-i https://me:secret@example.com",
        "-e .",
        "dist/a.whl",
        "b @ https://me:secret@example.com/b.zip",
    ]
    request = read(tmp_path, "\n".join([*lines, "c @ https://example.com/c.zip"]))
    assert needs(request) == ["c @ https://example.com/c.zip"]
    assert request.requirements.left_out == [".", "dist/a.whl", "b @ https://***@example.com/b.zip"]
    assert request.requirements.pip_options == lines[:1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("torch\ntorch=2.8", "line 2: 'torch=2.8' is not a requirement"),
        ("requests==2.3 1", "is not a requirement"),
        ("requests[so cks]", "is not a requirement"),
        ("requests (==2.31", "is not a requirement"),
        ("torch $(id)", "line 1: .* is not a requirement"),
        ("torch; python_version >", "line 1: .* is not a requirement"),
        ("torch; os_name ~= 'posix'", "marker of torch"),
        ("torch @ https://example.com/torch.whl", "by address"),
        ("-r main.txt", "includes itself"),
        ("-r absent.txt", "can't read .*absent.txt"),
        ("-r https://example.com/r.txt", "nothing is fetched"),
        ("--upgrade", "no option --upgrade"),
        (b"torch\nfl\xe4sk", "line 2: .* is not a requirement"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        needs(read(tmp_path, text))
