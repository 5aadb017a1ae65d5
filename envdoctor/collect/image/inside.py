"""Collects a snapshot inside a container: python -I -S -c THIS_FILE REQUEST SOURCE...

Its types are in comments so that Python 2 can run it, and report that it is too old.
"""

import binascii
import json
import os
import sys
import zlib

HOME = "/.envdoctor"  # A tmpfs, which any user may write.
MARK = "\0envdoctor:"  # It starts each of our lines, because a preloaded library may print too.


def say(kind, value):  # type: (str, object) -> None
    sys.stdout.write("\n" + MARK + kind + " " + json.dumps(value) + "\n")
    sys.stdout.flush()


def unpack(source):  # type: (str) -> None
    for name, content in json.loads(zlib.decompress(binascii.a2b_base64(source))).items():
        path = os.path.join(HOME, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(content.encode("latin-1"))
    sys.path.append(HOME)


def set_up_driver(script):  # type: (str) -> None
    """Runs NVIDIA's entrypoint script, and takes over the variables that it would give to the job."""
    import subprocess

    show = "import json, os; print(); print(json.dumps(dict(os.environ)))"
    command = [script, sys.executable, "-I", "-S", "-c", show]
    try:
        # The script may run envdoctor's hook, which must not stop it.
        output = subprocess.check_output(command, env=dict(os.environ, ENVDOCTOR_SKIP="1"))
        os.environ.update(json.loads(output.rstrip().rpartition(b"\n")[2]))
    except (OSError, ValueError, subprocess.CalledProcessError):
        pass  # The script may need a network or a volume. The rules then see the driver as it is.


def examine(request):  # type: (str) -> None
    from envdoctor.collect.collector import collect
    from envdoctor.collect.options import Options
    from envdoctor.errors import EnvdoctorError, InputError

    fields, nvidia_script = json.loads(request)
    if nvidia_script:
        set_up_driver(nvidia_script)
    try:
        say("snapshot", collect(Options(*fields), lambda activities: say("progress", activities)))
    except EnvdoctorError as error:
        say("bad-input" if isinstance(error, InputError) else "error", str(error))


if __name__ == "__main__":
    if tuple(sys.version_info) < (3, 8):
        say("too-old", sys.version.split()[0])
    else:
        unpack("".join(sys.argv[2:]))
        examine(sys.argv[1])
