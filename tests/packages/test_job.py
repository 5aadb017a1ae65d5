"""--job, and the job that `run` and `entrypoint` find in their command."""

import json

import pytest
from support.doctor import check, doctor

import envdoctor

BOTH_WAYS = pytest.mark.parametrize("mode", [["--quick"], []], ids=["quick", "full"])


@pytest.fixture
def project(env, unloadable, tmp_path):
    """Writes a job's files. The package `faulty` is broken in its binaries."""
    env.install("faulty", "1", {"faulty/__init__.py": "from . import core"}, unloadable("faulty/core"))

    def write(source, name="train.py", **modules):
        files = {name: source, **{f"{path.replace('__', '/')}.py": text for path, text in modules.items()}}
        for path, text in files.items():
            (tmp_path / "job" / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "job" / path).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "job" / name

    return write


@BOTH_WAYS
def test_a_late_import_in_a_local_module_decides_and_nothing_is_run(env, project, mode):
    script = project(
        "open(__file__ + '.ran', 'w')\nfrom steps.first import go",
        steps__first="from . import second",
        steps__second="class Step:\n    def late(self):\n        import faulty",
    )
    answer = check(env.python, *mode, "--job", script)
    assert (answer.status, answer.faults) == (1, ["loader.missing-library"])
    assert not script.with_name("train.py.ran").exists()


@BOTH_WAYS
@pytest.mark.parametrize(
    "source",
    [
        "import json, os.path, polygraphy\nfrom polygraphy import present",
        "try:\n    import faulty, absent\nexcept ImportError:\n    import other_absent",
        "import contextlib\nwith contextlib.suppress(ImportError):\n    import faulty",
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import absent",
        "import sys\nif sys.platform == 'win32':\n    import winreg_absent",
        "import importlib.util\nif importlib.util.find_spec('absent'):\n    import absent",
        "import demo",
        "has_absent = False\nif has_absent:\n    import absent",
        "import sys\ndef f():\n    if sys.platform != 'win32':\n        return\n    import absent",
        "from lib import tucked",
        "import sys, os\nsys.path.append(os.path.join(os.path.dirname(__file__), 'lib'))\nimport tucked",
        b"\xef\xbb\xbfimport polygraphy\r\nx = '\\d'\r\n",
        b"# coding: latin-1\nimport polygraphy  # caf\xe9\n",
        "x = " + "1 + " * 400 + "1",
    ],
)
def test_what_the_job_does_not_need_does_not_decide(env, project, mode, source):
    script = project(
        source, demo="if __name__ == '__main__':\n    import faulty", lib__tucked="import polygraphy"
    )
    answer = check(env.python, *mode, "--job", script)
    assert (answer.status, answer.faults) == (0, ["loader.missing-library"])


@BOTH_WAYS
@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("def f():\n    import absent.part", "python.missing-package"),
        (
            "import sys\ntry:\n    import absent\nexcept ImportError:\n    sys.exit('install it')",
            "python.missing-package",
        ),
        ("try:\n    import absent\nexcept KeyError:\n    pass", "python.missing-package"),
        ("from importlib import import_module\nimport_module('absent')", "python.missing-package"),
        ("import sys\nsys.path.append('..')\nimport torch", "python.missing-package"),
        ("import sys\nif sys.platform == 'linux':\n    import absent", "python.missing-package"),
        ("import wandb", "python.missing-package"),
        ("from wandb import init", "python.missing-package"),
        ("from ops._C import run", "python.missing-package"),
        ("from cloud import absent", "python.missing-package"),
        ("\nfrom polygraphy import present, removed", "python.api-mismatch"),
        ("\nimport polygraphy.removed", "python.api-mismatch"),
    ],
)
def test_what_the_job_imports_must_be_there(env, project, mode, source, fault):
    env.install("cloud-store", "1", {"cloud/store/__init__.py": "x = 1"})
    script = project(source, wandb__run__code="", ops__use="")
    script.with_name("ops").joinpath("__init__.py").touch()
    answer = check(env.python, *mode, "--job", script)
    assert (answer.status, sorted(answer.faults)) == (1, ["loader.missing-library", fault])
    assert "train.py, line " in answer.text(fault)


def test_a_name_that_a_module_makes_at_run_time_is_left_to_the_real_import(env, project):
    env.install(
        "lazy",
        "1",
        {
            "lazy.py": "def __getattr__(name):\n    if name[0] == 'A': return 1\n    raise AttributeError(name)"
        },
    )
    script = project("from lazy import AutoModel, Gone")
    assert check(env.python, "--quick", "--job", script).status == 0
    assert "`lazy.Gone`" in check(env.python, "--job", script).text("python.api-mismatch")


def test_a_syntax_error_is_one_finding_and_the_rest_is_examined(env, project):
    answer = check(env.python, "--job", project("import absent\ndef broken(:\n"))
    assert (answer.status, answer.faults) == (
        1,
        ["job.unreadable", "python.missing-package", "loader.missing-library"],
    )
    assert "train.py, line 2" in answer.text("job.unreadable")


def test_a_notebook(env, project):
    def notebook(*cells):
        code = [{"cell_type": "code", "source": cell.splitlines(True)} for cell in cells]
        return project(
            json.dumps({"cells": [{"cell_type": "markdown", "source": "import no"}, *code]}), "n.ipynb"
        )

    healthy = [
        "%matplotlib inline\nfor x in []:\n    !ls -l\nfiles = !ls\nlen?",
        "%%bash\nimport faulty",
        "await go()",
    ]
    assert check(env.python, "--job", notebook(*healthy, "x = (1\n  % 2\n  != 3)")).status == 0
    answer = check(env.python, "--job", notebook(*healthy, "%%time\nimport absent"))
    assert answer.status == 1 and "cell 5, line 2" in answer.text("python.missing-package")
    as_typed = ["pip install faulty", "  x = 1\n  y = (x\n  %x)", "%%writefile made.py\nx = 1", "import made"]
    assert check(env.python, "--job", notebook(*as_typed)).status == 0
    assert check(env.python, "--job", notebook(*as_typed, "import absent")).status == 1
    assert check(env.python, "--job", notebook("%pip install absent\nimport absent")).status == 0
    assert "job.unreadable" in check(env.python, "--job", project("[1, 2]", "n.ipynb")).faults


def test_a_name_that_python_has_removed(env, project):
    assert check(env.python, "--job", project("from collections import OrderedDict")).status == 0
    assert check(env.python, "--job", project("from collections import NoSuchMapping")).status == 1


def test_an_editable_install_is_a_package_and_not_part_of_the_job(env, project, tmp_path):
    (source := tmp_path / "src/library").mkdir(parents=True)
    (source / "__init__.py").write_text("def plot():\n    import absent")
    env.install("my-library", "1", {"my_library.pth": f"{source.parent}\n"})
    assert check(env.python, "--job", project("import library")).packages["my-library"] == "ok"
    (source / "__init__.py").unlink()
    assert check(env.python, "--require=my-library").status == 1


def test_a_package_that_reads_a_file_of_the_user_is_not_called_broken(env, project):
    env.install("fussy", "1", {"fussy.py": "import os; open(os.path.expanduser('~/.fussy'))"})
    answer = check(env.python, "--job", project("import fussy"))
    assert (answer.status, answer.packages["fussy"]) == (0, "unverified")


def test_a_job_that_compiles_needs_a_compiler(env, project):
    env.install("triton", "3.0", {"triton/__init__.py": "x = 1"})
    script, no_compiler = project("import triton"), {"PATH": "/nowhere", "CC": ""}
    assert check(env.python, "--job", script).status == 0
    answer = check(env.python, "--job", script, env=no_compiler)
    assert answer.status == 1 and "without a C compiler" in str(answer.findings[:2])
    assert check(env.python, "--job", project("import polygraphy"), env=no_compiler).status == 0


def test_the_api_and_a_saved_snapshot(env, project, tmp_path):
    report = envdoctor.check(env.python, job=project("import polygraphy"))
    assert report.passed and report.usable("polygraphy") and not report.usable("faulty")
    assert report.packages["faulty"].status == "broken"
    report.save(tmp_path / "s.json")
    assert envdoctor.check(snapshot=tmp_path / "s.json").passed
    with pytest.raises(envdoctor.UnusableError, match="libgone"):
        envdoctor.require("faulty", python=env.python)


@pytest.mark.parametrize("command", ["run", "entrypoint"])
def test_a_wrapped_command_hears_only_of_what_it_uses(env, project, command):
    def start(*arguments, options=()):
        return doctor(command, *options, "--", env.python, *arguments, cwd=script.parent)

    script = project("import polygraphy\nprint('ran')", late="print('ran')\ndef f():\n    import faulty")
    for arguments in (
        ["train.py"],
        ["-u", "-m", "train"],
        ["-c", "import os; os.system('true'); import train"],
    ):
        ended = start(*arguments)
        assert (ended.returncode, ended.stdout, ended.stderr) == (0, "ran\n", "")
    for arguments in (
        ["late.py"],
        ["-c", "import subprocess, sys; subprocess.run([sys.executable, 'train.py'])"],
    ):
        ended = start(*arguments)
        assert (ended.returncode, ended.stdout) == (0, "ran\n") and "libgone.so.1" in ended.stderr
    stopped = start("late.py", options=["--job=late.py"])
    assert (stopped.returncode, stopped.stdout) == (1, "")
