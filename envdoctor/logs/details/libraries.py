"""Reads the details of the loader's messages: libraries, symbols and symbol versions."""

from __future__ import annotations

import re
from functools import partial

from envdoctor.catalog.api_history import change_of_symbol
from envdoctor.catalog.debian import package_of_bare_name, package_of_library
from envdoctor.catalog.libraries import (
    cuda_major_of,
    major_of,
    wheel_folder,
    wheel_for_library,
)
from envdoctor.catalog.symbols import owner_of, readable, symbol_notes, version_notes
from envdoctor.logs.details.reading import USUAL_CUDA, Details, Readers
from envdoctor.phrases import listed
from envdoctor.text import first

_LIBRARY = r"\b([\w+-][\w.+-]*\.(?:so(?:\.\d+)*|dll))\b"
_BARE_NAMES = (
    r"(?i)(?:find|locate|load) (?:the )?lib([\w-]+)",
    r"(?i)\b([\w-]+) (?:shared |dynamic )library\b",
    r"(?i)(?:find|locate) ([\w-]+) library",
    r"""(?i)library \W([\w-]+)\W not found""",
)
_PRODUCTS = {"libcudnn": "cuDNN", "libnvinfer": "TensorRT", "libnvonnxparser": "TensorRT"}


def _missing(lines: str, log: str) -> Details:
    missing = re.findall(
        _LIBRARY + r"(?:: cannot open| => not found|, needed by|\W* which is missing)", lines
    )
    names = list(dict.fromkeys(missing or re.findall(_LIBRARY, lines)[:1]))
    if not names:
        bare = first(lines, *_BARE_NAMES)
        package = bare and package_of_bare_name(bare)
        return Details(package and f"The library {bare} cannot be found", values={"debian": package})
    # NVIDIA's wheels for Windows have cublas64_12.dll where those for Linux have libcublas.so.12.
    sonames = [re.sub(r"^(\w+?)64_(\d\d?)\w*\.dll$", r"lib\1.so.\2", name) for name in names]
    cuda = next(filter(None, map(cuda_major_of, sonames)), None)
    notes = tuple(filter(None, (_origin(name) for name in names)))
    wheels = list(
        dict.fromkeys(filter(None, (wheel_for_library(name, cuda or USUAL_CUDA) for name in sonames)))
    )
    if wheels and not cuda:
        notes += (f"The log does not say which CUDA it is for. The command is for CUDA {USUAL_CUDA}.",)
    values = {
        "library": names[0],
        "wheels": wheels or "",
        "folders": listed(f"site-packages/{wheel_folder(each)}" for each in wheels),
        "debian": (not wheels and list(filter(None, map(package_of_library, names)))) or "",
    }
    return Details(f"{listed(names)} cannot be found", notes, values, tuple(names))


def _origin(name: str) -> str:
    major = major_of(name)
    product = next((product for prefix, product in _PRODUCTS.items() if name.startswith(prefix)), None)
    if product and major:
        return f"{name} is part of {product} {major}, so the program is a build for {product} {major}."
    cuda = cuda_major_of(name)
    return f"{name} is part of CUDA {cuda}, so the program is a CUDA {cuda} build." if cuda else ""


def _symbol_version(lines: str, log: str) -> Details:
    needed = first(lines, r"version \W?([A-Za-z][\w.]*\w)")
    if not needed:
        return Details()
    user = first(lines, r"required by (?:\S*/)?([^\s/)]+)") or "a binary"
    library = first(lines, _LIBRARY + ": version")
    summary = f"{user} needs {needed}, which the loaded {library or 'library'} lacks"
    return Details(summary, tuple(version_notes(needed)), files=(library,) if library else ())


def _undefined_symbol(lines: str, log: str) -> Details:
    symbol = first(
        lines, r"(?i:undefined symbol|symbol not found):? +([\w$@.]*\w)", r"reference to .([\w:]+)"
    )
    if not symbol:
        return Details()
    library = first(lines, _LIBRARY + ": undefined")
    user = library or "A binary"
    summary = f"{user} needs the symbol {readable(symbol)}, which nothing defines"
    change = change_of_symbol(symbol) if owner_of(symbol) == "torch" else None
    values = {"torch_with_symbol": change.requirement if change else ""}
    return Details(summary, tuple(symbol_notes(symbol, user)), values, (library,) if library else ())


def _refused(complaint: str, summary: str, lines: str, log: str) -> Details:
    library = first(lines, f"{_LIBRARY}: {complaint}")
    return Details(summary.format(library), files=(library,)) if library else Details()


READERS: Readers = {
    "loader.missing-library": _missing,
    "loader.symbol-version": _symbol_version,
    "loader.undefined-symbol": _undefined_symbol,
    "loader.bad-elf": partial(
        _refused, "(?:invalid|file too|wrong|ELF)", "{} is damaged, or is for another machine"
    ),
    "loader.exec-stack": partial(_refused, "cannot enable", "{} asks for an executable stack and is refused"),
    "loader.static-tls": partial(
        _refused, "cannot allocate", "No static thread-local storage is left for {}"
    ),
}
