"""`entrypoint` and images/hook.sh, in real containers."""

from pathlib import Path

import pytest
from support.doctor import COMMAND
from support.engine import ON_THE_ENGINE, outcome_of
from support.launching import script, wait_until

pytestmark = ON_THE_ENGINE
HOOK = "/opt/envdoctor/src/envdoctor/images/hook.sh"
WAITS = 'trap "echo stopped; exit 7" TERM; echo "pid $$"; sleep 600 & wait'
FORMS = {
    "command": ["envdoctor", "entrypoint", "--"],
    "script of pip": ["/opt/pip/envdoctor", "entrypoint", "--"],
    "script": [HOOK],
    "entrypoint.d": ["/opt/nvidia/entrypoint"],
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@pytest.fixture(scope="module")
def image(engine, built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hook")
    # Like NVIDIA's, it sources each part and then becomes the command.
    sourcing = '#!/bin/bash\nfor part in /opt/nvidia/entrypoint.d/*.sh; do source "$part"; done\nexec "$@"\n'
    script(folder / "nvidia/entrypoint", sourcing)
    script(folder / "nvidia/entrypoint.d/99-later.sh", "export LATER=ran\n")
    (folder / "nvidia/entrypoint.d/90-envdoctor.sh").symlink_to(HOOK)
    script(folder / "slow/python", "#!/bin/sh\nexec sleep 600\n")
    script(folder / "crashing/envdoctor", "#!/bin/sh\nexit 9\n")
    script(
        folder / "pip/envdoctor",
        "#!/opt/envdoctor/bin/python\n" + Path(COMMAND).read_text().split("\n", 1)[1],
    )
    script(folder / "app/click.py", "raise SystemExit('the wrong click')\n")
    script(folder / "app/tensorrt/__init__.py", "")
    return engine.derive("hooked", "served", files={f"/opt/{each.name}": each for each in folder.iterdir()})


@every_form
def test_docker_stop_reaches_the_command_of_any_user_on_a_read_only_filesystem(engine, image, form):
    options = {"entrypoint": form, "read_only": True, "environment": {"ENVDOCTOR_REQUIRE": "onnxruntime-cpu"}}
    with engine.container(image, "sh", "-c", WAITS, **options) as container:
        container.start()
        wait_until(lambda: container.logs(stderr=False))
        container.stop(timeout=60)
        result = outcome_of(container)
    assert (result.returncode, result.stdout) == (7, "pid 1\nstopped\n")
    assert len(result.stderr.splitlines()) == 1 and "a guess" in result.stderr


@every_form
def test_a_sigterm_during_start_up_is_obeyed(engine, image, form, tmp_path):
    stop = "os.kill(1, 15)"
    if "/opt/pip/envdoctor" in form:  # Here nothing of ours runs until Python has started.
        stop = f"sys.addaudithook(lambda event, about: event == 'import' and about[0] == 'click' and {stop})"
    early = script(tmp_path / "stop.pth", f"import os, sys; {stop}\n")
    volumes = [f"{early}:/opt/envdoctor/lib/python3.11/site-packages/stop.pth"]
    result = engine.run(image, "echo", "ran", entrypoint=form, volumes=volumes)
    assert (result.returncode, result.stdout) == (143, "")


@every_form
@pytest.mark.parametrize("skip", ["0", "1"])
def test_the_applications_pythonpath_reaches_the_check_and_the_command_only(engine, image, form, skip):
    variables = {"PYTHONPATH": "/opt/app", "ENVDOCTOR_SKIP": skip}
    result = engine.run(image, "printenv", "PYTHONPATH", entrypoint=form, environment=variables)
    assert (result.returncode, result.stdout) == (0, "/opt/app\n")
    assert "the wrong click" not in result.stderr
    assert ("tensorrt" in result.stderr.lower()) == (skip == "0")


def test_the_launcher_can_be_written_after_a_plain_pip_install(engine, image):
    install = "/opt/envdoctor/bin/python -I -m envdoctor.images.install --launcher"
    line = f"rm /usr/local/bin/envdoctor /opt/envdoctor/bin/envdoctor; {install} && envdoctor --version"
    variables = {"PYTHONPATH": "/opt/app"}
    result = engine.run(image, line, entrypoint=["sh", "-c"], user="root", environment=variables)
    assert result.stdout.startswith("envdoctor, version")


@every_form
def test_docker_stop_is_obeyed_during_the_check(engine, image, form):
    variables = {"ENVDOCTOR_PYTHON": "/opt/slow/python", "ENVDOCTOR_TIMEOUT": "500"}
    with engine.container(image, "echo", "ran", entrypoint=form, environment=variables) as container:
        container.start()
        wait_until(lambda: "sleep 600" in str(container.top()))
        container.stop(timeout=60)
        result = outcome_of(container)
    assert (result.returncode, result.stdout) == (143, "")


@every_form
def test_a_stop_is_explained_in_the_termination_log(engine, image, form, tmp_path):
    log = tmp_path / "termination-log"
    log.touch()
    log.chmod(0o666)
    options = {"volumes": [f"{log}:/dev/termination-log"], "environment": {"ENVDOCTOR_REQUIRE": "tensorrt"}}
    result = engine.run(image, "echo", "ran", entrypoint=form, read_only=True, **options)
    assert (result.returncode, result.stdout) == (1, "")
    assert "tensorrt is absent" in log.read_text()


@every_form
def test_one_variable_turns_it_off(engine, image, form):
    variables = {"ENVDOCTOR_SKIP": "1", "ENVDOCTOR_REQUIRE": "tensorrt"}
    result = engine.run(image, "echo", "ran", entrypoint=form, environment=variables)
    assert (result.returncode, result.stdout, result.stderr) == (0, "ran\n", "")


def test_the_command_cannot_tell_that_it_was_checked(engine, image):
    command = ["grep", "-ahE", "^Sig(Blk|Ign)|PATH=", "/proc/self/status", "/proc/self/environ"]
    options = {"environment": {"discovery.type": "a b"}, "hostname": "same"}
    guarded, bare = (
        engine.run(image, *command, entrypoint=form, **options) for form in (FORMS["command"], ["env"])
    )
    assert "discovery.type=a b" in bare.stdout
    assert guarded.stdout == bare.stdout


def test_later_parts_of_nvidias_entrypoint_still_run(engine, image):
    assert engine.run(image, "printenv", "LATER", entrypoint=FORMS["entrypoint.d"]).stdout == "ran\n"


@pytest.mark.parametrize("required, status, output", [("", 0, "ran\n"), ("onnxruntime-cpu", 9, "")])
def test_a_broken_doctor_stops_only_what_is_required(engine, image, required, status, output):
    variables = {"PATH": "/opt/crashing:/usr/bin", "ENVDOCTOR_REQUIRE": required}
    result = engine.run(image, "echo", "ran", entrypoint=[HOOK], environment=variables)
    assert (result.returncode, result.stdout) == (status, output)
