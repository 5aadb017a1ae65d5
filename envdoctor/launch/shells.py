"""Finds the commands of a shell script, without running them.

The real shell runs a copy of the script. The copy keeps the lines that only set up the shell, such as `cd`,
`export` and `source .venv/bin/activate`, and has STAND_IN before every other command.
"""

from __future__ import annotations

import os
import re
import shlex
from typing import Iterator

from envdoctor.launch.dry_run import STAND_IN, Call, printed_calls, run
from envdoctor.probes.system import read_text

_LONGEST_SCRIPT = 1 << 16
_FAILED = "envdoctor-set-up-failed"

_SUBSTITUTION = r"\$\([^()]*\)|`[^`]*`"
_WORD = rf"""(?:\\.|'[^']*'|"(?:\\.|{_SUBSTITUTION}|[^"\\])*"|{_SUBSTITUTION}|[^\s'"\\;&|<>()`])+"""
_TOKEN = re.compile(
    r"[ \t]+|\\\n|#[^\n]*"
    rf"|(?:\d*(?:>>|[<>]&?)|&>>?)[ \t]*{_WORD}"  # Redirections are dropped, so no file is written.
    rf"|(?P<operator>&&|\|\||\|&|[;&|\n])|(?P<word>{_WORD})|(?P<other>.)",
    re.DOTALL,
)
_HARMLESS_SUBSTITUTION = re.compile(
    r"\$\((?:pwd|nproc|dirname|realpath|readlink|[\w/.~$-]*(?:conda|mamba) (?:info|shell(?:\.\w+)? hook))"
    r"(?: [^()`;&|<>\n]*)?\)"
)
_ASSIGNMENT = re.compile(r"\w+\+?=")
_SET_UP = re.compile(
    r"(?:cd|pushd|popd|export|unset|set|shift|exit|test|\[|true|false|:|deactivate)(?: |$)"
    r"|(?:conda|mamba|micromamba) (?:de)?activate\b|module (?:load|add|unload|purge|use|swap)\b"
    r"""|(?:source|\.) (?:\$\([^()]*\)|\S)*(?<![^/"' ])(?:activate|conda\.sh|mamba\.sh)["']?(?: |$)"""
    r"""|eval "\$\(\S*(?:conda|mamba) shell[^()]*\)"$"""
)
_CONDITIONS = ("test", "[", "false")
_NO_EFFECT = ("echo", "printf", "trap", "wait")
# These could change what later commands find, and are not safe to run twice.
_HIDDEN_SET_UP = ("source", ".", "eval", "alias", "declare", "readonly", "read")
_KEYWORDS = ("if", "for", "while", "until", "case", "select", "function", "{", "[[", "!")


class _TooComplexError(Exception):
    pass


def calls_of_shell(call: Call, deadline: float) -> list[Call]:
    """The commands that the shell would start. There is at least one, which may have no words."""
    shell, *rest = call.words
    options = []
    while rest and rest[0].startswith(("-", "+")):
        options.append(rest.pop(0))
        if rest and re.fullmatch(r"[-+]\w*[oO]|--rcfile|--init-file", options[-1]):
            options.append(rest.pop(0))
    options = [option for option in options if option not in ("-", "--")]
    if not rest or any(re.fullmatch(r"-\w*s\w*", option) for option in options):
        return [call._replace(words=(), doubt="the shell reads its commands from standard input")]
    if any(re.fullmatch(r"-\w*c\w*", option) for option in options):
        script = rest.pop(0)
    else:
        path = os.path.join(call.folder, rest[0])
        script = read_text(path, _LONGEST_SCRIPT) if os.path.isfile(path) else ""
        options.append("-c")
    try:
        copy, doubt = _harmless_copy(script)
    except _TooComplexError:
        return [call._replace(words=(), doubt="the shell script is too complex to follow")]
    done = run(call, [shell, *options, copy, *rest], deadline)
    if done.returncode or _FAILED in done.stdout:
        doubt = doubt or "the shell script's set-up fails without its other commands"
    calls = printed_calls(done.stdout) or [call._replace(words=())]
    return [each._replace(doubt=call.doubt or doubt) for each in calls]


def _harmless_copy(script: str) -> tuple[str, str]:
    """A copy of the script that runs no real command, and the reason why it may behave differently, if any."""
    copy, doubt = "", ""
    for words, operator in _commands(script):
        safe = [word for word in words if not re.search(r"\$\(|`", _HARMLESS_SUBSTITUTION.sub("", word))]
        start = next((index for index, word in enumerate(words) if not _ASSIGNMENT.match(word)), len(words))
        assignments, command = words[:start], words[start:]
        if command[:1] in (["exec"], ["time"]):
            command = command[1:]
        if command and command[0] in _KEYWORDS:
            raise _TooComplexError
        is_set_up = not command or bool(_SET_UP.match(" ".join(command)))
        if any(word not in safe for word in (words if is_set_up else assignments)):
            doubt = "the shell script sets something from a command's output"
        if is_set_up:
            # A bare `cd` or `export` would do something else, so the whole command is dropped.
            command = command if safe == words else []
        elif command[0] in _HIDDEN_SET_UP:
            doubt, command = f"the check does not run `{' '.join(command)}`", []
        elif command[0] in _NO_EFFECT:
            command = []
        else:
            command = [shlex.join(STAND_IN), *(word if word in safe else "'?'" for word in command)]
        line = " ".join([*(word for word in assignments if word in safe), *command]) or "true"
        if is_set_up and command and command[0] not in _CONDITIONS and operator != "||":
            line = f"{{ {line} || {{ echo {_FAILED}; false; }}; }}"
        copy += line + (f" {operator} " if operator in ("&&", "||") else "\n")
    return copy, doubt


def _commands(script: str) -> Iterator[tuple[list[str], str]]:
    """Each simple command's words, still quoted, and the operator after it."""
    words: list[str] = []
    for token in _TOKEN.finditer(script + "\n"):
        if token["other"]:  # A subshell, a function or a here-document.
            raise _TooComplexError
        if token["word"]:
            words.append(token["word"])
        elif token["operator"] and words:
            yield words, token["operator"]
            words = []
