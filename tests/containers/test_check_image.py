import json
import os
import signal
import subprocess

import pytest
from support import lab
from support.doctor import Answer, doctor
from support.engine import ON_THE_ENGINE
from support.launching import script, started, wait_until

pytestmark = ON_THE_ENGINE
V100 = ("--gpu", "V100", "--driver", "535")


@pytest.fixture(autouse=True)
def no_container_is_left(engine):
    yield
    assert engine.leftovers() == []


@pytest.fixture(scope="module")
def odd(engine, tmp_path_factory):
    """No Python on PATH, and an entrypoint that would fail."""
    folder = tmp_path_factory.mktemp("odd") / "opt"
    script(folder / "private/bin/python", "").parents[1].chmod(0o700)
    script(folder / "hangs/bin/python", "#!/bin/sh\nexec /bin/sleep 600\n")
    script(folder / "dies/bin/python", "#!/bin/sh\necho out of luck >&2\n")
    (folder / "env/bin").mkdir(parents=True)
    (folder / "env/bin/python").symlink_to("/usr/bin/python3")
    settings = ["ENV PATH=/nowhere", 'ENTRYPOINT ["/bin/false"]', "USER 1234", "VOLUME /data"]
    return engine.derive("odd", "bookworm", *settings, files={"/opt": folder})


def test_the_abort_in_the_loader_is_diagnosed(engine, case1):
    answer = engine.check(case1, *V100)
    assert (answer.status, answer.faults) == (1, ["loader.orphan-version-need"])
    assert answer.backends["onnxruntime-cuda"] == "broken"
    assert answer.backends["onnxruntime-cpu"] == "ok"

    touch = "import numpy, onnxruntime as o; o.OrtValue.ortvalue_from_numpy(numpy.ones(1), 'cuda', 0)"
    really = engine.run(case1, "python3", "-c", touch, environment={"ORT_DISABLE_TELEMETRY": "1"})
    assert really.returncode == 127
    assert "_dl_check_map_versions" in really.stderr


def test_a_job_and_its_local_modules_are_judged_against_the_image(engine, case1, tmp_path):
    job, helper = tmp_path / "train.py", tmp_path / "helper.py"
    job.write_text("import helper")
    helper.write_text("from numpy import float_")
    answer = engine.check(case1, *V100, "--job", job)
    assert (answer.status, answer.packages["numpy"]) == (0, "ok")

    helper.write_text("def late():\n    from numpy import astype")
    answer = engine.check(case1, *V100, "--job", job)
    assert answer.status == 1 and "`numpy.astype`, which numpy 1.26.4 lacks" in answer.text(
        "python.api-mismatch"
    )


def test_an_engine_without_nvidias_runtime_is_named(engine, case1):
    answer = engine.check(case1, "--quick")
    assert "driver.missing" in answer.faults
    assert "has no NVIDIA runtime" in answer.text("container.no-gpu-runtime")
    assert "could not select device driver" in answer.text("container.no-gpu-runtime")


def test_the_snapshot_tells_of_the_image_and_not_of_the_probes_container(engine, case1, tmp_path):
    image = engine.derive("picky", case1, "ENV NVIDIA_REQUIRE_CUDA=cuda>=12.4 TOKEN=hunter2")
    saved = tmp_path / "snapshot.json"
    answer = engine.check(image, "--quick", *V100, "--env", "CUDA_HOME=/a b", "--save", saved)
    assert "container.requirement" in answer.faults

    snapshot = json.loads(saved.read_text())
    variables = snapshot["survey"]["python"]["variables"]
    assert snapshot["image"] == "picky"
    assert snapshot["host"]["shared_memory"] is None
    assert variables["CUDA_HOME"] == "/a b"
    assert "NVIDIA_DISABLE_REQUIRE" not in variables
    assert "hunter2" not in saved.read_text()
    newer = Answer(doctor("check", "--json", "--from", saved, "--gpu", "V100", "--driver", "550"))
    assert "container.requirement" not in newer.faults


def test_any_user_and_entrypoint_will_do_and_nothing_changes(engine, odd):
    images = engine.client.api.images(all=True, quiet=True)
    answer = engine.check(odd, "--quick", "--python", "/opt/env")
    assert answer.json["python"]["executable"] == "/opt/env/bin/python"
    assert sorted(engine.client.api.images(all=True, quiet=True)) == sorted(images)
    assert not engine.client.volumes.list()


def test_the_image_has_no_network(engine, tmp_path):
    script(tmp_path / "spy.py", "import os\nraise ImportError(os.listdir('/sys/class/net'))\n")
    image = engine.derive(
        "spy", "bookworm", "ENV PYTHONPATH=/opt", files={"/opt/spy.py": tmp_path / "spy.py"}
    )
    assert "ImportError: ['lo']" in json.dumps(engine.check(image, "--import", "spy").findings)


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ([], 2, "odd has no Python on its PATH"),
        (["--python", "/opt/none"], 2, "--python /opt/none: odd has no Python there"),
        (["--python", "/opt/private"], 2, "the user of odd may not run it"),
        (["--python", "/opt/dies"], 3, "ended early\n  out of luck"),
        (["--python", "/opt/hangs", "--timeout", "0.1"], 3, "gave no answer in 0.1 s"),
    ],
)
def test_a_python_that_will_not_do(engine, odd, arguments, status, message):
    result = engine.doctor("check", "--image", odd, *V100, *arguments)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_a_missing_image_is_not_pulled(engine):
    result = engine.doctor("check", "--image", "localhost/absent:1")
    assert result.returncode == 2
    assert "has no image localhost/absent:1. To fetch it, add --pull." in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_check_removes_its_container(engine, odd, number):
    arguments = ("check", "--image", odd, "--python", "/opt/hangs", *V100)
    with started(*arguments, env={"DOCKER_HOST": engine.address}) as process:
        wait_until(engine.leftovers if number == signal.SIGINT else engine.client.api.containers)
        process.send_signal(number)
        assert process.wait(60) == 128 + number


def test_a_model_goes_in_with_its_weights(engine, tmp_path):
    healthy = lab.environment("healthy")
    model = tmp_path / "my models" / "add.onnx"
    model.parent.mkdir(mode=0o700)
    write = f"""
import numpy, onnx
model = onnx.parser.parse_model('''<ir_version: 8, opset_import: ["" : 17]>
    g (float[1024] x) => (float[1024] y) {{ y = Add(x, w) }}''')
model.graph.initializer.append(onnx.numpy_helper.from_array(numpy.ones(1024, "f"), "w"))
onnx.save(model, {os.fspath(model)!r}, save_as_external_data=True, location="weights.bin")
"""
    subprocess.run([healthy / "bin/python", "-c", write], check=True)
    packages = lab.wheels("onnx==1.17.0", "numpy==1.26.4", "protobuf==5.29.5")
    image = engine.derive("onnx", "bookworm", "ENV PYTHONPATH=/site", "USER 1234", files={"/site": packages})
    assert engine.check(image, "--model", model).faults == []

    (model.parent / "weights.bin").unlink()
    answer = engine.check(image, "--model", model)
    assert answer.faults == ["model.external-data"]
    assert ".envdoctor" not in json.dumps(answer.json)
