"""Packages that envdoctor has never heard of, judged by their files."""

import pytest
from support.doctor import check, doctor
from support.native import library

BOTH_WAYS = pytest.mark.parametrize("mode", [["--quick"], []], ids=["quick", "full"])


@BOTH_WAYS
@pytest.mark.parametrize(
    "source",
    [
        "from . import core",
        "from .inner import value",
        "try:\n    import sound.core\nexcept ImportError as error:\n    raise RuntimeError('broken') from error\n",
    ],
)
def test_an_essential_module_that_cannot_load_is_an_error(env, unloadable, mode, source):
    sources = {"sound/__init__.py": source, "sound/inner.py": "from sound import core\nvalue = 1"}
    env.install("Fine_Sound", "2.0", sources, unloadable("sound/core"), env.extension("sound/other"))
    answer = check(env.python, *mode)
    assert (answer.status, answer.faults) == (1, ["loader.missing-library"])
    assert answer.findings[0]["packages"] == ["fine-sound"]
    assert answer.json["packages"]["fine-sound"] == {"version": "2.0", "status": "broken"}


@BOTH_WAYS
@pytest.mark.parametrize(
    "source",
    [
        "from . import other",
        "def later():\n    from . import core",
        '"""Usage:\n\nfrom sound import core\n"""',
        "try:\n    from . import core\nexcept ImportError:\n    core = None\n",
    ],
)
def test_an_optional_module_is_a_note_until_it_is_named(env, unloadable, mode, source):
    env.install(
        "sound", "2.0", {"sound/__init__.py": source}, unloadable("sound/core"), env.extension("sound/other")
    )
    answer = check(env.python, *mode)
    assert (answer.status, answer.faults) == (0, [])
    assert "core.so lacks libgone.so.1" in answer.text("loader.optional-module")
    assert check(env.python, *mode, "--import=sound.core").faults == ["loader.missing-library"]


def test_a_package_of_which_nothing_loads_is_broken_if_someone_chose_it(env, unloadable):
    env.install("lazy", "1", {"lazy/__init__.py": "x = 1", "lazy/use.py": ""}, unloadable("lazy/core"))
    assert check(env.python, "--quick").faults == ["loader.missing-library"]
    env.install("app", "1", {"app.py": ""}, requires=["lazy"])
    assert check(env.python, "--quick").faults == []
    assert check(env.python, "--quick", "--require=lazy").status == 1


def test_an_import_that_goes_on_without_its_extension_overrules_nothing(env, unloadable):
    source = "import importlib\ntry: importlib.import_module('quiet.core')\nexcept ImportError: pass"
    env.install(
        "quiet", "1", {"quiet/__init__.py": source}, unloadable("quiet/core"), requires=["polygraphy"]
    )
    assert check(env.python).faults == ["loader.missing-library"]


def test_an_import_that_loads_its_extension_overrules_the_files(env, unloadable, tmp_path):
    source = f"import ctypes\nctypes.CDLL('{tmp_path}/elsewhere/libgone.so.1')\nfrom . import core"
    env.install(
        "clever", "1", {"clever/__init__.py": source}, unloadable("clever/core"), requires=["polygraphy"]
    )
    assert check(env.python, "--quick").faults == ["loader.missing-library"]
    answer = check(env.python)
    assert (answer.faults, answer.packages["clever"]) == ([], "ok")


def test_a_library_of_a_requirement_counts_as_preloaded(env):
    helper = library(env.site / "helper/lib/libhelper.so.1")
    env.install("helper", "1", {}, helper)
    core = env.extension("user/core", needs=[helper])
    env.install("user", "1", {"user/__init__.py": "from . import core"}, core)
    assert "off the search path" in check(env.python, "--quick").text("loader.missing-library")
    env.install("user", "1", {"user/__init__.py": "from . import core"}, core, requires=["helper"])
    assert check(env.python, "--quick").faults == []


def test_a_missing_system_library_gets_its_package(env, unloadable):
    core = unloadable("viewer/core", "libavutil.so.3")
    env.install("viewer", "1", {"viewer/__init__.py": "from . import core"}, core)
    commands = [
        fix["command"] for fix in check(env.python, "--quick").finding("loader.missing-library")["fixes"]
    ]
    assert {"apt-get install ffmpeg", "dnf install ffmpeg-free"} >= set(commands) != set()


@BOTH_WAYS
@pytest.mark.parametrize(
    ("lost", "fault"), [("core.so", "loader.missing-library"), ("*", "python.package-conflict")]
)
def test_essential_files_that_are_gone(env, mode, lost, fault):
    env.install("seer", "1", {"seer/__init__.py": "from . import core"}, env.extension("seer/core"))
    for path in (env.site / "seer").glob(lost):
        path.unlink()
    answer = check(env.python, *mode)
    assert answer.faults == [fault]
    assert "seer==1 --force-reinstall" in answer.fix(fault)


def test_a_module_for_another_python_is_missing(env):
    other = env.extension("old/core").rename(env.site / "old/core.cpython-27m-x86_64-linux-gnu.so")
    env.install("old", "1", {"old/__init__.py": "from . import core"}, other)
    assert check(env.python, "--quick").findings[0]["packages"] == ["old"]


def test_the_report_has_a_row_for_what_matters_and_says_what_was_examined(env, unloadable):
    env.install("fine", "1", {"fine/__init__.py": "from . import core"}, env.extension("fine/core"))
    env.install("faulty", "3", {"faulty/__init__.py": "from . import core"}, unloadable("faulty/core"))
    env.install("plain", "1", {"plain.py": ""})
    lines = doctor("check", "--python", env.python).stdout.splitlines()
    rows = [line.split()[1:] for line in lines if line.split()[:1] in (["✓"], ["✗"], ["?"])]
    assert rows == [["faulty", "broken", "3"], ["polygraphy", "ok", "1.0"]]
    assert lines[-1] == "Examined 3 of 4 packages: read the binaries of 2, and imported 1."
