"""The real managers: the check finds the Python that they run, and changes nothing."""

import os
import shlex
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from support import lab
from support.doctor import doctor
from support.launching import script

from envdoctor.errors import InputError
from envdoctor.launch.target import find_target

PROJECT = '[project]\nname = "job"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = []\n'
BOOKKEEPING = (".lock", ".gitignore", ".condapackageignore")
SHOW_PREFIX = "import sys; print(sys.prefix)\n"


def conda_forge():
    packages = ["conda", "mamba", "micromamba", "pixi"]
    create = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge", *packages, "--prefix"]
    return lab.kept("conda", packages, lambda folder: subprocess.run([*create, folder], check=True)) / "bin"


class Project:
    def __init__(self, home):
        self.home = home
        self.variables = {
            "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "PDM_CHECK_UPDATE": "false",
            "VIRTUALENV_NO_PERIODIC_UPDATE": "1",
        }

    def add_programs(self, *paths):
        (self.home / "bin").mkdir()
        for path in paths:
            (self.home / "bin" / Path(path).name).symlink_to(path)
        self.variables["PATH"] += f":{self.home}/bin"

    def run(self, line):
        return subprocess.check_output(shlex.split(line), env=self.variables, text=True).strip()

    def files(self):
        """Those of the project and of its environments."""
        paths = [path for path in self.home.rglob("*") if not path.is_dir() and path.name not in BOOKKEEPING]
        kept = [path for path in paths if "job" in str(path.relative_to(self.home))]
        return {path: path.lstat().st_mtime_ns for path in kept if path.suffix != ".pyc"}

    def target(self, line):
        before = self.files()
        try:
            return find_target(shlex.split(line), self.variables)
        finally:
            assert self.files() == before

    def assert_is_found(self, line):
        target = self.target(line)
        prefix = self.run(line).splitlines()[-1]
        assert (Path(target.python).parents[1], target.doubt) == (Path(prefix), "")
        assert prefix != sys.prefix

    def assert_is_not_created(self, line):
        with pytest.raises(InputError, match="has not created"):
            self.target(line)


@pytest.fixture
def project(tmp_path, monkeypatch):
    script(tmp_path / "job/pyproject.toml", PROJECT)
    script(tmp_path / "job/show.py", SHOW_PREFIX)
    monkeypatch.chdir(tmp_path / "job")
    return Project(tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        "uv run python show.py",
        "uv run show.py",
        "uv -q run --frozen --no-sync --color never -m show",
        "python -m uv run --upgrade -- python show.py",
        "env -C / uv run --directory {job} show.py",
        "sh -c 'cd / && uv run --project={job} {job}/show.py'",
        "uv run sh -c 'python show.py'",
    ],
)
def test_uv_runs_the_projects_python(project, line):
    line = line.format(job=os.getcwd())
    project.assert_is_not_created(line)
    project.run("uv sync --offline")
    project.assert_is_found(line)


def test_uv_without_a_lock_file_or_a_project(project):
    venv.create(".venv", symlinks=True)
    project.assert_is_found("uv run --no-sync show.py")
    project.assert_is_found("uv run --no-project show.py")
    os.remove("pyproject.toml")
    project.assert_is_found("uv run show.py")


def test_uv_gives_a_script_with_metadata_its_own_environment(project):
    script(Path("job.py"), f"# /// script\n# dependencies = []\n# ///\n{SHOW_PREFIX}")
    project.run("uv sync --offline")
    project.assert_is_not_created("uv run job.py")
    project.run("uv sync --offline --script job.py")
    project.assert_is_found("uv run job.py")


def test_what_uv_would_add_is_not_installed_and_makes_it_a_guess(project):
    project.run("uv sync --offline")
    assert "--with" in project.target("uv run --with numpy show.py").doubt
    script(Path("pyproject.toml"), PROJECT + "[tool.uv]\npackage = true\n")
    project.run("uv lock --offline")
    assert "will change" in project.target("uv run show.py").doubt


def test_require_judges_uvs_python_with_its_variables(project, patient):
    patient.write("onnx/__init__.py")
    patient.extension("onnx/onnx_cpp2py_export")
    patient.register("onnx", "1.17.0", "onnx/__init__.py")
    project.run("uv sync --offline")
    script(Path("settings"), f"PYTHONPATH={patient.site}\n")
    variables = {**project.variables, "PATH": f"{patient.python.parent}:{project.variables['PATH']}"}
    guarded = ["run", "--quick", "--require", "onnx", "--", "uv", "run"]
    assert doctor(*guarded, "show.py", env=variables).returncode == 1
    assert doctor(*guarded, "--env-file", "settings", "show.py", env=variables).returncode == 0
    assert (
        doctor(*guarded, "--env-file", "settings", "python", "-I", "show.py", env=variables).returncode == 1
    )


@pytest.mark.lab
@pytest.mark.parametrize(
    ("manager", "create"),
    [("poetry", "poetry run python -V"), ("pipenv", "pipenv run python -V"), ("pdm", "pdm run python -V")],
)
def test_a_manager_that_is_written_in_python(project, manager, create):
    tools = lab.kept("managers", "1", lambda folder: lab.install(folder, "3.11", "poetry pipenv pdm"))
    # These managers can no longer make an environment for Python 3.8.
    project.variables["PATH"] = f"{Path(lab.find_python('3.11')).parent}:/usr/bin:/bin"
    project.add_programs(tools / "bin" / manager)
    project.assert_is_not_created(f"{manager} run python show.py")
    project.run(create)
    project.assert_is_found(f"{manager} run python show.py")
    if manager == "poetry":
        project.assert_is_found(f"env -C / poetry -C {os.getcwd()} run python show.py")
        shutil.rmtree(project.run("poetry env info --path"))
        line = "env POETRY_VIRTUALENVS_CREATE=false poetry run python show.py"
        assert project.target(line).doubt == ""


@pytest.mark.lab
@pytest.mark.parametrize(
    "line",
    [
        "micromamba run -p {prefix} python show.py",
        "micromamba -r {home} run -n job -e A=1 python show.py",
        "mamba run --prefix={prefix} python show.py",
        "conda run --no-capture-output -p {prefix} python show.py",
        "conda run -p {prefix} bash -c 'python show.py'",
        "bash -c 'eval \"$(micromamba shell hook -s bash)\"; micromamba activate {prefix}; python show.py'",
        "bash -c 'source $(conda info --base)/etc/profile.d/conda.sh && conda activate {prefix} && python show.py'",
    ],
)
def test_conda_and_its_kind_with_their_activation_scripts(project, line):
    project.add_programs(*(conda_forge() / name for name in ("conda", "mamba", "micromamba")))
    prefix = project.home / "envs/job"
    venv.create(prefix, symlinks=True)
    script(prefix / "conda-meta/history", "")
    script(prefix / "etc/conda/activate.d/cuda.sh", "echo activated; export LD_LIBRARY_PATH=/cuda\n")
    line = line.format(prefix=prefix, home=project.home)
    project.assert_is_found(line)
    assert project.target(line).variables["LD_LIBRARY_PATH"] == "/cuda"


@pytest.mark.lab
def test_pixi(project):
    project.add_programs(conda_forge() / "pixi")
    platform = "linux-64" if os.uname().machine == "x86_64" else "linux-aarch64"
    script(Path("pixi.toml"), f'[workspace]\nname = "job"\nchannels = []\nplatforms = ["{platform}"]\n')
    project.run("pixi lock")
    project.assert_is_not_created("pixi run python show.py")
    project.run("pixi install")
    venv.create(".pixi/envs/default", symlinks=True)
    project.assert_is_found("pixi run --frozen -e default python show.py")
