"""Keeps imported code off the network and out of the user's home. It guards against accidents, not attacks."""

from __future__ import annotations

import errno
import os
import re
import struct
import sys
from contextlib import suppress
from importlib.util import find_spec

# Without these, a library puts its files under HOME.
_CHOOSES_A_FOLDER = re.compile(r"XDG_\w+_HOME|(HF|TORCH|KERAS)_HOME|MPLCONFIGDIR|\w+_CACHE(_DIR|_ROOT)?")
_SYSTEM_CALLS = {"x86_64": (42, 44), "aarch64": (203, 206)}  # connect and sendto
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _FILTER = 22, 38, 2
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _FAIL = 0x7FFF0000, 0x50000 | errno.ENETUNREACH
_NUMBER, _SIXTH_ARGUMENT = 0, 56  # Offsets in the kernel's record of a call.


def confine(home: str) -> None:
    os.environ.setdefault("PYTHONUSERBASE", os.path.expanduser("~/.local"))  # For a Python that it starts.
    for name in list(filter(_CHOOSES_A_FOLDER.fullmatch, os.environ)):
        del os.environ[name]
    os.environ.update(HOME=home, NUMBA_CACHE_DIR=home, HF_HUB_OFFLINE="1", PYTHONDONTWRITEBYTECODE="1")
    # Keras would read this choice from the real home.
    for backend in filter(find_spec, ("tensorflow", "jax", "torch")):
        os.environ.setdefault("KERAS_BACKEND", backend)
    sys.addaudithook(_refuse_python_sockets)
    with suppress(ImportError, KeyError):
        _refuse_all_sockets(*_SYSTEM_CALLS[os.uname().machine])


def _refuse_python_sockets(event: str, _: object) -> None:
    """This is all that is left where the kernel takes no filter, as under an emulator."""
    if event in ("socket.connect", "socket.sendto"):
        raise OSError(errno.ENETUNREACH, os.strerror(errno.ENETUNREACH))


def _refuse_all_sockets(connect: int, sendto: int) -> None:
    """Installs a seccomp filter, which also binds compiled code and child processes, and needs no privilege."""
    import ctypes

    program = [
        (_LOAD, 0, 0, _NUMBER),
        (_JUMP_IF_EQUAL, 3, 0, connect),
        (_JUMP_IF_EQUAL, 0, 3, sendto),
        (_LOAD, 0, 0, _SIXTH_ARGUMENT),  # The address's length. It is 0 within a pair of sockets.
        (_JUMP_IF_EQUAL, 1, 0, 0),
        (_RETURN, 0, 0, _FAIL),
        (_RETURN, 0, 0, _ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
    prctl(_PR_SET_NO_NEW_PRIVS, word(1), word(0), word(0), word(0))
    prctl(_PR_SET_SECCOMP, word(_FILTER), struct.pack("HP", len(program), ctypes.addressof(code)))
