"""The packages that the resolver knows, under the many names that they are published by."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple, Sequence

from envdoctor.catalog.packages import BY_DISTRIBUTION
from envdoctor.errors import unknown_name
from envdoctor.probes.inventory.names import normalized
from envdoctor.requirement import Requirement, specifier_set
from envdoctor.resolver.builds import Build
from envdoctor.resolver.spans import Span, between, common, parse_span
from envdoctor.versions import Version, dotted, parse_version

PACKAGES = tuple(name for name, package in BY_DISTRIBUTION.items() if package.has_tables)
# The releases of NumPy that have wheels for each Python.
_NUMPY_WHEELS: dict[Version, str] = {
    (3, 8): "1.17.3-1.24",
    (3, 9): "1.19.3-2.0",
    (3, 10): "1.21.2-2.2",
    (3, 11): "1.23.2-2.4",
    (3, 12): "1.26-",
    (3, 13): "2.1-",
    (3, 14): "2.3.2-",
}

_WITH_PARTS = "|".join(name for name, package in BY_DISTRIBUTION.items() if package.parts)
_FAMILIES = re.compile(rf"({_WITH_PARTS})(?:lib|-cu(?:da)?[0-9]+x?)?(?:-(?:libs|bindings|plugin|pjrt))?")
_CUDA_MAJOR = re.compile(r"[-\[,]cu(?:da)?(1[0-9])")
_CUDA_TAG = re.compile(r"\+cu(1[0-9])([0-9])")


class Need(NamedTuple):
    package: str  # One of PACKAGES, or numpy. A need for numpy only limits the choice of the others.
    specifier: str = ""
    cuda: Version = ()  # Set when the name asks for one, as tensorrt-cu12 does.

    @classmethod
    def parse(cls, text: str) -> Need:
        requirement = Requirement.parse(text)
        package = package_of(requirement.name)
        if package is None:
            raise unknown_name("GPU package", requirement.name, PACKAGES)
        # A +cpu tag would rule out every GPU build.
        specifier = requirement.specifier.replace("+cpu", "")
        return cls(package, _CUDA_TAG.sub("", specifier), cuda_named_by(text))

    def allows(self, build: Build) -> bool:
        if self.package == "numpy" and "numpy" in build.spans:
            return build.spans["numpy"].meets(_span(self.specifier))
        if self.package != build.package:
            return True
        if self.specifier and not (build.version and _accepts(self.specifier, build.version)):
            return False
        return not self.cuda or build.cuda[: len(self.cuda)] == self.cuda[: len(build.cuda)]

    def __str__(self) -> str:
        return self.package + self.specifier + (f" for CUDA {dotted(self.cuda)}" if self.cuda else "")


def numpy_mismatch(needs: Sequence[Need], python: Version) -> str | None:
    """Why the NumPy that is asked for rules this Python out."""
    specifier = ",".join(need.specifier for need in needs if need.package == "numpy")
    if not specifier or python[:2] not in _NUMPY_WHEELS:
        return None
    has_wheel = parse_span(_NUMPY_WHEELS[python[:2]]).meets(_span(specifier))
    return None if has_wheel else f"numpy{specifier} has no wheel for Python {dotted(python[:2])}"


@lru_cache(maxsize=1024)
def package_of(distribution: str) -> str | None:
    """The package that a distribution is a part or a build of: "tensorrt" for tensorrt_cu12_libs."""
    name = normalized(distribution)
    family = _FAMILIES.fullmatch(name)
    return family[1] if family else name if name in PACKAGES else None


def cuda_named_by(text: str) -> Version:
    """(12, 6) for "2.8.0+cu126", and (12,) for "tensorrt-cu12" or "jax[cuda12]"."""
    match = _CUDA_TAG.search(text) or _CUDA_MAJOR.search(normalized(text))
    return tuple(map(int, match.groups())) if match else ()


@lru_cache(maxsize=None)
def _accepts(specifier: str, version: str) -> bool:
    return specifier_set(specifier).contains(version, prereleases=True)


@lru_cache(maxsize=None)
def _span(specifier: str) -> Span:
    spans = []
    for each in specifier_set(specifier):
        version = parse_version(each.version)
        if each.operator == "<":
            spans.append(Span(stop=parse_version(re.sub(r"(\.0)+$", "", each.version))))
        elif each.operator != "!=":
            first = () if each.operator == "<=" else version
            spans.append(between(first, {">": (), ">=": (), "~=": version[:-1]}.get(each.operator, version)))
    return common(spans)
