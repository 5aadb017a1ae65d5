"""A real Docker engine of the tests' own, and Debian root filesystems for it. It needs root, and pulls nothing.

`python tests/support/engine.py` makes the root filesystems ahead of time.
"""

import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

import docker
import pytest

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[1])

from support import lab
from support.doctor import Answer, doctor
from support.launching import wait_until

# For `pytestmark`. One worker runs them all, so one engine is started.
ON_THE_ENGINE = [pytest.mark.lab, pytest.mark.xdist_group("engine")]

# Unpacking alone takes a fraction of the time, and is enough where nothing gets installed.
ROOTS = {
    "bookworm": ("--variant=minbase", "--include=python3,python3-venv"),
    "bullseye": ("--variant=extract", "--include=python3"),
    "trixie": ("--variant=extract", "--include=python3,base-files"),
}
# These leave the machine's own network alone.
_NO_NETWORK = (
    "--bridge=none",
    "--iptables=false",
    "--ip6tables=false",
    "--ip-forward=false",
    "--ip-masq=false",
)
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def mirror():
    """The first address in this machine's apt sources, Debian's own file first."""
    folder = Path("/etc/apt/sources.list.d")
    files = [folder / "debian.sources", folder.with_suffix(""), *sorted(folder.glob("*"))]
    text = "\n".join(file.read_text() for file in files if file.is_file())
    return re.search(r"^(?:URIs:|deb(?: \[.*\])?) +(\S+)", text, re.MULTILINE)[1]


def root_filesystem(suite):
    def make(folder):
        folder.mkdir()
        options = ["--quiet", "--mode=root", '--aptopt=Acquire::Check-Valid-Until "false"', *ROOTS[suite]]
        subprocess.run(["mmdebstrap", *options, suite, folder / "root.tar", mirror()], check=True)

    return lab.kept(f"root-{suite}", ROOTS[suite], make) / "root.tar"


class Engine:
    def __init__(self, address):
        self.address = address
        self.client = docker.DockerClient(address, timeout=300)
        self._roots = set()

    def root(self, suite):
        """The image of one of ROOTS."""
        if suite not in self._roots:
            changes = [f"ENV PATH={_PATH}"]
            self.client.api.import_image_from_file(str(root_filesystem(suite)), suite, changes=changes)
            self._roots.add(suite)
        return suite

    def derive(self, name, base, *changes, files=None):
        """An image with more Dockerfile settings, and `files`: each path in it with a path here."""
        base = self.root(base) if base in ROOTS else base
        container = self.client.containers.create(base, ["none"], network_mode="none")
        try:
            with tempfile.TemporaryFile() as archive:
                with tarfile.open(fileobj=archive, mode="w") as tar:
                    for inside, here in (files or {}).items():
                        tar.add(here, inside)
                archive.seek(0)
                container.put_archive("/", archive)
            container.commit(name, changes=['CMD ["python3"]', *changes])
        finally:
            container.remove()
        return name

    def doctor(self, *arguments, env=None, **options):
        return doctor(*arguments, env={"DOCKER_HOST": self.address, **(env or {})}, **options)

    def check(self, image, *arguments):
        return Answer(self.doctor("check", "--json", "--image", image, *arguments))

    @contextmanager
    def container(self, image, *command, **options):
        """Created and not started. Unlike `run`, `create` never pulls."""
        container = self.client.containers.create(image, list(command), network_mode="none", **options)
        try:
            yield container
        finally:
            container.remove(force=True, v=True)

    def run(self, image, *command, **options):
        with self.container(image, *command, **options) as container:
            container.start()
            return outcome_of(container)

    def leftovers(self):
        return self.client.api.containers(all=True)


def outcome_of(container):
    status = container.wait(timeout=120)["StatusCode"]
    stdout, stderr = (container.logs(stdout=first, stderr=not first).decode() for first in (True, False))
    return subprocess.CompletedProcess(container.name, status, stdout, stderr)


@contextmanager
def running_engine(*options, programs=None):
    """`programs` is a folder to put first on the engine's PATH."""
    folder = Path(tempfile.mkdtemp(prefix="engine-"))  # Short, for the sake of the sockets in it.
    # In memory, where the engine's constant syncing costs nothing.
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=700", "engine", folder], check=True)
    (folder / "daemon.json").write_text(json.dumps({"deprecated-key-path": str(folder / "key.json")}))
    places = {"config-file": "daemon.json", "data-root": "data", "exec-root": "exec", "pidfile": "pid"}
    address = f"unix://{folder}/docker.sock"
    command = ["/usr/sbin/dockerd", "-H", address, "--storage-driver", "overlay2", *_NO_NETWORK, *options]
    command += [f"--{option}={folder / name}" for option, name in places.items()]
    path = os.pathsep.join(map(str, filter(None, [programs, os.environ["PATH"]])))
    with open(folder / "log", "w") as log:
        daemon = subprocess.Popen(command, env={**os.environ, "PATH": path}, stdout=log, stderr=log)
    try:
        wait_until(lambda: "API listen on" in (folder / "log").read_text() or daemon.poll() is not None)
        assert daemon.poll() is None, (folder / "log").read_text()
        yield Engine(address)
    finally:
        daemon.terminate()
        daemon.wait()
        subprocess.run(["umount", "--recursive", "--lazy", folder], check=True)
        folder.rmdir()


@pytest.fixture(scope="session")
def engine():
    with running_engine() as running:
        yield running


if __name__ == "__main__":
    for each in sys.argv[1:] or ROOTS:
        root_filesystem(each)
