import os
import signal
import subprocess
import sys

import pytest
from support import lab
from support.doctor import COMMAND, doctor
from support.launching import script, started, wait_until
from support.native import Patient

SAY_STARTED = ["-c", "print('started')"]
SKIP = {"ENVDOCTOR_SKIP": 1}


@pytest.fixture
def healthy(patient):
    patient.write("onnx/__init__.py")
    patient.extension("onnx/onnx_cpp2py_export")
    patient.register("onnx", "1.17.0", "onnx/__init__.py")
    return patient.python


@pytest.fixture
def stuck(tmp_path):
    """A Python that never answers, and that tells when it has been asked."""
    return script(tmp_path / "python", f"#!/bin/sh\necho $$ > {tmp_path}/asked\nexec sleep 100\n")


def test_a_healthy_start_is_silent_and_does_not_import_rich(healthy):
    done = doctor("entrypoint", "--require", "onnx", "--", healthy, *SAY_STARTED)
    assert (done.returncode, done.stdout, done.stderr) == (0, "started\n", "")
    imports = doctor("entrypoint", healthy, *SAY_STARTED, env={"PYTHONPROFILEIMPORTTIME": 1}).stderr
    assert "envdoctor.diagnosis.rules" in imports
    assert " rich" not in imports


def test_the_command_gets_the_pid_arguments_and_input(healthy):
    line = 'echo $$; printf "[%s]" "$@"; cat; exit 7'
    arguments = ["--python", healthy, "--", "sh", "-c", line, "sh", "", "--help", "a b", "--", "\udcff"]
    with started("entrypoint", *arguments, stdin=subprocess.PIPE) as process:
        output, _ = process.communicate(b"input")
    assert (process.returncode, output) == (7, b"%d\n[][--help][a b][--][\xff]input" % process.pid)


@pytest.mark.parametrize("wrapper", ["entrypoint", "run"])
@pytest.mark.parametrize("command", [["env"], ["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/dev/fd"]])
def test_nothing_of_the_doctor_leaks_into_the_command(healthy, wrapper, command):
    def as_under_nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    def output(*before):
        variables = {"PATH": os.environ["PATH"], "ODD": "\udcff\n=", "ENVDOCTOR_QUICK": "1"}
        return subprocess.check_output([*before, *command], env=variables, preexec_fn=as_under_nohup)

    assert output(COMMAND, wrapper, "--python", healthy, "--") == output()


def test_it_warns_and_goes_on(patient):
    done = doctor("entrypoint", "--", patient.python, *SAY_STARTED)
    assert (done.returncode, done.stdout) == (0, "started\n")
    assert f"No backend is installed in {patient.python}" in done.stderr


def test_require_stops_it_and_tells_kubernetes(healthy, tmp_path):
    log = script(tmp_path / "termination-log", "")
    settings = {"ENVDOCTOR_REQUIRE": "onnx,cupy", "ENVDOCTOR_TERMINATION_LOG": log}
    done = doctor("entrypoint", "--", healthy, *SAY_STARTED, env=settings)
    assert (done.returncode, done.stdout) == (1, "")
    assert "cupy is absent" in done.stderr
    assert "cupy is absent" in log.read_text()


@pytest.mark.parametrize("wrapper", ["entrypoint", "run"])
@pytest.mark.parametrize("name", ["TIMEOUT", "IGNORE", "ENV", "PYTHON"])
def test_a_bad_setting_stops_it_only_with_require(wrapper, name):
    setting = {f"ENVDOCTOR_{name}": "nonsense"}
    done = doctor(wrapper, "--", "printenv", *setting, env=setting)
    assert (done.returncode, done.stdout) == (0, "nonsense\n")
    assert name.lower() in done.stderr.lower() or "nonsense" in done.stderr
    done = doctor(wrapper, "--require", "onnx", "--", "echo", env=setting)
    assert (done.returncode, done.stdout) == (2, "")


def test_one_variable_turns_it_off():
    settings = {**SKIP, "ENVDOCTOR_REQUIRE": "cupy", "ENVDOCTOR_TIMEOUT": "soon"}
    done = doctor("entrypoint", "--", "echo", "started", env=settings)
    assert (done.returncode, done.stdout, done.stderr) == (0, "started\n", "")


def test_no_exec_only_checks(healthy):
    done = doctor("entrypoint", "--no-exec", "--require", "onnx", "--", healthy, *SAY_STARTED)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(("require", "expected"), [([], (0, "\n")), (["--require", "onnx"], (3, ""))])
def test_running_out_of_time(stuck, require, expected):
    done = doctor("entrypoint", "--python", stuck, "--timeout", "0.2", *require, "--", "echo")
    assert (done.returncode, done.stdout) == expected
    assert "--timeout" in done.stderr


def test_it_goes_on_when_the_doctor_is_killed(tmp_path):
    fatal = script(tmp_path / "python", "#!/bin/sh\nkill -KILL $PPID\n")
    done = doctor("entrypoint", "--python", fatal, "--", "echo", "started")
    assert (done.returncode, done.stdout) == (0, "started\n")
    assert "signal 9" in done.stderr


def test_sigterm_during_the_check_ends_the_probes_and_starts_nothing(stuck):
    asked = stuck.with_name("asked")
    with started("entrypoint", "--python", stuck, "--", "echo", "started") as process:
        wait_until(lambda: asked.exists() and asked.read_text())
        process.terminate()
        assert (process.stdout.read(), process.wait()) == (b"", -signal.SIGTERM)


def test_a_full_standard_error_does_not_stop_it(patient):
    with open("/dev/full", "w") as full, started(
        "entrypoint", patient.python, *SAY_STARTED, stderr=full
    ) as it:
        assert (it.stdout.read(), it.wait()) == (b"started\n", 0)


@pytest.mark.parametrize(
    ("text", "mode", "status", "said"),
    [
        (None, 0, 127, "command not found"),
        ("#!/no/where\n", 0o755, 127, "interpreter was not found"),
        ("#!/bin/sh\n", 0o644, 126, "Permission denied"),
        ("echo no shebang >&2; exit 4\n", 0o755, 4, "no shebang"),
    ],
)
def test_an_odd_command_ends_as_in_a_shell(tmp_path, text, mode, status, said):
    if text:
        script(tmp_path / "job", text).chmod(mode)
    done = doctor("entrypoint", "--", tmp_path / "job", env=SKIP)
    assert done.returncode == status
    assert said in done.stderr


@pytest.mark.parametrize("wrapper", [["entrypoint"], ["run", "--quick"]])
def test_the_applications_pythonpath_is_checked_and_passed_on_but_not_imported(patient, tmp_path, wrapper):
    app = tmp_path / "app"
    for name in ("click", "rich", "packaging", "psutil", "signal", "pickle"):
        script(app / f"{name}.py", "raise SystemExit('the wrong one')")
    patient.site = app
    patient.write("onnx/__init__.py")
    patient.extension("onnx/onnx_cpp2py_export")
    patient.register("onnx", "1.17.0", "onnx/__init__.py")
    command = [patient.python, "-c", "import os; print(os.environ['PYTHONPATH'])"]
    done = doctor(*wrapper, "--require", "onnx", "--", *command, env={"PYTHONPATH": app})
    assert (done.returncode, done.stdout, done.stderr) == (0, f"{app}\n", "")


def test_a_guess_is_called_one_when_something_is_required(healthy):
    path = {"PATH": f"{healthy.parent}:/usr/bin:/bin"}
    done = doctor("entrypoint", "--require", "onnx", "--", "true", env=path)
    assert done.returncode == 0
    assert f"checked {healthy}, which is a guess" in done.stderr
    assert doctor("entrypoint", "--", "true", env=path).stderr == ""


def test_require_judges_the_python_inside_a_shell_command(healthy, tmp_path):
    other = Patient(tmp_path / "other")
    line = f"cd {other.prefix} && . bin/activate && python -V"
    options = ["--require", "onnx", "--save", "saved.json"]
    path = {"PATH": f"{healthy.parent}:/usr/bin:/bin"}
    done = doctor("entrypoint", *options, "--", "sh", "-c", line, env=path, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert "onnx is absent" in done.stderr
    assert (tmp_path / "saved.json").exists()


def test_ctrl_c_during_start_up_prints_no_traceback(tmp_path):
    interrupt = "lambda event, about: event == 'import' and about[0] == 'click' and os.kill(os.getpid(), 2)"
    script(tmp_path / "sitecustomize.py", f"import os, sys; sys.addaudithook({interrupt})")
    done = doctor("--version", env={"PYTHONPATH": tmp_path})
    assert (done.returncode, done.stderr) == (-signal.SIGINT, "")


def test_a_mistyped_option_is_a_usage_error():
    assert doctor("entrypoint", "--requier", "onnx", "--", sys.executable, "-V").returncode == 2


@pytest.mark.lab
def test_a_console_script_is_stopped_by_the_fault_of_its_own_interpreter():
    done = doctor("entrypoint", "--require", "onnxruntime-cuda", "--", lab.environment("case1") / "bin/pip")
    assert (done.returncode, done.stdout) == (1, "")
    assert "loader.orphan-version-need" in done.stderr
