"""Every socket here lies in the test's own folder."""

import hashlib
import json
import os
import socket
import tempfile

import pytest
from support.doctor import doctor

from envdoctor.collect.image.discovery import Endpoint, find_endpoints
from envdoctor.collect.image.engine import ContainerEngine
from envdoctor.errors import EnvdoctorError, InputError


@pytest.fixture
def config(tmp_path):
    for name in ("work", "home"):
        folder = tmp_path / "contexts/meta" / hashlib.sha256(name.encode()).hexdigest()
        folder.mkdir(parents=True)
        (folder / "meta.json").write_text(json.dumps({"Endpoints": {"docker": {"Host": f"unix:///{name}"}}}))
    (tmp_path / "config.json").write_text('{"currentContext": "home"}')
    return {"DOCKER_CONFIG": str(tmp_path)}


@pytest.mark.parametrize(
    "variables, address",
    [
        ({"DOCKER_HOST": "unix:///host", "DOCKER_CONTEXT": "work"}, "unix:///host"),
        ({"DOCKER_CONTEXT": "work"}, "unix:///work"),
        ({"CONTAINER_HOST": "unix:///podman"}, "unix:///home"),
        ({"DOCKER_CONTEXT": "default", "CONTAINER_HOST": "unix:///podman"}, "unix:///podman"),
    ],
)
def test_a_choice_comes_before_any_socket(config, tmp_path, variables, address):
    assert [each.address for each in find_endpoints({**config, **variables}, [str(tmp_path)])] == [address]


def test_without_a_choice_the_sockets_that_exist_are_tried(tmp_path):
    sockets, variables = (
        [f"{tmp_path}/docker.sock", f"{tmp_path}/podman.sock"],
        {"DOCKER_CONFIG": str(tmp_path)},
    )
    with pytest.raises(EnvdoctorError, match="no container engine was found"):
        find_endpoints(variables, sockets)
    (tmp_path / "podman.sock").touch()
    assert find_endpoints(variables, sockets) == [Endpoint(f"unix://{sockets[1]}")]


def test_bad_settings_are_named(config, tmp_path):
    with pytest.raises(InputError, match="no Docker context named 'gone'"):
        find_endpoints({**config, "DOCKER_CONTEXT": "gone"}, [])
    with pytest.raises(InputError, match="TLS settings are incomplete"):
        find_endpoints({"DOCKER_HOST": "unix:///host", "DOCKER_CERT_PATH": str(tmp_path)}, [])
    (tmp_path / "config.json").write_text("{")
    with pytest.raises(InputError, match=r"config\.json"):
        find_endpoints(config, [])


def test_an_engine_that_is_not_running(tmp_path):
    result = doctor("check", "--image", "any", env={"DOCKER_HOST": f"unix://{tmp_path}/s"})
    assert result.returncode == 3
    assert "no container engine is running at" in result.stderr
    assert "(from DOCKER_HOST)" in result.stderr


def test_an_engine_that_this_user_may_not_use():
    user = os.geteuid()
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/docker.sock")
        os.chmod(f"{folder}/docker.sock", 0)
        os.seteuid(user or 65534)  # Root may open anything.
        try:
            with pytest.raises(EnvdoctorError, match="this user may not use the container engine"):
                ContainerEngine(Endpoint(f"unix://{folder}/docker.sock"))
        finally:
            os.seteuid(user)
