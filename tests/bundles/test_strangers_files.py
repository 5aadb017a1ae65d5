import copy
import json
import random
import re
import shlex
import subprocess
import zipfile
from pathlib import Path

import pytest
from support.doctor import COMMAND, Answer, doctor

import envdoctor
from envdoctor.errors import InputError
from envdoctor.snapshot import files as snapshots

FIXTURES = Path(__file__).parents[1] / "fixtures"
SNAPSHOT, BUNDLE = FIXTURES / "schema-1.json", FIXTURES / "schema-1.zip"
OLD_SNAPSHOTS = (FIXTURES / "schema-1-steps.jsonl").read_text().splitlines()
HOSTILE = "\x1b[2J\u202e[bold]<img src=x>```\n'$(touch PWNED)' @all \udc80"


def zipped(path, *members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as bundle:
        for name, data in members:
            bundle.writestr(name, data)
    return path


def places(value, place=()):
    yield place, value
    if isinstance(value, (dict, list)):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(part, (*place, key))


def changed(snapshot, place, value):
    if not place:
        return value
    snapshot = copy.copy(snapshot)
    snapshot[place[0]] = changed(snapshot[place[0]], place[1:], value)
    return snapshot


@pytest.mark.parametrize("path", [SNAPSHOT, BUNDLE], ids=["snapshot", "bundle"])
def test_schema_1_opens_in_every_version(path):
    """These files stand for those that users have kept. Add new ones for a new schema, and leave these."""
    report = envdoctor.check(snapshot=path)
    assert {"loader.orphan-version-need", "driver.missing"} <= {each.id for each in report.findings}
    assert report.backends["onnxruntime-cpu"].status == "ok"


@pytest.mark.parametrize("line", range(len(OLD_SNAPSHOTS)))
def test_each_kind_of_step_in_schema_1_keeps_its_verdict(line, tmp_path):
    """The first release wrote these snapshots, and the verdicts beside them."""
    old = json.loads(OLD_SNAPSHOTS[line])
    (tmp_path / "s.json").write_text(json.dumps(old["snapshot"]))
    report = envdoctor.check(snapshot=tmp_path / "s.json")
    assert [[each.id, each.severity, list(each.backends)] for each in report.faults] == old["faults"]
    assert {name: each.status for name, each in report.backends.items() if each.status != "absent"} == old[
        "backends"
    ]
    assert "continue" not in {step["kind"] for steps in report.snapshot["steps"].values() for step in steps}
    report.save(tmp_path / "again.json")
    assert envdoctor.check(snapshot=tmp_path / "again.json").backends == report.backends


def test_hardware_options_work_on_a_bundle():
    answer = Answer(doctor("check", "--json", "--from", BUNDLE, "--gpu", "T4", "--driver", "535"))
    assert "driver.missing" not in answer.faults and "loader.orphan-version-need" in answer.faults


def test_a_bundle_may_come_through_a_pipe():
    piped = subprocess.run(
        [COMMAND, "check", "--from", "/dev/stdin"], input=BUNDLE.read_bytes(), capture_output=True
    )
    assert b"driver.missing" in piped.stdout


def test_other_members_are_never_touched(tmp_path):
    odd = [(name, "x") for name in ("../escaped", "/absolute", "\x1b[2J", "sitecustomize.py")]
    (tmp_path / "in").mkdir()
    zipped(tmp_path / "in/b.zip", *odd, ("snapshot.json", SNAPSHOT.read_bytes()))
    assert Answer(doctor("check", "--json", "--from", "b.zip", cwd=tmp_path / "in")).faults
    assert {path.name for path in tmp_path.rglob("*")} == {"in", "b.zip"}


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    "members, method, cause",
    [
        ([("snapshot.json", " " * (4 << 20))], zipfile.ZIP_DEFLATED, "over the limit of 1 MiB"),
        ([("snapshot.json", "{}")], zipfile.ZIP_BZIP2, "another method"),
        ([("snapshot.json", "{}")] * 2, zipfile.ZIP_STORED, "more than one"),
        ([("other.json", "{}")], zipfile.ZIP_STORED, "no snapshot.json"),
        ([(f"{number:060000}", "") for number in range(80)], zipfile.ZIP_STORED, "index is over the limit"),
    ],
)
def test_a_bad_zip_is_refused_with_the_cause(tmp_path, monkeypatch, members, method, cause):
    monkeypatch.setattr(snapshots, "LARGEST_SNAPSHOT", 1 << 20)
    with pytest.raises(InputError, match=cause):
        snapshots.load_snapshot(zipped(tmp_path / "b.zip", *members, method=method))


def test_a_damaged_zip_is_refused_or_read_right(tmp_path):
    whole = zipped(tmp_path / "b.zip", ("snapshot.json", SNAPSHOT.read_bytes())).read_bytes()
    expected, generator, refused = snapshots.load_snapshot(SNAPSHOT), random.Random(0), 0
    for position in [*range(60), *range(len(whole) - 90, len(whole))]:
        (tmp_path / "b.zip").write_bytes(
            whole[:position] + bytes([generator.randrange(256)]) + whole[position + 1 :]
        )
        try:
            assert snapshots.load_snapshot(tmp_path / "b.zip") == expected
        except InputError:
            refused += 1
    assert refused > 40


@pytest.mark.parametrize(
    "data, cause",
    [
        (b"", "is empty"),
        (b"[" * 200_000, "damaged"),
        (b"[]," * 3_000_000, "values"),
        (b"9" * 10_000, "digits"),
        (b'{"schema": true}', "not a snapshot"),
        (b'{"schema": 99}', "newer envdoctor"),
        (b'{"schema": 1}', "lacks"),
        (SNAPSHOT.read_bytes().replace(b"{", b'{"later": ' + b"[" * 500 + b"]" * 500 + b",", 1), "nested"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_json_is_refused_with_the_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        snapshots.parse_snapshot(data, "it")


def test_any_field_may_hold_anything(tmp_path):
    snapshot, path, judged = json.loads(SNAPSHOT.read_bytes()), tmp_path / "s.json", 0
    # Fields of the same name in the same kind of record are tried once.
    fields = {
        tuple(key for key in place[-3:] if isinstance(key, str)): (place, old)
        for place, old in places(snapshot)
    }
    for place, old in fields.values():
        for value in (HOSTILE, "") if isinstance(old, str) else (-1, type(old)()):
            path.write_text(json.dumps(changed(snapshot, place, value)))
            try:
                report = envdoctor.check(snapshot=path)
            except InputError:
                continue
            judged += 1
            assert report.is_complete, (place, report.findings[0])
            for command in (fix.command for each in report.findings for fix in each.fixes if fix.command):
                assert "PWNED)" not in [word.strip("'") for word in shlex.split(command)], place
    assert judged > 100


def test_a_strangers_text_stays_text(tmp_path):
    text = SNAPSHOT.read_text()
    for word in ("/opt/venv", "Debian", "libcufft", "1.15.0"):
        text = text.replace(word, word + json.dumps(HOSTILE)[1:-1])
    path = tmp_path / "s.json"
    path.write_text(text)
    for arguments in (["check", "-v", "--from", path], ["diff", "-v", SNAPSHOT, path]):
        shown = doctor(*arguments)
        assert "[bold]" in shown.stdout and not {"\x1b", "\u202e"} & set(shown.stdout) and not shown.stderr

    assert doctor("bundle", "--from", path, "-o", tmp_path / "b.zip").returncode == 0
    summary = zipfile.ZipFile(tmp_path / "b.zip").read("summary.md").decode()
    prose = re.sub(r"(?ms)^(`{3,})\w+$.*?^\1$", "", summary)
    assert "PWNED" in prose and not re.search(r"(?<!\\)<img|@all|```|\x1b", prose)

    commands = [
        fix.command for each in envdoctor.check(snapshot=path).findings for fix in each.fixes if fix.command
    ]
    assert any("PWNED" in command for command in commands)
    for command in commands:
        words = "; ".join(part if part.startswith("for ") else f": {part}" for part in command.split(" && "))
        subprocess.run([b"sh", b"-c", words.encode(errors="replace")], cwd=tmp_path, check=True)
    assert not (tmp_path / "PWNED").exists()
