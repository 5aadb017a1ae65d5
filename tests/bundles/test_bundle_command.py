import gzip
import io
import json
import os
import random
import stat
import struct
import subprocess
import tracemalloc
import zipfile
from pathlib import Path

import pytest
from support import lab
from support.doctor import Answer, check, doctor
from support.native import Patient, library

import envdoctor
from envdoctor.bundles import logfiles
from envdoctor.bundles.writing import write_bundle
from envdoctor.errors import InputError
from envdoctor.probes.protocol import KEPT_OUTPUT
from envdoctor.render.markdown import bundle_summary
from envdoctor.snapshot.files import load_snapshot
from envdoctor.snapshot.scrubbing.scrubber import Scrubber

SNAPSHOT = Path(__file__).parents[1] / "fixtures" / "schema-1.json"
CRASH = "ImportError: libcublas.so.11: cannot open shared object file: No such file or directory\n"


def members(path):
    with zipfile.ZipFile(path) as bundle:
        return {name: bundle.read(name) for name in bundle.namelist()}


def bundle_of(*logs, to, **options):
    return write_bundle(
        lambda: envdoctor.check(snapshot=SNAPSHOT), bundle_summary, list(map(str, logs)), str(to), **options
    )


def copied(data):
    target = io.BytesIO()
    return logfiles.copy_log(io.BytesIO(data), "log", target, Scrubber()), target.getvalue()


def test_planted_secrets_are_in_no_byte_or_name(tmp_path):
    home, token = tmp_path / "people" / "qvalerie", "hf_PLANTED1q8vN3xWp7Lk2RtY5mBc9HdF4"
    patient = Patient(home / token / "env")
    patient.write("leaky/__init__.py", "import os\nprint(dict(os.environ))\nraise OSError(os.getcwd())")
    patient.register(
        "leaky", "1.0", "leaky/__init__.py", requires=["torch @ https://me:PLANTED2@x.example/t.whl"]
    )
    patient.write("leaky-1.0.dist-info/direct_url.json", '{"url": "https://me:PLANTED3@x.example/l.whl"}')
    log = home / "qvalerie-PLANTED4value.log"
    log.write_text(
        f"qvalerie@node-q7:~$ train --token PLANTED5 PLANTED4value\n{CRASH[:-1]} password=PLANTED6\n"
    )
    env = {
        "HOME": home,
        "USER": "qvalerie",
        "HOSTNAME": "node-q7",
        "SERVICE_API_KEY": "PLANTED4value",
        "LD_LIBRARY_PATH": "/opt/PLANTED4value/lib:/scratch/qvalerie/lib",
        "PIP_INDEX_URL": "https://me:PLANTED7@x.example/simple",
    }
    target = ["--python", patient.python, "--import", "leaky"]
    made = doctor("bundle", *target, "--log", log, "--save", "saved.json", "-o", "b.zip", env=env, cwd=home)
    assert made.returncode == 0, made.stderr
    markdown = doctor("check", *target, "--format", "markdown", env=env, cwd=home).stdout
    inside = members(home / "b.zip")
    assert b"SERVICE_API_KEY" in inside["probes.txt"] and "OSError" in markdown
    assert inside["packages.txt"] == b"leaky==1.0\n"
    assert b"Root cause: `loader.missing-library`" in inside["summary.md"]
    files = [(home / name).read_bytes() for name in ("b.zip", "saved.json")]
    for data in [*inside.values(), *files, markdown.encode()]:
        for private in ("PLANTED", "qvalerie", "node-q7", str(home)):
            assert private.encode() not in data


@pytest.mark.parametrize(
    "user, home", [("nvidia", None), ("torch", "/"), ("root", "/root"), ("ubuntu", None)]
)
def test_a_replay_is_the_same_whoever_made_it(tmp_path, user, home):
    folder = tmp_path / "people" / user
    patient = Patient(folder / "env")
    needed = library(patient.site / "nvidia/cu13/lib/libcublas.so.13")
    patient.extension("torch_ops/core", needs=[needed])
    patient.write("torch_ops/__init__.py", "from . import core")
    patient.register("nvidia-cublas", "13.1.0.3", "nvidia/cu13/lib/libcublas.so.13")
    env = {"USER": user, "HOSTNAME": user, "HOME": home or folder}
    live = check(patient.python, "--import", "torch_ops", "--save", tmp_path / "saved.json", env=env)
    replay = Answer(doctor("check", "--json", "--from", tmp_path / "saved.json"))
    assert replay.faults == live.faults == ["loader.missing-library"]
    assert "site-packages/nvidia/cu13/lib" in replay.fix("loader.missing-library")
    if not home:
        assert replay.findings == json.loads(json.dumps(live.findings).replace(str(folder), "/home/user"))


@pytest.mark.lab
@pytest.mark.parametrize("name", ["case1", "large", "trt85", "numpy-abi", "overwritten", "healthy", "tvm"])
def test_a_real_environment_replays_to_the_same_findings(name, tmp_path):
    live = envdoctor.check(lab.environment(name), quick=name == "large")
    write_bundle(lambda: live, bundle_summary, path=str(tmp_path / "b.zip"))
    replay = envdoctor.check(snapshot=tmp_path / "b.zip")
    assert replay.backends == live.backends
    assert json.dumps(replay.to_dict()) == Scrubber(live.context.survey["distributions"]).text(
        json.dumps(live.to_dict())
    )
    assert json.loads(members(tmp_path / "b.zip")["findings.json"]) == replay.to_dict()


def test_a_failed_smoke_test_brings_its_repro(tmp_path):
    snapshot = load_snapshot(SNAPSHOT)
    model = [step for step in snapshot["steps"]["onnxruntime"] if step["backends"] == ["onnxruntime-cpu"]][-1]
    model["outcome"] = "wrong"
    (tmp_path / "wrong.json").write_text(json.dumps(snapshot))
    doctor("bundle", "--from", "wrong.json", "-o", "b.zip", cwd=tmp_path)
    (script,) = (data for name, data in members(tmp_path / "b.zip").items() if name.endswith("/repro.py"))
    assert b"convolution in FP16 with onnxruntime-cpu" in script


def test_the_default_name_is_new_and_the_file_is_private(tmp_path):
    answers = [
        Answer(doctor("bundle", "--json", "--from", SNAPSHOT, "--log", "-", input=CRASH, cwd=tmp_path))
        for _ in "ab"
    ]
    assert sorted(os.listdir(tmp_path)) == sorted(answer.json["path"] for answer in answers)
    assert answers[0].status == 0 and answers[0].faults
    assert answers[0].json["logs"]["logs/stdin.log"]["cause"] == "loader.missing-library"
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {0o600}


def test_a_file_is_replaced_only_when_asked(tmp_path):
    path = tmp_path / "b.zip"

    def slow_check():
        path.write_text("mine")
        return envdoctor.check(snapshot=SNAPSHOT)

    with pytest.raises(InputError, match="exists"):
        write_bundle(slow_check, bundle_summary, path=str(path))
    with pytest.raises(InputError, match="--force"):
        bundle_of(to=path)
    with pytest.raises(InputError, match="No such file"):
        bundle_of(tmp_path / "absent.log", to=path, replace=True)
    assert path.read_text() == "mine" and os.listdir(tmp_path) == ["b.zip"]
    bundle_of(to=path, replace=True)
    assert "summary.md" in members(path)


def test_logs_keep_apart_and_what_cannot_be_scrubbed_is_listed(tmp_path):
    (tmp_path / "b").mkdir()
    contents = {
        "job.log": b"one\n",
        "b/job.log": "token=PLANTED\n".encode("utf-16"),
        "..\\a\nb.gz": gzip.compress(os.urandom(2000).hex().encode()),
    }
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    bundle_of(*(tmp_path / name for name in contents), to=tmp_path / "b.zip")
    inside = members(tmp_path / "b.zip")
    assert inside["logs/job.log"] == b"one\n" and inside["logs/job-2.log"].endswith(b"token=REDACTED\n")
    assert inside["logs/_a_b.gz"] == b""
    assert b"can't be scrubbed" in inside["summary.md"] and b"can't be scrubbed" in inside["manifest.json"]


@pytest.mark.parametrize("block", [1000, 1 << 18])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gbk"])
def test_text_in_any_encoding_goes_in_as_utf_8(monkeypatch, encoding, block):
    monkeypatch.setattr(logfiles, "_BLOCK", block)
    log = "正在读取训练数据 100%|████████████████████| 5/5\n" * 200 + "password=hunter2\n" + CRASH
    result, data = copied(log.encode(encoding))
    assert data.decode() == log.replace("hunter2", "REDACTED")
    assert not result.left_out and result.explanation.cause.id == "loader.missing-library"


@pytest.mark.parametrize("damage", [b"\xe2\x96", b"\xff", b"\0" * 30_001, b"\0" * 3000 + b"\xff"], ids=len)
@pytest.mark.parametrize("line", ["step 1\n", "\r\x1b[32m 10%\x1b[0m|█▏     | 1/10 [00:01<00:09]"])
def test_a_damaged_text_log_is_kept(line, damage):
    result, data = copied(line.encode() * 500 + damage + b"\npassword=hunter2\n" + CRASH.encode())
    assert not result.left_out and data.endswith(b"password=REDACTED\n" + CRASH.encode())


def test_a_utf_16_log_that_ends_in_half_a_character_is_kept():
    result, data = copied((CRASH + "done").encode("utf-16")[:-1])
    assert not result.left_out and data.decode() == CRASH + "done"


@pytest.mark.parametrize("noise", ["\b" * 40, "\x1b[A\x1b[K" * 9, "+-=|" * 9], ids=len)
def test_noisy_ascii_is_not_taken_for_another_script(noise):
    result, data = copied(f"1/9 {noise}\n".encode() * 50 + b"password=hunter2\n")
    assert not result.left_out and data.endswith(b"password=REDACTED\n")


def test_weights_are_left_out():
    generator = random.Random(0)
    result, data = copied(struct.pack("9000f", *(generator.gauss(0, 1) for _ in range(9000))) + b"x")
    assert result.left_out and not data


def old_python(version):
    found = sorted(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"))
    return found[0] if found else pytest.skip(f"pyenv has no Python {version}")


@pytest.mark.parametrize(
    "python, reason", [("3.6", "is Python 3.6"), ("3.7", "is Python 3.7"), (None, "/home/user2/python")]
)
def test_a_log_is_bundled_when_the_environment_cannot_be_examined(tmp_path, python, reason):
    target = ["--python", old_python(python) if python else "/home/qvalerie/python", "-o", "b.zip"]
    assert doctor("bundle", *target, cwd=tmp_path).returncode == 2
    made = doctor("bundle", *target, "--log", "-", input=f"password=hunter2\n{CRASH}", cwd=tmp_path)
    assert made.returncode == 0 and "No snapshot" in made.stdout
    inside = members(tmp_path / "b.zip")
    assert sorted(inside) == ["logs/stdin.log", "manifest.json", "summary.md"]
    assert inside["logs/stdin.log"].decode() == f"password=REDACTED\n{CRASH}"
    assert reason in json.loads(inside["manifest.json"])["why_no_snapshot"]
    assert reason.encode() in inside["summary.md"] and b"loader.missing-library" in inside["summary.md"]


def test_a_mistyped_option_is_refused_even_with_a_log(tmp_path):
    made = doctor("bundle", "--gpu", "H1000000", "--log", "-", input=CRASH, cwd=tmp_path)
    assert made.returncode == 2 and not os.listdir(tmp_path)


def test_paths_of_a_snapshot_stay_apart_and_keep_their_parents():
    folders = ["/home/user", "/home/user2", "/home/bob", "/home/Bob", os.path.expanduser("~"), "/x/y/jlee"]
    folders += ["/opt/Zq8vN3xWp7Lk2RtY5mBc", "/opt/9HdF4sJg6AeU1oIiZq8v", "/opt/REDACTED", "/scratch/eve"]
    paths = [folder + rest for folder in dict.fromkeys(folders) for rest in ("", "/.conda/lib/libx.so")]
    snapshot = load_snapshot(SNAPSHOT)
    snapshot["survey"]["configured_folders"] = paths
    scrubbed = Scrubber().snapshot(snapshot)["survey"]["configured_folders"]
    assert len(set(scrubbed)) == len(paths)
    assert scrubbed[1::2] == [folder + "/.conda/lib/libx.so" for folder in scrubbed[::2]]
    assert not any(name in " ".join(scrubbed) for name in ("bob", "jlee", "eve", "Zq8v"))


@pytest.mark.parametrize("block", [8, 64, 1000])
def test_no_secret_slips_between_blocks(monkeypatch, block):
    monkeypatch.setattr(logfiles, "_BLOCK", block)
    key = "-----BEGIN PRIVATE KEY-----\n" + ("PLANTED0" * 8 + "\n") * 25 + "-----END PRIVATE KEY-----\n"
    log = ("step 1\rpassword=PLANTED\n" * 300 + key) * 5
    _, data = copied(log.encode())
    assert b"PLANTED" not in data and data.count(b"\n") == log.count("\n")


def test_a_huge_log_keeps_its_ends_in_bounded_memory(monkeypatch):
    for limit in ("KEPT_START", "KEPT_END", "LONGEST_LINE", "_BLOCK"):
        monkeypatch.setattr(logfiles, limit, 1 << 16)
    filler = (b"step " + b"1" * 200 + b"\n") * 40_000
    log = b"first\n" + b"x" * (4 << 20) + b"\n" + filler + CRASH.encode() + filler + b"last\n"
    copied(CRASH.encode())
    tracemalloc.start()
    result, data = copied(log)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(log) / 3
    assert data.startswith(b"first\n\nstep") and data.endswith(b"last\n") and b"[envdoctor left out" in data
    assert len(result.left_out) == 2 and result.explanation.cause.id == "loader.missing-library"


def test_a_secret_that_lost_its_name_to_truncation_goes():
    snapshot = load_snapshot(SNAPSHOT)
    snapshot["steps"]["survey"][0]["output"] = "word: PLANTED\n".ljust(KEPT_OUTPUT, "\n")
    assert "PLANTED" not in json.dumps(Scrubber().snapshot(snapshot))


def test_a_secret_given_to_an_image_goes():
    report = envdoctor.check(snapshot=SNAPSHOT)
    report.snapshot["steps"]["survey"][0]["error"] = "PLANTED-value was refused"
    report.secrets = {"LICENSEKEY": "PLANTED-value"}
    assert report.scrubbed_snapshot()["steps"]["survey"][0]["error"] == "REDACTED was refused"


@pytest.mark.lab
def test_a_model_goes_in_without_its_weights(tmp_path):
    python = lab.environment("healthy") / "bin/python"
    script = """if True:
        import onnx, onnx.parser
        model = onnx.parser.parse_model('''<ir_version: 8, opset_import: ["": 17, "mine": 1]>
            graph (float[16] x) => (float[16] y) { y = mine.Unheard(x, w) }''')
        model.graph.initializer.append(onnx.helper.make_tensor("w", 1, [16], b"PLANTED!" * 8, raw=True))
        onnx.save(model, "m.onnx")
    """
    subprocess.run([python, "-c", script], cwd=tmp_path, check=True)
    doctor("bundle", "--python", python, "--model", "m.onnx", "-o", "b.zip", cwd=tmp_path)
    assert not any(b"PLANTED" in data for data in members(tmp_path / "b.zip").values())
    assert "Unheard" in Answer(doctor("check", "--json", "--from", tmp_path / "b.zip")).text(
        "model.unsupported-op"
    )
