"""Faults that only TVM has, and the compilation target for each GPU."""

from __future__ import annotations

import json
import shlex
from typing import Iterator

from envdoctor.diagnosis.context import Component, Context
from envdoctor.findings import Affected, Finding, Fix, error, note, warning
from envdoctor.phrases import file_name, last_lines
from envdoctor.versions import parse_version

_FIRST_WITHOUT_TARGET_STRINGS = (0, 24)
_AVOID_CRASH = Fix("Use the order that works, or build TVM with HIDE_PRIVATE_SYMBOLS=ON and a static LLVM.")


def judge(context: Context) -> Iterator[Finding]:
    tvm = context.packages.get("tvm")
    if tvm is None:
        return
    for step in context.steps.get("tvm", ()):
        if step["kind"] == "import-together" and step["outcome"] != "passed":
            summary = "TVM and torch crash in one process"
            evidence = (step["error"], *last_lines(step["output"], 3))
            yield warning("loader.duplicate-runtime", summary, Affected(("tvm",)), *evidence, _AVOID_CRASH)
    yield from _one_build(context, tvm)
    if not tvm.record["gpu_backends"]:
        return
    as_json = tvm.version >= _FIRST_WITHOUT_TARGET_STRINGS
    for gpu in context.hardware.kinds:
        arch = f"sm_{gpu.sm}"
        target = json.dumps({"kind": "cuda", "arch": arch}) if as_json else f"cuda -arch={arch}"
        yield note("tvm.target", f"For {gpu.label}, give TVM --target {shlex.quote(target)}")


def _one_build(context: Context, tvm: Component) -> Iterator[Finding]:
    package = tvm.record["version"]
    for path, library, _ in context.libraries(tvm.loads, "libtvm"):
        version = library["version"] if file_name(path) in ("libtvm.so", "libtvm_compiler.so") else None
        # Builds from source spell one release as 0.15.dev0 and 0.15.dev123+gabc.
        if package and version and parse_version(package)[:2] != parse_version(version)[:2]:
            evidence = (f"The package is {tvm.record['path']}.", f"The library is {path}.")
            command = "unset TVM_LIBRARY_PATH" if "TVM_LIBRARY_PATH" in context.variables else None
            fix = Fix("Take both from one build: see PYTHONPATH and TVM_LIBRARY_PATH.", command)
            summary = f"TVM's Python package is {package}, and its library {version}"
            yield error("tvm.build-mismatch", summary, tvm.everything, *evidence, fix)
