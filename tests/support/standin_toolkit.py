"""A stand-in for NVIDIA's container toolkit: the hook behind --gpus, and the runtime `nvidia`.

    standin_toolkit.py hook|runtime FOLDER ARGUMENT...

FOLDER holds the driver's libraries, and a file `mode` that says legacy, cdi or csv. The driver supports CUDA 12.2.
"""

import json
import os
import shutil
import sys
from pathlib import Path


def attach_gpus(bundle, folder, enforces):
    config = json.loads(Path(bundle, "config.json").read_text())
    variables = dict(each.partition("=")[::2] for each in config["process"]["env"])
    if variables.get("NVIDIA_VISIBLE_DEVICES") != "all":
        return
    is_unmet = variables.get("NVIDIA_REQUIRE_CUDA") == "cuda>=12.4"
    if enforces and is_unmet and variables.get("NVIDIA_DISABLE_REQUIRE") != "true":
        message = "requirement error: unsatisfied condition: cuda>=12.4"
        # The engine reads a runtime's error from this file, and a hook's from standard error.
        Path(bundle, "log.json").write_text(json.dumps({"level": "error", "msg": message}) + "\n")
        sys.exit(message)
    for library in folder.glob("*.so.1"):
        shutil.copy(library, Path(bundle, config["root"]["path"], "usr/lib"))


def main(role, folder, *arguments):
    folder = Path(folder)
    mode = (folder / "mode").read_text()
    if role == "runtime":
        if "create" in arguments:
            attach_gpus(arguments[arguments.index("--bundle") + 1], folder, enforces=mode != "cdi")
        os.execvp("runc", ["runc", *arguments])
    if mode != "legacy":
        sys.exit("invoking the NVIDIA Container Runtime Hook directly is not supported")
    attach_gpus(json.load(sys.stdin)["bundle"], folder, enforces=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
