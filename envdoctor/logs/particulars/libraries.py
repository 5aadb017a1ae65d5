"""What the name of a library, symbol or symbol version gives away."""

from __future__ import annotations

import re
import shlex

from envdoctor.compat.libraries import cuda_major_of, major_of, wheel_for_library
from envdoctor.compat.symbols import symbol_notes, version_notes
from envdoctor.findings import Fix
from envdoctor.logs.particulars.reading import Particulars, first
from envdoctor.phrases import listed

_LIBRARY = r"\b([\w+-][\w.+-]*\.(?:so(?:\.\d+)*|dll))\b"
_PRODUCTS = {"libcudnn": "cuDNN", "libnvinfer": "TensorRT", "libnvonnxparser": "TensorRT"}


def _missing(lines: str) -> Particulars:
    names = (
        re.findall(_LIBRARY + r"(?:: cannot open| => not found)", lines) or re.findall(_LIBRARY, lines)[:1]
    )
    names = list(dict.fromkeys(names))
    if not names:
        return Particulars()
    cuda = next(filter(None, map(cuda_major_of, names)), None)
    notes = tuple(filter(None, (_origin(name) for name in names)))
    wheels = list(dict.fromkeys(filter(None, (wheel_for_library(name, cuda) for name in names))))
    install = Fix(
        "Install what is missing, and put its lib folders (under site-packages/nvidia) on LD_LIBRARY_PATH.",
        shlex.join(["python", "-m", "pip", "install", *wheels]),
    )
    return Particulars(f"{listed(names)} cannot be found", notes, (install,) if wheels else ())


def _origin(name: str) -> str:
    major = major_of(name)
    product = next((product for prefix, product in _PRODUCTS.items() if name.startswith(prefix)), None)
    if product and major:
        return f"{name} is part of {product} {major}, so the program is a build for {product} {major}."
    cuda = cuda_major_of(name)
    return f"{name} is part of CUDA {cuda}, so the program is a CUDA {cuda} build." if cuda else ""


def _symbol_version(lines: str) -> Particulars:
    needed = first(lines, r"version \W?([A-Za-z][\w.]*\w)")
    if not needed:
        return Particulars()
    user = first(lines, r"required by (?:\S*/)?([^\s/)]+)") or "a binary"
    summary = (
        f"{user} needs {needed}, which the loaded {first(lines, _LIBRARY + ': version') or 'library'} lacks"
    )
    family, _, number = needed.rpartition("_")
    notes = version_notes(needed)
    if not notes:
        return Particulars(summary)
    if family == "GLIBC":
        fix = Fix(f"Run in an image with glibc {number} or later. glibc cannot safely be upgraded by itself.")
    else:
        fix = Fix(
            "In a conda environment, update its libstdc++.", "conda install -c conda-forge libstdcxx-ng"
        )
    return Particulars(summary, tuple(notes), (fix,))


def _undefined_symbol(lines: str) -> Particulars:
    symbol = first(
        lines, r"(?i:undefined symbol|symbol not found):? +([\w$@.]*\w)", r"reference to .([\w:]+)"
    )
    if not symbol:
        return Particulars()
    user = first(lines, _LIBRARY + ": undefined") or "A binary"
    notes = symbol_notes(symbol, user)
    return Particulars(f"{user} needs the symbol {symbol}, which nothing defines", tuple(notes))


def _bad_elf(lines: str) -> Particulars:
    library = first(lines, _LIBRARY + ": (?:invalid|file too|wrong|ELF)")
    return Particulars(library and f"{library} is damaged, or is for another machine")


def _exec_stack(lines: str) -> Particulars:
    library = first(lines, _LIBRARY + ": cannot enable")
    return Particulars(library and f"{library} asks for an executable stack and is refused")


def _static_tls(lines: str) -> Particulars:
    library = first(lines, _LIBRARY + ": cannot allocate")
    return Particulars(library and f"No static thread-local storage is left for {library}")


READERS = {
    "loader.missing-library": _missing,
    "loader.symbol-version": _symbol_version,
    "loader.undefined-symbol": _undefined_symbol,
    "loader.bad-elf": _bad_elf,
    "loader.exec-stack": _exec_stack,
    "loader.static-tls": _static_tls,
}
