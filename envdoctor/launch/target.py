"""Works out which Python a command uses, with which variables and in which folder."""

from __future__ import annotations

import getopt
import os
import re
import shlex
import shutil
import time
from contextlib import suppress
from typing import Mapping, NamedTuple, Sequence

from envdoctor.collect.interpreter import python_on_path
from envdoctor.errors import InputError
from envdoctor.launch.dry_run import Call
from envdoctor.launch.managers import MANAGERS, call_of_manager
from envdoctor.probes.system import first_group, read_text

_PYTHON = re.compile(r"(?:python|pypy)[\d.]*[dmt]?")
_SHELLS = ("sh", "bash", "dash", "ash", "zsh", "ksh")
# Each starts a command that is named among its arguments.
_WRAPPERS = re.compile(
    r"nice|ionice|nohup|setsid|stdbuf|time|timeout|taskset|numactl|chrt|xvfb-run|srun|mpirun|mpiexec"
    r"|tini|docker-init|dumb-init|gosu|su-exec|setpriv|nvidia_entrypoint\.sh"
)
# These are written in Python, and run the job in another environment, which they may have to build.
_OTHER_MANAGERS = ("hatch", "pipx", "tox", "nox")
_ENV_OPTIONS = ["ignore-environment", "unset=", "chdir=", "split-string=", "debug"]
# Two processes of one Python find the same libraries if they agree on these.
_SEARCH_VARIABLES = (
    "PYTHONPATH",
    "PYTHONNOUSERSITE",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "CUDA_VISIBLE_DEVICES",
)
_MOST_CALLS = 64  # A script may start itself.
_SCRIPT_HEAD = 4096
_DEFAULT_SECONDS = 120


class Target(NamedTuple):
    python: str  # Empty until an interpreter is found.
    variables: dict[str, str]
    folder: str = "."
    doubt: str = ""  # Why this is only a guess, if it is.
    job: Sequence[str] = ()  # The script, or -m or -c, with what follows. Empty if that is not all that runs.

    def is_like(self, other: Target) -> bool:
        return (
            os.path.realpath(os.path.dirname(self.python)) == os.path.realpath(os.path.dirname(other.python))
            and os.path.realpath(self.python) == os.path.realpath(other.python)
            and all(self.variables.get(name) == other.variables.get(name) for name in _SEARCH_VARIABLES)
        )


def find_target(command: Sequence[str], variables: Mapping[str, str], timeout: float | None = None) -> Target:
    """The Python that a command uses. If none can be found, the one on its PATH, marked as a guess."""
    deadline = time.monotonic() + (timeout or _DEFAULT_SECONDS)
    waiting, ends = [Call(command, dict(variables))], []
    for _ in range(_MOST_CALLS):
        if not waiting:
            break
        step = _follow(waiting.pop(0), deadline)
        if isinstance(step, Target):
            ends.append(step)
        else:
            waiting[:0] = step
    ends += [Target("", call.variables, call.folder, "the command is too long to follow") for call in waiting]
    found = [each for each in ends if each.python]
    if not found:
        return _python_on_path(ends[-1])
    if waiting or not all(each.is_like(found[-1]) for each in found):
        return found[-1]._replace(doubt="the command uses more than one Python environment", job=())
    return found[-1] if len(found) == 1 and not found[0].doubt else found[-1]._replace(job=())


def target_of_process(
    executable: str, words: Sequence[str], variables: dict[str, str], folder: str
) -> Target | None:
    """The target for a running process, or None if it is not Python or is an environment manager."""
    if not words or not _PYTHON.fullmatch(os.path.basename(executable)):
        return None
    call = Call(words, variables, folder)
    # Only the first word shows a virtual environment, because the kernel resolves its symlink.
    path = _locate(words[0], call)
    script = os.path.basename("".join(_split_python_options(words[1:])[1][:1]))
    if not path or os.path.realpath(path) != executable or script in (*MANAGERS, *_OTHER_MANAGERS):
        return None
    return _python_target(path, call)


def _follow(call: Call, deadline: float) -> Target | list[Call]:
    """The calls that this call starts or, if there is nothing more to follow, its target."""
    unknown = Target("", call.variables, call.folder, call.doubt)
    path = _locate(call.words[0], call) if call.words else None
    if path is None:
        return unknown
    name, program, arguments = os.path.basename(path), [path], call.words[1:]
    if _PYTHON.fullmatch(name):
        flags, rest = _split_python_options(arguments)
        if "m" not in flags or not rest or rest[0] not in (*MANAGERS, *_OTHER_MANAGERS):
            return _python_target(path, call)
        name, program, arguments = rest[0], [path, "-m", rest[0]], rest[1:]
    if name in MANAGERS:
        inner = call_of_manager(name, program, call._replace(words=arguments), deadline)
        return [inner] if inner else unknown
    if name in _OTHER_MANAGERS:
        return unknown._replace(doubt=f"{name} chooses an environment of its own")
    if name in _SHELLS:
        from envdoctor.launch.shells import calls_of_shell

        return calls_of_shell(call._replace(words=[path, *arguments]), deadline)
    if name == "env":
        return [_after_env(arguments, call)]
    if _WRAPPERS.fullmatch(name):
        starts = (position for position, word in enumerate(arguments) if _locate(word, call))
        return [call._replace(words=arguments[next(starts, len(arguments)) :])]
    interpreter = _interpreter_line(path)
    return [call._replace(words=[*interpreter, path, *arguments])] if interpreter else unknown


def _search_path(call: Call | Target) -> str:
    folders = call.variables.get("PATH", os.defpath).split(":")
    return ":".join(os.path.join(call.folder, each) for each in folders)


def _locate(program: str, call: Call) -> str | None:
    name = os.path.join(call.folder, program) if "/" in program else program
    path = shutil.which(name, path=_search_path(call))
    return path and os.path.abspath(path)


def _python_on_path(target: Target) -> Target:
    python = python_on_path(_search_path(target))
    if not python:
        raise InputError("there is no python or python3 on PATH. Name one with --python.")
    return target._replace(python=python, doubt=target.doubt or "no Python was found in the command")


def _split_python_options(arguments: Sequence[str]) -> tuple[str, list[str]]:
    """The letters of the interpreter's own options, and the words from the script or module on."""
    letters, rest = "", list(arguments)
    while rest and (option := re.fullmatch(r"-(?=.)([^cmWX-]*)([cmWX-]?)(.*)", rest[0], re.DOTALL)):
        flags, last, value = option.groups()
        letters += flags + last
        del rest[0]
        if last in ("c", "m") or option[0] == "--":
            return letters, [value, *rest] if value else rest
        if (last and not value) or value == "check-hash-based-pycs":
            del rest[:1]
    return letters, rest


def _python_target(python: str, call: Call) -> Target:
    """The target for a call of Python. Its flags become variables that have the same effect on the probes."""
    (flags, rest), variables = _split_python_options(call.words[1:]), dict(call.variables)
    if "I" in flags or "E" in flags:
        variables = {name: value for name, value in variables.items() if not name.startswith("PYTHON")}
    if "I" in flags or "s" in flags:
        variables["PYTHONNOUSERSITE"] = "1"
    doubt = "`python -S` does not see the site-packages that the check saw" if "S" in flags else call.doubt
    job = [f"-{flags[-1]}", *rest] if flags.endswith(("c", "m")) else rest
    return Target(python, variables, call.folder, doubt, job if rest[:1] not in ([], ["-"]) else ())


def _after_env(arguments: Sequence[str], call: Call) -> Call:
    variables, folder = dict(call.variables), call.folder
    try:
        options, rest = getopt.getopt(list(arguments), "iu:C:S:v", _ENV_OPTIONS)
        for option, value in options:
            if option in ("-i", "--ignore-environment"):
                variables.clear()
            elif option in ("-u", "--unset"):
                variables.pop(value, None)
            elif option in ("-C", "--chdir"):
                folder = os.path.join(folder, value)
            elif option in ("-S", "--split-string"):
                return _after_env([*shlex.split(value), *rest], Call((), variables, folder, call.doubt))
    except (getopt.GetoptError, ValueError):
        return call._replace(words=())
    while rest and "=" in rest[0][1:]:
        name, _, variables[name] = rest.pop(0).partition("=")
    return Call(rest, variables, folder, call.doubt)


def _interpreter_line(script: str) -> list[str]:
    head = read_text(script, _SCRIPT_HEAD) if os.path.isfile(script) else ""
    # Where a path is too long for #! or must be relative, installers have sh start Python.
    launcher = first_group(r"\A#!/bin/sh\n'''exec' (.+) \"\$0\" \"\$@\"", head)
    if launcher:
        folder = shlex.quote(os.path.dirname(os.path.realpath(script)))
        with suppress(ValueError):
            return shlex.split(re.sub(r'^"\$\(dirname .*\)"', lambda _: folder, launcher))
    return (first_group(r"\A#!(.*)", head) or "").strip().split(None, 1)
