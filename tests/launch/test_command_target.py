import os
import shlex
import subprocess
import sys

import pytest
from support.launching import script

from envdoctor.launch.target import find_target

LONG_PATH = "#!/bin/sh\n'''exec' \"{root}/b c/python\" \"$0\" \"$@\"\n' '''\n"
RELOCATABLE = '#!/bin/sh\n\'\'\'exec\' "$(dirname -- "$(realpath -- "$0")")"/\'python3.11\' "$0" "$@"\n'


@pytest.fixture
def root(tmp_path):
    for name in ("a/python", "a/python3.11", "b/python", "b c/python"):
        script(tmp_path / name, "")
    return tmp_path


@pytest.mark.parametrize(
    ("line", "tool", "expected"),
    [
        ("python -m x", "", "a/python"),
        ("{root}/b/python x.py", "", "b/python"),
        ("tool", "#!{root}/b/python -u\r\n", "b/python"),
        ("tool", "#! /usr/bin/env python3.11\n", "a/python3.11"),
        ("tool", "#!/usr/bin/env -S PATH={root}/b python -u\n", "b/python"),
        ("tool", LONG_PATH, "b c/python"),
        ("tool", RELOCATABLE, "a/python3.11"),
        ("env -u X A=1 PATH={root}/b python", "", "b/python"),
        ("env -C {root}/b ./python", "", "b/python"),
        ("nice -n 5 timeout 10 tool", "#!{root}/b/python\n", "b/python"),
        ("sh -c 'A=1 exec {root}/b/python x.py > log 2>&1'", "", "b/python"),
        ("bash -euo pipefail -c 'cd {root}/b && ./python --n $(nproc) `id` | cat'", "", "b/python"),
        ("sh -c 'export PATH=\"$1:$PATH\"; nice python' sh '{root}/b c'", "", "b c/python"),
        ("sh -c '[ -d {root}/no ] && PATH={root}/b; python'", "", "a/python"),
        ("sh -c 'cd {root}/no || cd {root}/b; sh -c ./python'", "", "b/python"),
        ("tool python", '#!/bin/sh\n# it\'s\nPATH=$(dirname "$0")/../b\nexec \\\n "$@"\n', "b/python"),
        ("sh -c 'for n in 1; do {root}/b/python; done'", "", None),
        ("sh -c 'PATH=$(cat file) python'", "", None),
        ("sh -c '. ./settings.sh; python'", "", None),
        ("bash -c 'python -m venv new && . new/bin/activate && python; true'", "", None),
        ("sh -c '{root}/b/python; python'", "", None),
        ('sh -c "python \'"', "", None),
        ("sh", "", None),
        ("tool", "#!/bin/sh\ntool\n", None),
        ("python -S", "", None),
        ("{root}/b/python -m tox", "", None),
        ("tool python", "#!/bin/sh\n", None),
        ("tool", "#!{root}/a/tool\n", None),
        ("env --nonsense python", "", None),
        ("env", "", None),
        ("missing", "", None),
    ],
)
def test_the_interpreter_is_the_one_that_the_kernel_would_start(root, line, tool, expected):
    script(root / "a/tool", tool.format(root=root))
    target = find_target(shlex.split(line.format(root=root)), {"PATH": f"{root}/a:/usr/bin:/bin"})
    assert (target.python, bool(target.doubt)) == (str(root / (expected or "a/python")), not expected)


def test_env_changes_the_variables_that_are_checked(root):
    given = {"PATH": f"{root}/a:/usr/bin:/bin", "GONE": "1"}
    target = find_target(["env", "-u", "GONE", "LD_LIBRARY_PATH=/x=y", "true"], given)
    assert target.variables == {"PATH": given["PATH"], "LD_LIBRARY_PATH": "/x=y"}


@pytest.mark.parametrize(
    "flags", ["", "-I", "-E", "-s", "-uEs", "-W ignore -I", "-Xdev -Wignore::ImportWarning"]
)
def test_the_probes_get_the_sys_path_that_the_interpreters_flags_give(tmp_path, flags):
    python = os.path.realpath(sys.executable)  # A virtual environment has no user site-packages.
    (tmp_path / ".local/lib/python{}.{}/site-packages".format(*sys.version_info)).mkdir(parents=True)
    given = {"HOME": str(tmp_path), "PYTHONPATH": "/app"}
    show = ["-c", "import sys; print([*filter(None, sys.path)])", "-I"]
    command = [python, *flags.split(), *show]
    as_probed = subprocess.check_output([python, *show], env=find_target(command, given).variables)
    assert as_probed == subprocess.check_output(command, env=given)


@pytest.mark.parametrize(
    "line",
    [
        "touch made; python > made2 2>> made3 &",
        'python "$(touch made)" `touch made2` "$(echo "$(touch made3)")"',
        "A=$(touch made) python; export B=`touch made2`; cd $(touch made3)",
        'cd "$(dirname "$(touch made)")"; cd $(pwd; touch made2); cd $(pwd > made3)',
        ". ./set-up; source ./set-up activate; eval 'touch made2'; eval \"$(touch made3)\"",
        "trap 'touch made' EXIT; echo > made2; exec > made3; : > made4",
        "cat <<END\n$(touch made)\nEND",
        "(touch made); cd() { touch made2; }; cd",
        "python <(touch made)",
        "./set-up",
    ],
)
def test_nothing_of_a_shell_command_is_run(root, monkeypatch, line):
    monkeypatch.chdir(root)
    script(root / "set-up", "#!/bin/sh\ntouch made\n")
    find_target(["bash", "-c", line], {"PATH": f"{root}/a:/usr/bin:/bin"})
    assert list(root.glob("made*")) == []
