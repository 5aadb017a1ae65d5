"""Reads the details of Python's and the installers' messages: modules, requirements and wheels."""

from __future__ import annotations

import re

from envdoctor.catalog.modules import (
    MODULE_OWNERS,
    REMOVED_FROM_PYTHON,
    distribution_of_module,
    is_known_module,
    is_project_module,
    module_row,
    module_that_defines,
)
from envdoctor.catalog.wheel_pythons import usual_python, wheels_of
from envdoctor.logs.details.reading import Details, Readers, Values, python_version_in
from envdoctor.probes.inventory.names import normalized
from envdoctor.text import first, operating_system
from envdoctor.versions import Version, dotted, parse_version

# With the Debian package of each.
_PROGRAMS = {"ffprobe": "ffmpeg", "espeak": "espeak-ng", "tesseract": "tesseract-ocr", "ninja": "ninja-build"}
_PROGRAMS.update(
    (name, name) for name in ("ffmpeg", "sox", "git-lfs", "git", "cmake", "wget", "unzip", "patchelf")
)
_NAME = r"[A-Za-z][\w.-]*\w"


def _missing_module(lines: str, log: str) -> str:
    module = first(
        lines,
        r"No module named \W{0,2}([\w.]*\w)",
        r"The '([\w.-]+)[^']*' distribution was not found",
        r"(?:metadata was found for|PackageNotFoundError:) '?(?!No )([\w.-]*\w)",
        r"requires the (\w+) library",
        r"Error: ([a-z][\w-]+) is not installed",
        r"requires \W?([A-Za-z][\w-]+)\W? to be installed",
        r"Module \W?([A-Za-z]\w+)\W? (?:is )?not (?:found|installed)",
    )
    if module:  # Python 2 names only the last part.
        imported = rf"(?:from|import) ([\w.]+)\.{re.escape(module)}\b"
        parent = first(log, imported) if f"named {module}" in lines else ""
        return f"{parent}.{module}" if parent else module
    undefined = first(lines, r"name '_?(flash_attn|\w+)\w*' is not defined")
    if undefined:
        return module_that_defines(undefined) or undefined
    asked = first(lines, r"(?i)\binstall (?:the )?\W?([a-z][\w-]+)")
    return asked if is_known_module(asked) else ""


def _missing_program(lines: str, log: str) -> Details:
    program = first(lines.lower(), rf"\b({'|'.join(_PROGRAMS)})\b(?!\+)")
    program = program or first(lines, r"No such file or directory: '([\w+-]+)'")
    if not program and "WinError 2" in lines and re.search("(?i)ffmpeg|audio|video", log):
        program = "ffmpeg"  # Windows does not name the program that it misses.
    summary = program and f"The program {program} cannot be found"
    return Details(summary, values={"program": program, "debian": _PROGRAMS.get(program, "")})


def _missing_package(lines: str, log: str) -> Details:
    module = _missing_module(lines, log)
    if not module:
        return _missing_program(lines, log)
    top, name = module.partition(".")[0], distribution_of_module(module)
    values = {"module": module, "python": _interpreter(log), **_extension(module)}
    version = first(log, rf"(?im)^{re.escape(name)}(?:==| {{2,}})(\d[\d.]*\d)\s*$")
    values.update(listed=version and f"{name}=={version}")
    if top in REMOVED_FROM_PYTHON:
        removed = REMOVED_FROM_PYTHON[top]
        values.update(removed_in=removed, last_python=f"3.{parse_version(removed)[1] - 1}")
    elif is_known_module(top):
        values.update(requirement=MODULE_OWNERS.get(top) or source_of(name) or name)
        values.update(_last_python(name))
        # Projects that are installed from their repositories have many forks.
        values.update(checkout="." if source_of(name) and _is_a_folder_of_the_program(top, log) else "")
    elif is_project_module(top) or _is_a_folder_of_the_program(top, log):
        values.update(own_module=".")
    elif "is not defined" not in lines:
        values.update(guess=name)
    return Details(f"This interpreter has no module {module}", values=values)


def _last_python(name: str) -> Values:
    """The newest Python that has a wheel of the package's newest release, if that is an old one."""
    wheels = wheels_of(name)
    spans = wheels.releases if wheels else {}
    last = max(spans, key=lambda python: (parse_version(spans[python][1]), python), default=())
    return {"newest_python": dotted(last)} if () < last < (3, 12) else {}


def _is_a_folder_of_the_program(module: str, log: str) -> bool:
    paths = (each for each in re.findall(r'File "([^"]+)"', log) if "-packages" not in each)
    return any(module in re.split(r"[/\\]", path)[-4:] and "envs" not in path for path in paths)


def _interpreter(log: str) -> str:
    """The Python of the environment that the frames are in. A package is often installed, but into another one."""
    windows = first(log, r'"([A-Za-z]:\\[\w\\.-]+?)\\[Ll]ib\\site-packages')
    if windows:
        return windows + "\\Scripts" * windows.endswith("venv") + "\\python.exe"
    prefix = first(log, r'"(/(?:\.?\w[\w.-]*/)+)lib/python3[\d.]+/site-packages')
    return f"{prefix}bin/python" if prefix and not prefix.endswith(("/.local/", "/usr/")) else ""


def source_of(distribution: str) -> str:
    """The requirement that installs it from its repository, if the index does not have it."""
    row = module_row(distribution)
    return f"git+{row.repository}" if row and row.repository else ""


def _extension(module: str) -> Values:
    """If the module is an extension of torch: what installs it, or that only a compiled part is missing."""
    row = module_row(module.partition(".")[0])
    if not row or not row.kind:
        return {}
    if module != row.modules[0]:
        is_compiled = module in row.modules or re.search(r"\._|cuda|_ext|_?C$|kernel|ops?$", module)
        return {"compiled_part": module} if is_compiled else {}
    return {"unbuilt": source_of(module) or row.distribution, "settings": row.settings}


def _shadowed_package(lines: str, log: str) -> Details:
    module = first(lines, r"No module named '?([\w.]*\w)")
    top = first(lines, r"(?:named|module|from) '(\w+)") or first(log, r"(?s)\A.*from (\w+) import")
    is_own = re.search(rf"""["(](?![^"()]*-packages)(?:[^"()]*[/\\])?{top}\.py[")]""", log)
    values = {
        "module": module or top,
        "own_file": f"{top}.py" if top and is_own else "",
        **_extension(module),
    }
    name = distribution_of_module(top)
    values["known"] = (source_of(name) or name) * is_known_module(top)
    return Details(module and f"The copy of {top} that was imported lacks {module}", values=values)


def _no_wheel(lines: str, log: str) -> Details:
    name = first(
        log,
        rf"(?:satisfies the requirement|distribution found for) ({_NAME})",
        rf"(?:Failed (?:building wheel for|to build)|not build wheels for|pyproject.toml based projects)"
        rf" \W?(?!installable|file:|git\+|https?:)({_NAME})",
        rf"(?:Distribution `|candidates for |no version of |Running setup.py install for |Package ')({_NAME})",
        rf"suitable distribution for Requirement\.parse\('({_NAME})",
        r"(?s)\A.*Collecting (?:git\+\S+/)?([A-Za-z][\w.-]+?)(?:\.git)?(?![\w.-])",
        r"pip-install-\w+[/\\]+([A-Za-z][A-Za-z\d.-]*)(?:_[\da-f]{32})?[/\\]",
    )
    if not name:
        return Details()
    start = rf"(?i)(?<![\w-]){re.escape(name)}"
    release = first(
        log, start + r"(?:\[[\w,-]+\])?[=~]=(\d[\d.]*)", start + r"(?:-| \()(\d[\d.]*)(?:\.tar|\.zip|\))"
    ).strip(".")
    name = normalized(name)
    release = release or first(log, start + r"[>=,\d.]*<=(\d[\d.]*\d)", start + r"<[\d.]+,>=(\d[\d.]*\d)")
    values = {"name": name, "wanted": f"{name} {release}".strip(), "source": source_of(name)}
    below = first(log, r"(?i)requires.python\W[^\n]{0,30}?< ?3\.(\d+)")
    values.update({"last_python": f"3.{int(below) - 1}"} if below else {})
    facts = {**_offered(name, parse_version(release), log), **_published(name, parse_version(release), log)}
    return Details(f"{values['wanted']} has no wheel that fits", values={**values, **facts})


def _offered(name: str, release: Version, log: str) -> Values:
    """What follows from the releases that pip says it could install."""
    offered = re.findall(
        r"(?<![\w.])\d[\d.]*\d(?:\.post\d+)?(?=,|\+|$)", first(log, r"from versions: ([^)]*)")
    )
    if not offered or not release or offered[-1].startswith("0.0."):
        return {}
    later = next((each for each in offered if parse_version(each) >= release), None)
    return {"nearest": f"{name}=={later or offered[-1]}", "other_python": "an older" if later else "a newer"}


def _published(name: str, release: Version, log: str) -> Values:
    wheels, system = wheels_of(name), operating_system(log)
    if not wheels:
        return {}
    if system and system not in wheels.systems:
        return {"lacking_system": system}
    latest = max((parse_version(last) for _, last in wheels.releases.values()), default=())
    pythons, python = wheels.pythons_of(release or latest), parse_version(python_version_in(log))
    # A build from source shows that some other package has pinned an old release, which the log does not name.
    if not pythons or python in pythons or not (release or python or "from versions" in log):
        return {}
    # The newest Python of a release often has wheels for only some systems.
    values = {
        "pythons": " to ".join(dict.fromkeys(map(dotted, (pythons[0], pythons[-1])))),
        "best_python": dotted(usual_python(pythons[:-1] if len(pythons) > 3 else pythons)),
    }
    if release and python in wheels.releases:
        oldest, newest = wheels.releases[python]
        values["nearest"] = f"{name}=={oldest if release < parse_version(oldest) else newest}"
    return values


READERS: Readers = {
    "python.missing-package": _missing_package,
    "python.no-wheel": _no_wheel,
    "python.shadowed-package": _shadowed_package,
}
