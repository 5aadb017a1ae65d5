"""Stand-alone scripts for the rungs that failed, to attach to an upstream report.

A snapshot may be a stranger's, so it only chooses among known rungs. Every byte comes from shipped files.
"""

from __future__ import annotations

import ast
from pathlib import Path

from envdoctor import probes
from envdoctor.collect.snapshot import Snapshot
from envdoctor.probes.smoke.rungs import Attempt, attempt_named
from envdoctor.rules import judge
from envdoctor.rules.case import Case
from envdoctor.rules.triage import REPORT_UPSTREAM

_SHARED_MODULES = ("protocol", "scratch", "machine/cuda", "smoke/rungs")
_SCRIPT = '''"""Reproduces a failure of {attempt.name}.

Run it with the Python that has {package}. It needs only the data folder beside it.
"""

{imports}


{definitions}


if __name__ == "__main__":
    use_only_gpu({gpu})

    import {package}

    take({package}, {attempt!r})
    print("passed")
'''


def repro_files(snapshot: Snapshot) -> dict[str, bytes]:
    """By relative name. A rung that follows from a fault of the environment is nothing to report upstream."""
    case = Case(snapshot, snapshot["question"])
    unexplained = {name for each in judge(case) if REPORT_UPSTREAM in each.fixes for name in each.backends}
    files = {}
    for step in (step for steps in case.steps.values() for step in steps if step["outcome"] != "passed"):
        attempt = attempt_named(step["name"])
        if attempt and unexplained & {attempt.runner, *attempt.backends}:
            rung = attempt.rung
            folder = f"repros/{attempt.name.lower().replace(' ', '-')}"
            files[f"{folder}/repro.py"] = _script(attempt).encode()
            for path in map(Path, (rung.model(), rung.model(rung.precision == "INT8"), rung.reference)):
                files[f"{folder}/data/{path.name}"] = path.read_bytes()
    return files


def _script(attempt: Attempt) -> str:
    """The probe's own `take`, with all that it uses and nothing else."""
    package = attempt.runner.partition("-")[0]
    imports: dict[str, str] = {}
    definitions: dict[str, tuple[ast.stmt, str]] = {}
    for module in (*_SHARED_MODULES, f"smoke/{package}"):
        source = Path(probes.__file__).parent.joinpath(f"{module}.py").read_text(encoding="utf-8")
        lines = source.splitlines()
        for node in ast.parse(source).body:
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                imports.update(_absolute_imports(node))
            else:
                first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
                text = "\n".join(lines[first - 1 : node.end_lineno])
                definitions.update(dict.fromkeys(_defined_by(node), (node, text)))

    used, waiting = {"annotations"}, ["take", "use_only_gpu", "Attempt", "Rung"]
    while waiting:
        name = waiting.pop()
        if name not in used and name in definitions:
            waiting += (each.id for each in ast.walk(definitions[name][0]) if isinstance(each, ast.Name))
        used.add(name)
    kept = dict.fromkeys(text for name, (_, text) in definitions.items() if name in used)
    return _SCRIPT.format(
        attempt=attempt,
        package=package,
        gpu=attempt.gpu or 0,
        imports="\n".join(sorted(line for name, line in imports.items() if name in used)),
        definitions="\n\n\n".join(kept),
    )


def _absolute_imports(node: ast.Import | ast.ImportFrom) -> dict[str, str]:
    if isinstance(node, ast.Import):
        return {each.name: f"import {each.name}" for each in node.names}
    return {each.name: f"from {node.module} import {each.name}" for each in node.names if not node.level}


def _defined_by(node: ast.stmt) -> list[str]:
    if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
        return [node.name]
    targets = node.targets if isinstance(node, ast.Assign) else []
    return [each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)]
