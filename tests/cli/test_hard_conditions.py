"""A check on a machine that is itself unwell."""

import os
import resource
import subprocess
import sys

import pytest
from support.doctor import COMMAND, check, doctor, variables
from support.native import library


@pytest.fixture
def healthy(patient):
    patient.extension("core")
    return ["check", "--python", patient.python, "--import=core"]


@pytest.mark.parametrize(
    "settings",
    [
        {"HOME": "/nowhere", "TMPDIR": "/nowhere"},
        {"HOME": "/proc"},
        {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"},
        {"LC_ALL": "xx_XX.none"},
        {"LD_PRELOAD": "/nowhere.so:/etc/passwd"},
        {"LD_LIBRARY_PATH": "::/proc/1/root/x:/etc/passwd:$ORIGIN/$BAD"},
        {"PYTHONWARNINGS": "error", "PYTHONOPTIMIZE": "2", "PYTHONSAFEPATH": "1", "PYTHONDEVMODE": "1"},
        {"PATH": ""},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_odd_settings(healthy, settings):
    process = doctor(*healthy, "--verbose", env=settings)
    assert process.returncode == 0, process.stdout + process.stderr
    assert "No fault found" in process.stdout and "Traceback" not in process.stderr


def test_a_full_disk(healthy, tmp_path):
    with open("/dev/full", "w") as full:
        process = subprocess.run(
            [COMMAND, *healthy], stdout=full, stderr=subprocess.PIPE, text=True, env=variables()
        )
    assert (process.returncode, process.stderr.count("\n")) == (3, 1)
    assert "No space left" in process.stderr

    old = tmp_path / "saved/s.json"
    old.parent.mkdir()
    doctor(*healthy, "--quick", "--save", old)
    earlier = old.read_text()
    process = doctor(
        *healthy,
        "--save",
        old,
        env={"PYTHONDONTWRITEBYTECODE": 1},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
    )
    assert process.returncode == 3 and "can't write" in process.stderr
    assert (os.listdir(old.parent), old.read_text()) == (["s.json"], earlier)


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_closed_pipe(healthy, form):
    reader, writer = os.pipe()
    os.close(reader)
    process = subprocess.run(
        [COMMAND, *healthy, "--format", form], stdout=writer, stderr=subprocess.PIPE, env=variables()
    )
    os.close(writer)
    assert (process.returncode, process.stderr) == (141, b"")


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_standard_streams(healthy, closed):
    assert (
        subprocess.run(["sh", "-c", f'"$@" {closed}', "sh", COMMAND, *healthy], env=variables()).returncode
        == 0
    )


def test_a_working_folder_that_is_gone(healthy, tmp_path):
    script = 'mkdir gone && cd gone && rmdir ../gone && "$@"'
    assert (
        subprocess.run(
            ["sh", "-c", script, "sh", COMMAND, *healthy], env=variables(), cwd=tmp_path
        ).returncode
        == 0
    )


def test_a_folder_that_may_not_be_read(patient, tmp_path):
    leaf = library(patient.site / "locked/libleaf.so.1")
    patient.extension("core", "", "", [leaf], runpath="$ORIGIN/locked")
    leaf.parent.chmod(0)
    # Root reads anything, unless it gives that up.
    as_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    command = [*as_user, COMMAND, "check", "--python", patient.python, "--import=core"]
    process = subprocess.run(command, capture_output=True, text=True, env=variables())
    leaf.parent.chmod(0o700)
    assert (process.returncode, process.stderr) == (1, "")
    assert "Permission denied" in process.stdout and "1 error" in process.stdout


def test_twenty_checks_at_once(healthy):
    processes = [
        subprocess.Popen([COMMAND, *healthy], stdout=subprocess.PIPE, env=variables()) for _ in range(20)
    ]
    outputs = {process.communicate()[0] for process in processes}
    assert len(outputs) == 1 and {process.returncode for process in processes} == {0}


def test_a_host_that_ignores_its_children(patient):
    patient.write("victim.py", "import os; os.abort()")
    code = "import envdoctor, signal, sys; signal.signal(signal.SIGCHLD, signal.SIG_IGN)\n"
    code += "print(envdoctor.check(sys.argv[1], imports='victim').findings)"
    assert "SIGABRT" in subprocess.check_output([sys.executable, "-c", code, patient.python], text=True)


def test_damaged_metadata(patient):
    patient.extension("core")
    patient.write("odd-1.dist-info/RECORD").write_bytes(b'\xff\xfe.so\0,\n"a,b.so",,x\n.so')
    patient.write("bare.egg-info")
    (patient.site / "loop-1.dist-info").symlink_to("loop-1.dist-info")
    patient.write("~alf_removed-1.dist-info/RECORD")
    answer = check(patient.python, "--import=core")
    assert (answer.status, answer.faults) == (0, ["python.damaged-metadata"] * 2)
    assert [each["packages"] for each in answer.findings[:2]] == [["loop"], ["odd"]]
