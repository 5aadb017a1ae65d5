"""Reasons from an exception's frames: which packages it passed through, and what they were doing."""

from __future__ import annotations

import re

from envdoctor.catalog.modules import (
    distribution_of_module,
    extension_among,
    is_known_module,
    module_that_defines,
)
from envdoctor.catalog.signatures import Role
from envdoctor.logs.hits import Hit
from envdoctor.logs.tracebacks import Failure, Frame
from envdoctor.text import first

# These only load or call other packages' code.
_GO_BETWEENS = re.compile(
    r"torch[/\\]+(?:_ops|_library|library|nn[/\\]+modules[/\\]+module|utils[/\\]+_context)|pkg_resources|import_utils|typing_ext"
)
_READS_CHECKPOINTS = r"torch[/\\]+serialization|keras\b.*(?:saving|layer_utils|serialization)|numpy_pickle"
# An exception's kind, a pattern for its last two frames, and the fault. A frame is a line: path, function and source.
_PLACES = (
    ("AssertionError", r"__version__.*$", "python.package-conflict", Role.SYMPTOM),
    (
        "AssertionError",
        r"assert .*(?:is_fa_version|is_bf16|is_sm\d|capability).*$",
        "gpu.missing-feature",
        Role.SYMPTOM,
    ),
    ("AttributeError", r"torch\.version\.cuda\b.*$", "python.cpu-only-build", Role.CAUSE),
    ("TypeError", r"(?:/bin/nvcc|\bCUDA_HOME|\bCUDA_PATH)\b.*$", "toolkit.not-found", Role.CAUSE),
    ("TypeError", r"ALL_PARALLEL_STYLES.*$", "python.package-conflict", Role.CAUSE),
    ("KeyError", r"rope_scaling\[.*$", "model.checkpoint-format", Role.CAUSE),
    ("AttributeError", r"mmcv[/\\]+parallel.*\n.* _get_stream ", "python.api-mismatch", Role.CAUSE),
    ("AttributeError", r"\.__(?:config|fields)__.*\n.*pydantic", "python.api-mismatch", Role.CAUSE),
    ("ValueError", r"=.*\benvs?\.(?:step|reset)\(.*$", "python.api-mismatch", Role.CAUSE),
    ("AttributeError", r"threadpoolctl\.py get_version ", "python.package-conflict", Role.CAUSE),
    ("MemoryError", "", "host.out-of-memory", Role.CAUSE),
    ("IndexError", r" make_llir ", "gpu.missing-feature", Role.CAUSE),
    ("IndexError", r" _get_cuda_arch_flags ", "driver.no-device", Role.CAUSE),
    ("TypeError", r"gradio_client[/\\]+utils\.py get_type ", "python.package-conflict", Role.CAUSE),
    ("SyntaxError", r"-packages[/\\].*$", "python.import-failed", Role.SYMPTOM),
    ("KeyError", r"(?: load_weights |configuration_auto).*$", "model.checkpoint-format", Role.CAUSE),
    (
        "(?:ModuleNotFound|Import|Attribute|Key|UnicodeDecode)Error",
        _READS_CHECKPOINTS,
        "model.checkpoint-format",
        Role.CAUSE,
    ),
)
_LOADS_A_LIBRARY = r"(?i)_?load_?(?:dll_)?lib(?:rar(?:y|ies))?\b|CDLL\(|find_lib_path"


def distributions_in(failure: Failure) -> list[str]:
    """Those that its frames pass through, innermost first."""
    frames = (
        each for each in reversed(failure.frames) if each.package and not _GO_BETWEENS.search(each.path)
    )
    return list(dict.fromkeys(distribution_of_module(each.package) for each in frames))


def shown_by_place(fatal: Failure) -> Hit | None:
    """A fault that shows in where an exception was raised, whatever its words."""
    for failure in fatal.chain:
        if _is_hidden_by_own_file(failure) or _is_an_unbuilt_checkout(failure):
            return Hit("python.shadowed-package", Role.CAUSE, failure.line_number, failure.line)
        place = "\n".join(map(" ".join, failure.frames[-2:]))
        for kind, pattern, fault, role in _PLACES:
            if re.fullmatch(kind, failure.kind) and re.search(pattern, place):
                return Hit(fault, role, failure.line_number, failure.line)
    return None


def _is_hidden_by_own_file(failure: Failure) -> bool:
    """Whether a name is missed in a module that has the name of one of the program's files."""
    if not failure.frames or not re.search("has no attribute|cannot import name", failure.message):
        return False
    last = failure.frames[-1]
    own = {re.split(r"[/\\]", each.path)[-1][: -len(".py")] for each in failure.frames if not each.package}
    named = {
        *re.findall(r"(?:module|from) '(\w+)[.']", failure.message),
        *re.findall(r"from (\w+) import", last.source),
    }
    imports_itself = last.path.endswith(tuple(f"{each}.py" for each in named))
    return any(is_known_module(each) or "has no" in failure.message or imports_itself for each in own & named)


def _is_an_unbuilt_checkout(failure: Failure) -> bool:
    """Whether an extension that runs from its source folder misses a part of itself."""
    top, caller = first(failure.message, r"No module named '(\w+)\."), caller_of(failure)
    return not caller.package and top in re.split(r"[/\\]", caller.path) and bool(extension_among([top]))


def last_resort(fatal: Failure) -> Hit | None:
    """The likeliest fault of an exception that nothing else explains."""
    # A worker with a bug would have said so.
    if re.match(r"DataLoader worker .* exited unexpectedly", fatal.message):
        return Hit("host.out-of-memory", Role.SYMPTOM, fatal.line_number, fatal.line, ambiguous=True)
    fault = _likeliest_fault(fatal)
    return Hit(fault, Role.SYMPTOM, fatal.line_number, fatal.line) if fault else None


def _likeliest_fault(fatal: Failure) -> str:
    place = " ".join(fatal.frames[-1][1:]) if fatal.frames else ""
    if fatal.kind not in ("", "TypeError") and re.search(_LOADS_A_LIBRARY, place):
        return "loader.missing-library"
    if fatal.kind and _fails_to_import(fatal):
        return "python.import-failed"
    # An extension that did not load is often set to None.
    uses_an_extension = re.search(r"(?:\b_C|_cuda|_ext)[.,]", caller_of(fatal).source)
    if uses_an_extension and "'NoneType' object has no" in fatal.message:
        return "python.import-failed"
    if _lacks_a_program(fatal):
        is_a_build = any(re.search("build_ext|cpp_extension", each.path) for each in fatal.frames)
        return "toolkit.not-found" if is_a_build else "python.missing-package"
    return _behind_an_undefined_name(fatal) if fatal.kind == "NameError" else ""


def _lacks_a_program(fatal: Failure) -> bool:
    """Whether it could not start one. Windows does not say which."""
    source = fatal.frames[-1].source if fatal.frames else ""
    starts_one = re.search(r"\b(?:subprocess\.|Popen\(|check_(?:call|output)\(|run\(cmd)", source)
    is_unfound = re.search(r"WinError 2\]|directory: '[\w+-]+'", fatal.message)
    return bool(fatal.kind == "FileNotFoundError" and starts_one and is_unfound)


def _behind_an_undefined_name(fatal: Failure) -> str:
    """A released package defines its names, unless it has imported one from another package in a try block."""
    name = first(fatal.message, r"name '(\w+)' is")
    package = fatal.frames[-1].package if fatal.frames else ""
    if re.search(r"_(?:cuda|ext|kernels?)(?:_\d+)?$", name):
        return "python.missing-package"
    if not package:
        return ""
    return "python.api-mismatch" if module_that_defines(name) in ("", package) else "python.missing-package"


def _fails_to_import(failure: Failure) -> bool:
    """Whether an installed package raised it by itself, while it was being imported."""
    start = next(
        (at for at, each in enumerate(failure.frames) if each.package and each.function == "<module>"), None
    )
    after = failure.frames[start:]
    return (
        start is not None
        and all(each.package and "__main__" not in each.path for each in after)
        and re.search(r"__init__|-packages[/\\]+\w+\.py", after[0].path) is not None
    )


def caller_of(failure: Failure) -> Frame:
    """The frame that used a name."""
    frames = (each for each in reversed(failure.frames) if not _GO_BETWEENS.search(each.path))
    return next((each for each in frames if each.function != "__getattr__"), Frame("", ""))
