"""Really broken native packages: the diagnosis, and that the printed fix cures it."""

import os
import shutil

import pytest
from support.doctor import check, check_after, doctor
from support.native import library

LEAF = "int leaf(void) { return 1; }"


def user_of(patient, leaf, **options):
    patient.write("pkg/__init__.py", "from . import core")
    return patient.extension("pkg/core", "int leaf(void);", "leaf()", [leaf], **options)


def assert_cured(patient, fault, *texts, env=None, **options):
    """The prediction and the real import agree, before and after the fix."""
    for mode in (["--quick"], []):
        answer = check(patient.python, "--import=pkg", *mode, env=env, **options)
        assert (answer.status, answer.faults) == (1, [fault])
    assert all(str(text) in answer.text(fault) for text in texts), answer.text(fault)
    for mode in (["--quick"], []):
        assert (
            check_after(answer.fix(fault), patient.python, "--import=pkg", *mode, env=env, **options).faults
            == []
        )


def test_not_installed(patient, tmp_path):
    user_of(patient, library(tmp_path / "libleaf.so.1", LEAF))
    answer = check(patient.python, "--import=pkg")
    assert answer.faults == ["loader.missing-library"]
    assert "libleaf.so.1, which is not installed" in answer.text("loader.missing-library")


def test_installed_in_another_major(patient, tmp_path):
    user_of(patient, library(tmp_path / "libleaf.so.1", LEAF))
    library(patient.prefix / "lib/libleaf.so.2", LEAF)
    assert "another major version: libleaf.so.2" in check(patient.python, "--import=pkg").text(
        "loader.missing-library"
    )


@pytest.mark.parametrize("folder", ["libs", "it's a $(folder)", os.fsdecode(b"caf\xe9")])
def test_installed_but_off_the_path(patient, folder):
    user_of(patient, library(patient.site / folder / "libleaf.so.1", LEAF))
    patient.register("leaf", "1")
    record = patient.write("leaf-1.dist-info/RECORD")
    record.write_bytes(os.fsencode(f"{folder}/libleaf.so.1,,\n"))
    assert_cured(patient, "loader.missing-library", "off the search path", folder)
    assert doctor("check", "--python", patient.python, "--import=pkg").stderr == ""


@pytest.mark.parametrize(
    ("fault", "source", "version"),
    [
        ("loader.symbol-version", LEAF, "V1"),
        ("loader.undefined-symbol", "int other;", "V2"),
        ("loader.undefined-symbol", "int other;", None),
    ],
)
def test_hidden_by_a_copy_on_the_variable(patient, tmp_path, fault, source, version):
    good = library(patient.site / "pkg/libleaf.so.1", LEAF, version=version and "V2")
    user_of(patient, good, runpath="$ORIGIN")
    old = library(tmp_path / "old/libleaf.so.1", source, version=version)
    assert_cured(
        patient,
        fault,
        old,
        f"hides {good}",
        "LD_LIBRARY_PATH",
        env={"LD_LIBRARY_PATH": f"/nowhere:{old.parent}"},
    )


def test_hidden_by_a_copy_on_the_rpath(patient, tmp_path):
    good = library(tmp_path / "new/libleaf.so.1", LEAF, version="V2")
    user_of(patient, good, rpath="$ORIGIN")
    library(patient.site / "pkg/libleaf.so.1", LEAF, version="V1")
    patient.register("pkg", "1", "pkg/libleaf.so.1")
    assert_cured(
        patient,
        "loader.symbol-version",
        "V2",
        "(from pkg)",
        "RPATH of core.so",
        env={"LD_LIBRARY_PATH": good.parent},
    )


def test_a_bad_file_that_ends_the_search(patient, tmp_path):
    user_of(patient, library(patient.site / "pkg/libleaf.so.1", LEAF), runpath="$ORIGIN")
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad/libleaf.so.1").write_text("<html>404</html>" * 9)
    assert_cured(patient, "loader.bad-elf", "invalid ELF header", env={"LD_LIBRARY_PATH": tmp_path / "bad"})


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: os.truncate(path, 5000), "truncated"),
        (lambda path: (path.unlink(), path.symlink_to(path.name)), "symbolic links"),
    ],
)
def test_a_damaged_library_is_named_with_its_owner(patient, spoil, cause):
    leaf = library(patient.site / "pkg/libleaf.so.1", LEAF)
    user_of(patient, leaf, runpath="$ORIGIN")
    patient.register("leaf-wheel", "1.2", "pkg/libleaf.so.1")
    spoil(leaf)
    answer = check(patient.python, "--import=pkg")
    assert answer.faults == ["loader.bad-elf"]
    assert cause in answer.text("loader.bad-elf")
    assert answer.fix("loader.bad-elf").endswith("leaf-wheel==1.2 --force-reinstall --no-deps")


def test_a_libstdcxx_that_is_too_old(patient, tmp_path):
    user_of(patient, library(tmp_path / "libstdc++.so.6", LEAF, version="GLIBCXX_3.4.99"))
    answer = check(patient.python, "--import=pkg")
    assert answer.faults == ["loader.symbol-version"]
    assert "GLIBCXX_3.4.99" in answer.finding("loader.symbol-version")["summary"]


def test_a_module_that_the_package_never_loads_is_no_error(patient, tmp_path):
    user_of(patient, library(patient.site / "pkg/libleaf.so.1", LEAF), runpath="$ORIGIN")
    patient.extension("pkg/extra", "", "", [library(tmp_path / "libgone.so.1")])
    assert check(patient.python, "--import=pkg", "--quick").status == 0
    assert check(patient.python, "--import=pkg").faults == []


def test_a_source_tree_that_hides_the_installed_package(patient, tmp_path):
    user_of(patient, library(patient.site / "pkg/libleaf.so.1", LEAF), runpath="$ORIGIN")
    source = tmp_path / "source"
    shutil.copytree(patient.site / "pkg", source / "pkg", ignore=shutil.ignore_patterns("*.so*"))
    assert_cured(patient, "python.shadowed-package", "pkg.core", cwd=source)
    assert_cured(patient, "python.shadowed-package", "pkg.core", env={"PYTHONPATH": source})
    shutil.copytree(patient.site / "pkg", source / "pkg", dirs_exist_ok=True)
    assert check(patient.python, "--import=pkg", cwd=source).faults == []


@pytest.mark.parametrize("mode", [["--quick"], []])
def test_modules_without_files_are_found_and_absent_ones_named(patient, mode):
    patient.write("spread/part.py")
    assert check(patient.python, "--import=sys", "--import=spread.part", *mode).faults == []
    assert check(patient.python, "--import=absent", *mode).faults == ["python.missing-package"]


def test_a_project_in_the_working_folder_finds_its_siblings(patient, tmp_path):
    for name, code in (("app", "import helper, json"), ("helper", ""), ("json", "1 / 0")):
        (tmp_path / f"{name}.py").write_text(code)
    assert check(patient.python, "--import=app", cwd=tmp_path).faults == []


def test_inspect_shows_who_won_and_why(patient, tmp_path):
    own = library(tmp_path / "own/libleaf.so.1", LEAF)
    other = library(tmp_path / "other/libleaf.so.1", LEAF)
    top = library(
        tmp_path / "libtop.so", "", [own, library(tmp_path / "away/libgone.so.3")], rpath="$ORIGIN/own"
    )
    process = doctor("inspect", top, "--python", patient.python, env={"LD_LIBRARY_PATH": other.parent})
    assert process.returncode == 1
    for line in (
        f"libleaf.so.1  {own.parent}  RPATH of libtop.so",
        f"hides {other}",
        "libgone.so.3  not found",
    ):
        assert line in process.stdout


def test_inspect_runs_nothing(patient, tmp_path):
    code = '#include <stdio.h>\n__attribute__((constructor)) void start(void) { fopen("ran", "w"); }'
    assert (
        doctor(
            "inspect", library(tmp_path / "lib.so", code), "--python", patient.python, cwd=tmp_path
        ).returncode
        == 0
    )
    assert not (tmp_path / "ran").exists()


def test_only_the_terminal_cuts_a_list(patient, tmp_path):
    names = [f"libgone{number}.so" for number in range(12)]
    patient.extension("core", needs=[library(tmp_path / name) for name in names])
    options = ["check", "--quick", "--python", patient.python, "--import=core"]
    assert "and 9 more, which are not installed" in " ".join(doctor(*options).stdout.split())
    for whole in (doctor(*options, "--json").stdout, doctor(*options, "--verbose").stdout):
        assert all(name in whole for name in names) and " more" not in whole
