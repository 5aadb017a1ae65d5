"""The last step of an image's build, which the image's own Python runs.

With --launcher it only writes the `envdoctor` command, for a virtual environment where pip has installed it.
"""

import compileall
import subprocess
import sys
import venv
from pathlib import Path

HOME = "/opt/envdoctor"
_STOP_SIGNALS = (1, 2, 3, 15)  # SIGHUP, SIGINT, SIGQUIT and SIGTERM.
_BLOCK_SIGNALS = "--block-signal=" + ",".join(map(str, _STOP_SIGNALS))
_LAUNCHER = f"""\
import _signal

_signal.pthread_sigmask(_signal.SIG_BLOCK, {_STOP_SIGNALS})

from envdoctor.__main__ import main

main(blocked={_STOP_SIGNALS})
"""
_LIBRARY_FOLDERS = ("nvidia/*/lib", "tensorrt_libs")


def install_envdoctor(home: Path) -> None:
    venv.create(home, symlinks=True)  # Without pip, for which Debian would need another package.
    site = next(home.glob("lib/python3*/site-packages"))
    pip = [sys.executable, "-m", "pip", "install", "--no-cache-dir", "--no-warn-conflicts"]
    subprocess.run([*pip, "--target", str(site), "-r", str(home / "pip/envdoctor.txt")], check=True)
    (site / "envdoctor.pth").write_text(f"{home / 'src'}\n")
    compileall.compile_dir(home / "src", quiet=1)  # A container may be unable to write bytecode.
    install_launcher(home)


def install_launcher(home: Path) -> None:
    """Writes an `envdoctor` command that can run as pid 1, and puts it on PATH."""
    # -I keeps the application's PYTHONPATH, PYTHONHOME and user site-packages away from envdoctor.
    interpreter = f"{home}/bin/python -I"
    # The kernel drops a signal to pid 1 that is neither handled nor blocked, and Python is slow to start.
    # So `env` blocks the signals first. It can do that from coreutils 8.31 on.
    env = ["/usr/bin/env", _BLOCK_SIGNALS, "true"]
    if Path(env[0]).exists() and subprocess.run(env, stderr=subprocess.DEVNULL).returncode == 0:
        interpreter = f"{env[0]} -S {_BLOCK_SIGNALS} {interpreter}"
    launcher, link = home / "bin/envdoctor", Path("/usr/local/bin/envdoctor")
    launcher.write_text(f"#!{interpreter}\n{_LAUNCHER}")
    launcher.chmod(0o755)
    if link != launcher:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(launcher)


def register_nvidia_wheels() -> None:
    """Adds NVIDIA's wheels to the loader's cache. A job can overwrite LD_LIBRARY_PATH, but not the cache."""
    folders = [
        path for site in sys.path for each in _LIBRARY_FOLDERS for path in sorted(Path(site).glob(each))
    ]
    if folders:
        Path("/etc/ld.so.conf.d/00-envdoctor.conf").write_text("".join(f"{each}\n" for each in folders))
        subprocess.run(["/sbin/ldconfig"], check=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["--launcher"]:
        install_launcher(Path(sys.prefix))
    else:
        install_envdoctor(Path(HOME))
        register_nvidia_wheels()
