from pathlib import Path

import click
import pytest
from support.engine import ON_THE_ENGINE, running_engine

import envdoctor

pytestmark = ON_THE_ENGINE


@pytest.fixture(scope="module")
def run_limited():
    """`envdoctor run` as pid 1 of a read-only container with little memory."""
    folders = [str(Path(module.__file__).parents[1]) for module in (envdoctor, click)]
    options = {
        "volumes": {folder: {"bind": folder, "mode": "ro"} for folder in folders},
        "environment": {"PYTHONPATH": ":".join(folders)},
        "mem_limit": "128m",
        "memswap_limit": "128m",
        "read_only": True,
    }
    command = ["python3", "-m", "envdoctor", "run", "--no-check", "--", "python3", "-c"]
    with running_engine() as engine:
        yield lambda code: engine.run(engine.root("bookworm"), *command, code, **options)


def test_the_real_oom_killer_is_named(run_limited):
    done = run_limited("size = 400_000_000; b'x' * size")
    assert done.returncode == 137
    assert "OOM killer, as its cgroup confirms" in done.stderr
    assert "Root cause: host.out-of-memory" in done.stderr
    assert "The output could not be saved" in done.stderr


def test_another_kill_is_not_blamed_on_memory(run_limited):
    done = run_limited("import os; os.kill(os.getpid(), 9)")
    assert done.returncode == 137
    assert "SIGKILL from another process" in done.stderr
    assert "host.out-of-memory" not in done.stderr
