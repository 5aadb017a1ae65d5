"""Stand-alone scripts for the smoke tests that failed, to attach to an upstream report.

A snapshot is untrusted, so it only selects among known smoke tests. All content comes from envdoctor's files.
"""

from __future__ import annotations

import re
from pathlib import Path

from envdoctor import probes
from envdoctor.catalog.faults import FAULTS, Trait
from envdoctor.catalog.packages import BACKENDS
from envdoctor.diagnosis.report import Report
from envdoctor.probes.actions import Action
from envdoctor.probes.smoke.models import ALL_MODELS, SmokeModel
from envdoctor.snapshot.steps import describe

# Each of these modules imports only the standard library and those before it, so they can be joined whole.
_MODULES = ("results", "scratch", "machine/driver_api", "smoke/models", "smoke/{package}")
_NOT_NEEDED = re.compile(r"^from (?:\.|__future__).*\n", re.MULTILINE)
_SCRIPT = '''"""Reproduces a failure of {name}.

Run it with the Python that has {package}. It needs only the data folder beside it.
"""

from __future__ import annotations

{modules}

if __name__ == "__main__":
    use_only_gpu({gpu})

    import {package}

    run_model({package}, {model!r}, {runtime!r})
    print("passed")
'''


def repro_files(report: Report) -> dict[str, bytes]:
    """The files, by relative path. Failures with a known cause in the environment get no script."""
    files = {}
    for finding in report.findings:
        test = finding.failed_step
        if not test or test.runtime not in BACKENDS or not BACKENDS[test.runtime].runs_models:
            continue
        model = SmokeModel(test.target, test.precision)
        if model in ALL_MODELS and Trait.VAGUE in FAULTS[finding.id].traits:
            folder = f"repros/{describe(test).lower().replace(' ', '-')}"
            files[f"{folder}/repro.py"] = _script(test, model).encode()
            for path in map(Path, (model.path(), model.path(model.precision == "INT8"), model.reference)):
                files[f"{folder}/data/{path.name}"] = path.read_bytes()
    return files


def _script(test: Action, model: SmokeModel) -> str:
    package = BACKENDS[test.runtime].package
    paths = (Path(probes.__file__).parent / f"{module.format(package=package)}.py" for module in _MODULES)
    modules = "\n\n".join(_NOT_NEEDED.sub("", path.read_text("utf-8")) for path in paths)
    return _SCRIPT.format(
        name=describe(test),
        package=package,
        modules=modules,
        model=model,
        runtime=test.runtime,
        gpu=test.gpu or 0,
    )
