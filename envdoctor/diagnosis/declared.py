"""What the installed distributions declare that they require."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Iterable, NamedTuple

from envdoctor.errors import InputError
from envdoctor.probes.records import Survey
from envdoctor.requirement import Requirement, specifier_set
from envdoctor.versions import parse_version

# Distributions whose names differ only in these install the same modules.
_BUILD = re.compile(r"-(gpu|cpu|headless|contrib|nightly|rocm|simd|binary|openvino|cuda\d+x|and-cuda)\b")


class Unmet(NamedTuple):
    user: str
    name: str
    specifier: str
    installed: str | None

    @property
    def requirement(self) -> str:
        return self.name + self.specifier


class Declared:
    def __init__(self, survey: Survey) -> None:
        self._distributions, self._python = survey["distributions"], survey["python"]
        self._builds: dict[str, list[str]] = {}
        for name in self._distributions:
            self._builds.setdefault(_BUILD.sub("", name), []).append(name)

    def title(self, name: str) -> str:
        return f"{name} {self._distributions[name]['version']}" if name in self._distributions else name

    def requires(self, name: str) -> dict[str, list[str]]:
        return (self._distributions[name]["requires"] or {}) if name in self._distributions else {}

    def related(self, name: str) -> list[str]:
        """The distributions whose version it may care about: the GPU stack, and what it requires."""
        installed = self._distributions.items()
        return [
            other
            for other, each in installed
            if other != name and (each["in_stack"] or other in self.requires(name))
        ]

    def with_requirements(self, names: Iterable[str]) -> set[str]:
        """These distributions, and all that they require, at any depth."""
        found, waiting = set(), list(names)
        for name in waiting:
            if name not in found:
                found.add(name)
                waiting += (each for needed in self.requires(name) for each in self._providers(needed))
        return found

    def _providers(self, name: str) -> list[str]:
        return self._builds.get(_BUILD.sub("", name), [])

    def unmet(self, user: str, among: Iterable[str] | None = None) -> list[Unmet]:
        """The unmet requirements of a distribution, or only those on the names in `among`."""
        requires = self.requires(user)
        names = requires if among is None else (name for name in among if name in requires)
        return list(
            filter(None, (self._check(user, name, line) for name in names for line in requires[name]))
        )

    def refusing(self, name: str, version: str) -> list[str]:
        """The distributions that would not accept this version of another."""
        lines = ((user, line) for user in self._distributions for line in self.requires(user).get(name, ()))
        return list(dict.fromkeys(user for user, line in lines if self._check(user, name, line, version)))

    def _check(self, user: str, name: str, line: str, installed: str | None = None) -> Unmet | None:
        installed = installed or (
            self._distributions[name]["version"] if name in self._distributions else None
        )
        if not installed and self._providers(name):
            return None
        if installed and line.partition(";")[0].strip() in ("", f"=={installed}"):
            return None  # These are common, and parsing takes time.
        from packaging.version import Version

        with suppress(InputError, ValueError):  # Old packages have versions and requirements of other forms.
            requirement = Requirement.parse(f"{name} {line}")
            # A nightly or a vendor's build, such as 2.6.0a0, is as good as the release that it leads to.
            versions = (installed, Version(installed).base_version) if installed else ()
            is_met = any(
                specifier_set(requirement.specifier).contains(each, prereleases=True) for each in versions
            )
            if not is_met and requirement.applies(
                parse_version(self._python["version"]), self._python["machine"]
            ):
                return Unmet(user, name, requirement.specifier, installed)
        return None
