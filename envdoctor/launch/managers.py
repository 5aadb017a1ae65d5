"""Asks an environment manager what `MANAGER run COMMAND` would give to the command.

Most managers create, update or download an environment when they run something. So each is first asked
whether its environment exists, and is then told to leave it alone.
"""

from __future__ import annotations

import os
import re
from typing import Callable, List, Sequence, Tuple

from envdoctor.errors import InputError
from envdoctor.launch.dry_run import STAND_IN, Call, failure, printed_calls, run
from envdoctor.probes.system import first_group, read_text

Options = Sequence[Sequence[str]]  # Each item is an option's name, then its value if that is a separate word.

Prepared = Tuple[List[str], Call]  # The words that start the manager, and the call to give it.

# For each manager, the options that take a value. uv has many, and its help lists them.
_VALUE_OPTIONS = {
    "conda": "-n --name -p --prefix --cwd",
    "mamba": "-n --name -p --prefix --cwd -r --root-prefix -a --attach -e --env --label --rc-file",
    "poetry": "-C --directory -P --project",
    "pipenv": "--python --pypi-mirror",
    "pdm": "-p --project -c --config -k --skip --venv",
    "pixi": "-e --environment -m --manifest-path --color",
    "uv": "--python-preference",
}
_VALUE_OPTIONS["micromamba"] = _VALUE_OPTIONS["mamba"]
MANAGERS = frozenset(_VALUE_OPTIONS)

_UV_OFFLINE = ("--offline", "--no-python-downloads")
# uv gets only the options that choose an environment or its packages. Others could install something.
_UV_CHOICE = r"-p.*|--(project|directory|package|python|(no-)?active|config-file|no-config|cache-dir)"
_UV_PACKAGES = r"--(no-|only-|all-)?(default-)?(extras?|groups?|dev|packages)"


def call_of_manager(name: str, program: Sequence[str], call: Call, deadline: float) -> Call | None:
    """The call that follows `run`, or None for another subcommand. `call.words` come after `program`."""
    value_options = _VALUE_OPTIONS[name].split()
    if name == "uv":
        usage = run(call, [*program, "run", "--help"], deadline).stdout
        value_options += sum(re.findall(r"^ +(?:(-\w), )?(--[\w-]+) <", usage, re.MULTILINE), ())
    before, rest = _split_options(call.words, value_options)
    if rest[:1] != ["run"]:
        return None
    after, command = _split_options(rest[1:], value_options)
    call = call._replace(words=command)
    if name == "uv":
        words, call = _prepare_uv(program, [*before, *after], call, deadline)
    else:
        start = [*program, *_flat(before)]
        words, call = _PREPARE.get(name, _prepare_conda)(start, _flat(after), call, deadline)
    done = run(call, [*words, *STAND_IN], deadline)
    calls = printed_calls(done.stdout)
    if not calls:
        raise failure(done)
    if name == "pixi" and not os.path.isdir(os.path.join(calls[0].variables.get("CONDA_PREFIX", ""), "bin")):
        raise _not_created("pixi", "pixi install")
    return calls[0]._replace(words=call.words, doubt=call.doubt)


def _split_options(words: Sequence[str], value_options: Sequence[str]) -> tuple[Options, list[str]]:
    options: list[list[str]] = []
    rest = list(words)
    while rest and rest[0].startswith("-") and rest[0] != "-":
        if rest[0] == "--":
            return options, rest[1:]
        length = 2 if rest[0] in value_options else 1
        options.append(rest[:length])
        del rest[:length]
    return options, rest


def _flat(options: Options, names: str = ".*") -> list[str]:
    return [word for option in options if re.fullmatch(names, option[0].split("=")[0]) for word in option]


def _not_created(manager: str, remedy: str) -> InputError:
    return InputError(
        f"{manager} has not created the command's environment yet. Run `{remedy}` first, or use --python."
    )


def _prepare_conda(start: list[str], options: list[str], call: Call, _: float) -> Prepared:
    return [*start, "run", *options], call


def _prepare_pixi(start: list[str], options: list[str], call: Call, _: float) -> Prepared:
    options = [word for word in options if word not in ("--as-is", "--frozen", "--locked", "--no-install")]
    return [*start, "run", "--as-is", "--executable", *options], call


def _prepare_poetry(start: list[str], options: list[str], call: Call, deadline: float) -> Prepared:
    start = [*start, *options]
    if run(call, [*start, "env", "info", "--path"], deadline).returncode:
        done = run(call, [*start, "config", "virtualenvs.create"], deadline)
        if done.stdout.strip() != "false":
            raise failure(done) if done.returncode else _not_created("poetry", "poetry install")
    return [*start, "run", "--"], call


def _prepare_pipenv(start: list[str], options: list[str], call: Call, deadline: float) -> Prepared:
    # Its options are left out, because --python rebuilds the environment.
    program = start[: next((index for index, word in enumerate(start) if word.startswith("--")), len(start))]
    if run(call, [*program, "--venv"], deadline).returncode:
        raise _not_created("pipenv", "pipenv install")
    if options or program != start:
        call = call._replace(doubt="the check does not pass options on to pipenv")
    return [*program, "run"], call


def _prepare_pdm(start: list[str], options: list[str], call: Call, deadline: float) -> Prepared:
    call = call._replace(variables={**call.variables, "PDM_CHECK_UPDATE": "false"})
    project = _flat(_split_options(options, _VALUE_OPTIONS["pdm"].split())[0], "-p|--project")
    if not re.search(r"^\*", run(call, [*start, "venv", *project, "list"], deadline).stdout, re.MULTILINE):
        raise _not_created("pdm", "pdm install")
    return [*start, "run", *options, "--skip", ":all"], call  # The project's hooks could do anything.


_PREPARE: dict[str, Callable[[list[str], list[str], Call, float], Prepared]] = {
    "pixi": _prepare_pixi,
    "poetry": _prepare_poetry,
    "pipenv": _prepare_pipenv,
    "pdm": _prepare_pdm,
}


def _prepare_uv(program: Sequence[str], options: Options, call: Call, deadline: float) -> Prepared:
    if _flat(options, "--isolated") or call.variables.get("UV_ISOLATED", "0") not in ("0", "false", ""):
        raise InputError("`uv run --isolated` makes a new environment each time. Name one with --python.")
    if _flat(options, "-w.*|--with.*"):
        call = call._replace(doubt="`uv run --with` adds packages that the check does not see")
    script = "".join(call.words[:1])
    if _flat(options, "-m|--module"):
        call, script = call._replace(words=["python", "-m", *call.words]), ""
    elif _flat(options, "-s|--script") or script.endswith((".py", ".pyw", ".pyc")) or script == "-":
        call = call._replace(words=["python", *call.words])
    else:
        script = ""
    choice = _flat(options, _UV_CHOICE)
    start = [*program, "run", *_UV_OFFLINE, *_flat(options, "--(no-)?env-file")]
    sync = [*program, "sync", "--dry-run", "--inexact", *_UV_OFFLINE, *choice]
    directory = "".join(_flat(options, "--directory")[-1:]).replace("--directory=", "")
    path = os.path.join(call.folder, directory, script)
    if os.path.isfile(path) and re.search(r"^# /// script\s*$", read_text(path), re.MULTILINE):
        plan = _uv_plan([*sync, "--no-build", "--script", script], call, deadline)
        prefix = first_group(r"Would use script environment at: (.+)", plan)
        if not prefix:
            raise _not_created("uv", f"uv sync --script {script}")
        return [*start, *_flat(options, "--directory"), "--no-project", "--python", prefix], call
    if _flat(options, "--no-project"):
        return [*start, *choice, "--no-project"], call
    # Neither --frozen nor a missing lock file lets uv resolve, which could build packages.
    plan = _uv_plan([*sync, *_flat(options, _UV_PACKAGES), "--frozen"], call, deadline)
    if "Unable to find lockfile" in plan:
        plan = _uv_plan([*sync, "--locked"], call, deadline)
    syncs = not _flat(options, "--no-sync") and call.variables.get("UV_NO_SYNC") not in ("1", "true")
    action = first_group(r"Would (\w+) project environment", plan)
    if action == "create" or (syncs and action == "replace"):
        raise _not_created("uv", "uv sync")
    if not action and not re.search(r"No `pyproject.toml`|No `project` table|unmanaged", plan):
        raise InputError(f"uv did not say which Python it uses\n  {plan.strip()}")
    if action and syncs and "Would make no changes" not in plan:
        call = call._replace(doubt="`uv run` will change this environment first, as `uv sync` does")
    return [*start, *choice, "--no-sync"], call


def _uv_plan(words: Sequence[str], call: Call, deadline: float) -> str:
    unset = ("UV_FROZEN", "UV_LOCKED")
    variables = {name: value for name, value in call.variables.items() if name not in unset}
    return run(call._replace(variables=variables), [*words, "--color", "never"], deadline).stderr
