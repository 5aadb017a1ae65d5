"""Finds the name or argument that one package missed in another, and the releases that have it."""

from __future__ import annotations

import re
from typing import NamedTuple, Sequence

from envdoctor.catalog.api_history import ApiChange, changes_of, surveyed, uses_of
from envdoctor.catalog.modules import distribution_of_module, is_known_module, is_project_module
from envdoctor.logs.details.packages import source_of
from envdoctor.logs.details.reading import Values
from envdoctor.logs.frames import caller_of, distributions_in
from envdoctor.logs.tracebacks import Failure, Frame, package_at
from envdoctor.phrases import listed
from envdoctor.text import first
from envdoctor.versions import parse_version

_CALL = r"\b(?:(?P<owner>\w+)\.)?(?P<function>\w+)\(\) "
_MISSING_NAME = (
    r"[Cc]annot import name '?(?P<name>\w+)'?(?: from '(?P<module>[\w.]*\w))?",
    r"module '?(?P<module>[\w.]+)'? has no attribute '?(?P<name>\w+)",
    r"No module named '?(?P<module>[\w.]+)\.(?P<name>\w+)",
    r"'(?:\w+\.)*(?P<owner>\w+)' (?:object )?has no attribute '(?P<name>\w+)'",
    r"^(?P<owner>[A-Z]\w+) has no attribute (?P<name>\w+)",
    _CALL + r"got (?:an unexpected keyword|multiple values for) argument '(?P<name>\w+)'",
    _CALL + r"missing \d+ required [\w-]+ arguments?: '(?P<needed>\w+)'",
    _CALL + r"takes .*positional argument",
    r"(?<![\w.])(?P<module>\w+(?:\.\w+)*)\.(?P<name>\w+)`? (?:was|has been|is) removed",
    r"Keyword arguments? \W+(?P<name>\w+).* not recognized",
    r"^(?P<name>[A-Z_]\w*[A-Z0-9])$",  # A member of an enumeration.
)
_KINDS = ("ImportError", "ModuleNotFoundError", "AttributeError", "TypeError", "ValueError", "RuntimeError")
# A wrong value of one of these types is the program's mistake.
_VALUES = (
    "NoneType|str|int|float|bool|list|dict|tuple|set|bytes|function|Tensor|ndarray|Namespace|OrderedDict"
    "|DataParallel|DistributedDataParallel"
)
_OF_PYTHON = (
    "collections|typing|inspect|distutils|pkgutil|importlib|functools"
    "|enum|asyncio|fractions|datetime|itertools|os|sys|time|signal|math|platform|base64|ast|re|threading|pathlib"
)
# Each part of these is a distribution.
_NAMESPACES = ("google", "nvidia", "azure", "ruamel", "backports", "optimum", "pyannote", "llama_index")
# Programs derive their own classes from the classes of these.
_BASES = ("transformers", "diffusers", "torch", "keras", "pytorch-lightning")
_A_MODELS_CODE = "transformers_modules"  # It is written for one release.
_ALIASES = {"np": "numpy", "tf": "tensorflow", "tensorflow_core": "tensorflow", "pd": "pandas"}


class _Missing(NamedTuple):
    """What a message says. What it does not say is empty."""

    name: str = ""
    module: str = ""
    owner: str = ""  # A class.
    function: str = ""
    needed: str = ""  # An argument that the caller left out.


class Mismatch(NamedTuple):
    failure: Failure
    user: str  # The distribution that uses the name. It is empty for the program itself.
    provider: str  # The one that lacks it, or "python". It is empty if the log does not tell.
    name: str
    change: ApiChange | None
    is_unexpected: bool = False  # Whether the provider has the name, and its user is older than that.
    is_inside: bool = False  # Whether the provider itself uses the name, while it is being imported.

    @property
    def fault(self) -> str:
        """A name that every release has, or that a package misses in itself, is no matter of versions."""
        if self.is_inside:
            return "python.import-failed"
        return "python.shadowed-package" if self.change and self.change.is_lasting else "python.api-mismatch"

    @property
    def packages(self) -> tuple[str, ...]:
        return tuple(each for each in (self.user, self.provider) if each not in ("", "python"))

    @property
    def summary(self) -> str:
        user, change = self.user or "The program", self.change
        if self.fault != "python.api-mismatch":
            return f"The {self.provider} that was imported lacks its own {self.name}"
        if not change:
            other = f"the installed {self.provider or 'version of another package'}"
            return f"{user} uses {self.name}, and does not fit {'this Python' if self.provider == 'python' else other}"
        if self.is_unexpected:
            return f"{user} does not expect {self.name}, which came with {self.provider} {change.added}"
        return f"{user} uses {self.name}, which {change.events}"

    @property
    def values(self) -> Values:
        """For the cures."""
        values = {
            "name": self.name,
            "provider": self.provider,
            "both": [source_of(each) or each for each in self.packages] or "",
        }
        values["both_named"] = listed(self.packages)
        values["known_provider"] = self.provider * is_known_module(self.provider)
        change = self.change
        if self.provider == "python":
            return {**values, "provider": "", "of_python": self.name, **_python_with(change)}
        if self.fault != "python.api-mismatch":
            return {"name": self.name, "damaged": self.provider}
        if not change:
            return values
        if self.is_unexpected:
            return {**values, "older": f"{self.provider}<{change.added}"}
        values.update(self._other_release_of_the_user(change))
        if not change.removed:
            return {**values, "newer": change.requirement, "added": change.added}
        # A name that lies much deeper is most likely another thing.
        is_near = change.home.count(".") <= change.owner.count(".") + 2
        # With no lower bound, the installed release may be from before the history, and pip would keep it.
        older = [change.requirement] if change.added else [change.requirement, "--upgrade"]
        return {**values, "older": older, "home": change.home * is_near}

    def _other_release_of_the_user(self, change: ApiChange) -> dict[str, str]:
        """The releases that do without the name. A log with no frames may mean any package that imported it."""
        uses = [each for each in uses_of(change) if each.user == self.user or not self.failure.frames]
        if len(uses) != 1:
            return {}
        use = uses[0]
        if change.removed:
            return {"importer": use.user, "newer_importer": use.until and f"{use.user}>={use.until}"}
        return {"importer": use.user, "older_importer": use.since and f"{use.user}<{use.since}"}


def _python_with(change: ApiChange | None) -> Values:
    if not change:
        return {}
    return {"best_python": change.added or f"3.{parse_version(change.removed)[1] - 1}"}


def mismatch_in(fatal: Failure) -> Mismatch | None:
    """A library often tries an old name and then a new one, so the chain's last such error counts."""
    return next(filter(None, map(_mismatch, reversed(fatal.chain))), None)


def mismatch_in_line(lines: str) -> Mismatch | None:
    """A library that catches an import's error prints only its message."""
    message = first(lines, r"((?:cannot import name|No module named) .*)")
    return _mismatch(Failure("ImportError", message, 0, message, 0, (), "", None, False)) if message else None


def is_about_a_value(failure: Failure) -> bool:
    return bool(re.match(f"'(?:{_VALUES})' object has no attribute", failure.message))


def _mismatch(failure: Failure) -> Mismatch | None:
    found = next(filter(None, (re.search(each, failure.message) for each in _MISSING_NAME)), None)
    if not found or not failure.kind.endswith(_KINDS) or "is not a package" in failure.message:
        return None
    missing = _Missing(**found.groupdict(""))
    if missing.function.strip("_") == "init":  # Markdown takes the underscores for emphasis.
        missing = missing._replace(function="__init__")
    if re.fullmatch(_VALUES, missing.owner) or (
        found[0] == missing.name and failure.kind != "AttributeError"
    ):
        return None
    installed, caller = distributions_in(failure), caller_of(failure)
    if "import name" in found[0] and not missing.module:  # Before 3.7, Python does not name the module.
        module = first(caller.source or failure.line, r"from ([\w.]+) import")
        missing = missing._replace(module=caller.package if module.startswith(".") else module)
    if missing.module:
        provider = _owner_of_module(missing.module, failure.message, caller)
        change = _change_in_module(missing, provider)
        parent, _, part = missing.module.rpartition(".")
        if not change and parent and "No module" in found[0]:  # A part goes with its parent.
            change = _change_in_module(_Missing(part, parent), provider)
        if "No module" in found[0] and "'" not in found[0] and not (change and change.removed):
            return None  # Python 2 names the whole path, whichever part it missed.
        if change and change.is_lasting and re.search("No module|-packages", failure.message):
            change = None  # Nothing hides it, so the installed release is older than the history.
    else:
        change = _change_of_member(missing, installed, caller)
        provider = change.distribution if change else _owner_in_source(missing, caller)
    if not provider and not _is_between_two(missing, failure, installed, caller):
        return None
    if not provider and missing.function and not failure.frames:  # Then only the argument can tell.
        change = _agreed(
            [each for each in changes_of(missing.name) if each.removed] if len(missing.name) > 6 else []
        )
        provider = change.distribution if change else ""
    user = next((each for each in installed if each != provider), "") if caller.package else ""
    is_internal = "._" in missing.module  # No program would name it.
    is_its_own_word = not (
        user or change or provider == "python" or is_internal or _A_MODELS_CODE in caller.path
    )
    # The history would have a name that some release has.
    is_its_own_word &= "import" not in found[0] or provider in surveyed()
    if "Did you mean" in failure.message and is_its_own_word:
        return None  # It is a typo.
    name = missing.name or missing.needed or missing.function
    # A library that calls a subclass's method passes the arguments of its own release.
    is_its_class = change and (missing.function == "__init__" or change.owner.startswith(f"{missing.owner}."))
    is_callback = missing.function and not is_its_class and installed[:1] == [provider] and caller.package
    is_unexpected = bool(change and change.added and (missing.needed or (is_callback and not change.removed)))
    # A library that reads an attribute is new enough to know it. The object's class is older, or has not set it.
    if change and not change.removed and _is_read_by(provider, missing, caller):
        change, is_unexpected = (None, False) if change.owner == missing.owner else (change, True)
    name = f"{missing.module}.{name}" if "No module" in found[0] else name
    is_importing = caller.package not in ("", *_NAMESPACES) and caller.function in ("<module>", "")
    is_inside = is_importing and missing.module.partition(".")[0] == caller.package
    provider = provider or next(iter(installed[1:]), "") or _owner_of_class(missing.owner)
    return Mismatch(failure, user, provider, name, change, is_unexpected, is_inside)


def _is_read_by(provider: str, missing: _Missing, caller: Frame) -> bool:
    is_an_attribute = missing.owner and not missing.function and f".{missing.name}" in caller.source
    return bool(is_an_attribute and caller.package) and distribution_of_module(caller.package) == provider


def _is_between_two(missing: _Missing, failure: Failure, installed: Sequence[str], caller: Frame) -> bool:
    """Whether a name of an unknown owner was missed in other code than the program's own."""
    if not failure.frames:  # Then these are far more often about a library than about the program itself.
        is_an_argument = missing.function and (missing.owner or missing.name)
        return bool(is_an_argument or "import" in failure.message) and not missing.module
    if f"self.{missing.name}" in caller.source and len(installed) == 1 and "_" not in missing.name:
        return False
    return bool(caller.package and not missing.module and (len(installed) > 1 or not missing.needed))


def _owner_of_class(name: str) -> str:
    owners = {each.distribution for each in changes_of(name)} if len(name) > 11 else set()
    return owners.pop() if len(owners) == 1 else ""


def _change_in_module(missing: _Missing, provider: str) -> ApiChange | None:
    top, dot, rest = missing.module.partition(".")
    module = _ALIASES.get(top, top) + dot + rest
    changes = [each for each in changes_of(missing.name, [provider]) if re.fullmatch(r"[\w.]+", each.owner)]
    # A package's top often takes its names from inside, in a way that its source does not show.
    inside = [each for each in changes if each.owner.startswith(f"{module}.")]
    return next((each for each in changes if each.owner == module), None) or _agreed(inside)


def _change_of_member(missing: _Missing, installed: Sequence[str], caller: Frame) -> ApiChange | None:
    name = missing.name or missing.needed
    changes = [each for each in changes_of(name) if not each.is_lasting] if name else []
    changes.sort(
        key=lambda each: each.distribution not in _BASES[:3]
    )  # Others have classes of the same names.
    if missing.function in ("", "__init__", "__new__"):
        owners = [missing.owner] if missing.owner else re.findall(r"\b([A-Z]\w+)[(.]", caller.source)
        changes = [each for each in changes if re.fullmatch(r"[A-Z]\w*", each.owner)]
    else:
        owners = [".".join(filter(None, [missing.owner, f"{missing.function}()"]))]
        changes = [each for each in changes if f".{each.owner}".endswith(f".{missing.function}()")]
    if missing.needed:
        changes = [each for each in changes if each.added and not each.removed]
    passed = [each for each in changes if each.distribution in installed]
    is_its_own = caller.package and f"self.{name}" in caller.source
    called = missing.owner and _module_in_call(missing.owner, caller)
    if is_known_module(called):
        changes = [each for each in changes if each.distribution == distribution_of_module(called)]
    is_common = len(missing.owner + name) < 16 and caller.path and not called  # As Block.forward is.
    exact = [
        each for each in (*passed, *([] if is_its_own or is_common else changes)) if each.owner in owners
    ]
    if exact:
        return exact[0]
    # The class may be a subclass. Then only a name that no program would think of by itself tells the library.
    longest = max(name, missing.function.strip("_"), key=len)
    if "_" not in longest.strip("_") or len(longest) <= 8:
        return None
    alike = [each for each in changes if len(_words(each.owner) & _words(missing.owner)) > 1]
    inherited = [each for each in changes if each.distribution in _BASES and len(longest) > 13]
    return _agreed(passed or alike or inherited)


def _module_in_call(name: str, caller: Frame) -> str:
    """The first word of a call such as `torch.optim.NAME(`."""
    return first(caller.source, rf"(?<![\w.])([a-z]\w*)(?:\.\w+)*\.{name}\(")


def _words(class_name: str) -> set[str]:
    return set(re.findall(r"[A-Z]+(?![a-z])|[A-Z][a-z]+", class_name))


def _agreed(changes: Sequence[ApiChange]) -> ApiChange | None:
    """The change that most of a name's owners share, if they are all in one distribution."""
    spans = [(each.added, each.removed) for each in changes]
    if len({each.distribution for each in changes}) != 1:
        return None
    return max(changes, key=lambda each: (spans.count((each.added, each.removed)), -len(each.owner)))


def _owner_of_module(module: str, message: str, caller: Frame) -> str:
    """Its distribution. That is empty if the module is the program's own."""
    top = module.partition(".")[0]
    if re.fullmatch(_OF_PYTHON, top):
        return "python"
    if top in _ALIASES:
        return _ALIASES[top]
    place = re.search(r"\((.+\.py)\)", message)
    is_installed = package_at(place[1]) if place else caller.package
    # A plugin and its host, or a project and a checkout that it uses, are released apart too.
    folder = re.sub(r"[^/\\]*$", "", caller.path)
    is_elsewhere = "import name" in message and "partially" not in message and not caller.package
    is_elsewhere &= (
        not place[1].startswith(folder) if place and caller.path else not caller.path or caller.is_in_a_cell
    )
    # Python names a part of a package only if it has found the package.
    if "import name" not in message and "partially" not in message and not is_project_module(top):
        is_a_library = "No module" in message or not caller.path
        is_elsewhere = is_a_library and top not in (*re.split(r"[/\\]", caller.path), *_NAMESPACES)
    return distribution_of_module(module) if is_installed or is_elsewhere or is_known_module(top) else ""


def _owner_in_source(missing: _Missing, caller: Frame) -> str:
    """The distribution that a line such as `onnx.TensorProto.NAME` or `librosa.filters.mel(` takes the name from."""
    if _A_MODELS_CODE in caller.path:
        return "transformers"
    if missing.function:
        called = _module_in_call(missing.function, caller)
        return (
            distribution_of_module(called)
            if called and is_known_module(called) and not missing.needed
            else ""
        )
    module = first(caller.source, rf"\b(?!self\.)([a-z]\w*)\.[A-Z]\w+\.{missing.name}\b")
    start = module.partition("_")[0]  # As in onnx_proto.
    return distribution_of_module(start if start and is_known_module(start) else module)
