import json
from pathlib import Path

from support.doctor import doctor

from envdoctor.diff import compare

FIXTURES = Path(__file__).parents[1] / "fixtures"


def node(path, driver="550.54.15", cuda="12.4", gpus=2, serial=0, **packages):
    snapshot = json.loads((FIXTURES / "schema-1.json").read_bytes())
    devices = [
        {"uuid": f"GPU-{serial:08}-{index}", "name": "Tesla T4", "sm": 75, "processes": []}
        for index in range(gpus)
    ]
    for device in devices:
        device.update(memory=15 << 30, free_memory=(14 << 30) + serial)
    snapshot["nvml"] = {"status": 0, "driver": driver, "devices": devices}
    snapshot["cuda"] = {"status": 0, "cuda": cuda, "devices": devices}
    snapshot["created"], snapshot["survey"]["python"]["folder"] = str(serial), f"/jobs/{serial}"
    snapshot["host"]["memory"] = (256 << 30) - serial * 4096
    snapshot["survey"]["python"]["variables"]["NVIDIA_VISIBLE_DEVICES"] = devices[0]["uuid"]
    for name, version in packages.items():
        snapshot["survey"]["distributions"][name] = {"version": version, "installer": "pip"}
    path.write_text(json.dumps(snapshot))
    return str(path)


def test_a_snapshot_and_its_bundle_are_the_same():
    shown = doctor("diff", FIXTURES / "schema-1.json", FIXTURES / "schema-1.zip")
    assert (shown.returncode, shown.stdout) == (0, "No difference between the 2 snapshots.\n")


def test_the_culprit_comes_first(tmp_path):
    works = node(tmp_path / "works.json", aiohttp="3.9", triton="3.0")
    fails = node(tmp_path / "fails.json", driver="440.33.01", cuda="10.2", aiohttp="3.8", triton="3.1")
    group = json.loads(doctor("diff", "--json", works, fails).stdout)["groups"][1]
    assert group["differences"][0] == {
        "topic": "driver",
        "name": "version",
        "reference": "550.54.15",
        "value": "440.33.01",
        "weight": "likely",
    }
    text = doctor("diff", works, fails).stdout
    order = [text.index(each) for each in ("driver.too-old", "550.54.15  ->  440.33.01", "triton", "aiohttp")]
    assert order == sorted(order)


def test_odd_nodes_stand_out_of_a_cluster(tmp_path):
    for serial in range(100):
        node(tmp_path / f"n{serial:03}.json", serial=serial)
    odd = [
        node(tmp_path / "n000.json", gpus=1),
        *(node(tmp_path / f"n0{tens}7.json", driver="535.104.05") for tens in "47"),
    ]
    comparison = compare([str(tmp_path)])
    assert len(comparison.reference.files) == 97
    assert [group.files for group in comparison.others] == [odd[:1], odd[1:]]
    assert comparison.others[0].differences[0].value == "1 x Tesla T4 (sm_75)"


def test_one_bad_file_does_not_hide_the_rest(tmp_path):
    node(tmp_path / "a.json"), node(tmp_path / "b.json"), node(tmp_path / "odd.json", gpus=1)
    (tmp_path / "dead.json").touch()
    shown = doctor("diff", ".", cwd=tmp_path)
    assert shown.returncode == 2 and "dead.json is empty" in shown.stderr and "+ ./odd.json" in shown.stdout


def test_one_file_is_too_few():
    shown = doctor("diff", FIXTURES / "schema-1.json")
    assert shown.returncode == 2 and "at least two" in shown.stderr
