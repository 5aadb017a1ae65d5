"""Names the distributions that a logged fault is between."""

from __future__ import annotations

import re

from envdoctor.catalog.libraries import cuda_major_of, wheel_for_library
from envdoctor.catalog.modules import distribution_of_module, extension_among, is_known_module
from envdoctor.catalog.symbols import owner_of
from envdoctor.findings import Finding
from envdoctor.logs.details.reading import USUAL_CUDA
from envdoctor.logs.details.values import PIN_TORCH
from envdoctor.logs.frames import caller_of, distributions_in
from envdoctor.logs.tracebacks import Failure, package_at
from envdoctor.requirement import name_in
from envdoctor.text import first

_OF_PACKAGES = ("python.", "loader.", "arch.no-kernel", "cudnn.version", "tensorrt.api")
_AT_FAULT = {
    "python.numpy-abi": "numpy",
    "python.protobuf-mismatch": "protobuf",
    "tensorrt.api-removed": "tensorrt",
}
_IN_A_MESSAGE = (
    r"(?i)\b(xformers|torchvision|torchaudio|bitsandbytes|jaxlib|jax|keras|transformers|numba|(?:py)?torch)"
    r"\b(?![./])"
)
# It opens libraries by name, so no frame of its own shows. The second message is from cuDNN 9.1's front library,
# which its wheels bundle without the parts.
_OF_CTRANSLATE2 = r"Library \S+ is not found or cannot be loaded|load any of \{libcudnn_\w+\.so\.9\.1\.0,"


def packages_involved(found: Finding, lines: str, fatal: Failure | None) -> tuple[str, tuple[str, ...]]:
    """The package that failed, if it is not at fault itself, and all that are involved, with that one first."""
    if not found.id.startswith(_OF_PACKAGES):
        return "", ()
    at_fault = _at_fault(found, lines)
    binary = package_at(
        first(
            lines,
            r"(\S+\.(?:so|pyd)[.\d]*): (?:undefined|cannot enable)",
            r"required by (\S+)",
            r"(\S+-packages/\S+\.so): cannot open",
            r"""(?:dlopen\(|loading "|find module '|: )(\S+-packages\S+\.(?:so|pyd|dll))""",
        )
    )
    binary = binary or "ctranslate2" * bool(re.search(_OF_CTRANSLATE2, lines))
    passed = [each for failure in (fatal.chain if fatal else []) for each in distributions_in(failure)]
    # A module that lies alone in site-packages is usually not named for its distribution.
    is_loose = re.search(rf"-packages[/\\]+{binary}\.", lines) and not is_known_module(binary)
    passed.insert(len(passed) if is_loose else 0, distribution_of_module(binary))
    passed.insert(0, _extension_that_failed(lines, fatal))
    failing = next((each for each in passed if each and each not in at_fault), "")
    return failing, tuple(filter(None, dict.fromkeys([failing, *at_fault])))


def _extension_that_failed(lines: str, fatal: Failure | None) -> str:
    """One that the message names, or in whose folder the traceback ends. It often runs from its checkout."""
    path = caller_of(fatal).path if fatal else ""
    folders = re.split(r"[/\\]", path)[-4:-1] if not package_at(path) else []
    named = re.findall(r"(?:importing|name|named) '?(\w+)|(\w+)(?:\.[\w-]+)?\.(?:so|pyd)\b", lines)
    return extension_among([*map("".join, named), *reversed(folders)])


def _at_fault(found: Finding, lines: str) -> list[str]:
    if found.id == "loader.undefined-symbol":
        owner = owner_of(first(lines, r"(?i)symbol(?: not found)?: (?:_(?=_Z))?(\w+)")) or ""
        return [owner.lower()] if owner in ("torch", "TensorFlow", "TensorRT", "protobuf") else []
    if found.id == "loader.missing-library":
        wheels = (wheel_for_library(name, cuda_major_of(name) or USUAL_CUDA) for name in found.files)
        of_torch = ("torch" for name in found.files if name.startswith(("libtorch", "libc10")))
        return [*of_torch, *(name_in(each) for each in wheels if each)]
    if found.id == "python.missing-package":
        return [distribution_of_module(first(lines, r"No module named '?([\w.]+)"))]
    if found.id == "python.package-conflict":
        named = [each.lower().replace("pytorch", "torch") for each in re.findall(_IN_A_MESSAGE, lines)]
        return [*named, "torch"] if set(PIN_TORCH).intersection(named) else named
    return [_AT_FAULT.get(found.id, "")]
