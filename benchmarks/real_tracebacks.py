"""Installs each broken environment of a set, makes it fail, and shows which packages `explain` names for its output.

python benchmarks/real_tracebacks.py benchmarks/environments/known.jsonl [NAME]...

vLLM links the driver, so LIBCUDA must name a libcuda.so.1. The toolkit's stub will do.
CTranslate2 opens its libraries only on a GPU, so its jobs call the functions that open them.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from whole_environments import install

import envdoctor

for case in map(json.loads, Path(sys.argv[1]).read_text().splitlines()):
    if case["packages"] and case["name"] in (sys.argv[2:] or [case["name"]]):
        with tempfile.TemporaryDirectory() as scratch:
            install(case, Path(scratch, "env"))
            Path(scratch, "job.py").write_text(case.get("job", case["statement"]))
            command = ["unshare", "--net", "env/bin/python", "job.py"]
            log = subprocess.run(
                command, cwd=scratch, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
            ).stdout
        cause = envdoctor.explain(log).cause
        print(f"{case['name']}: {case['packages']}\n    {cause and (cause.id, cause.packages)}", flush=True)
        print(f"    {cause.fixes[0].command if cause else log[-600:]}")
