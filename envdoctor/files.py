"""Writes a file whole or not at all."""

from __future__ import annotations

import os
import tempfile
from contextlib import contextmanager, suppress
from typing import IO, Iterator

from envdoctor.errors import EnvdoctorError, InputError

_BAD_PLACE = (FileExistsError, FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError)


@contextmanager
def atomic_file(path: str | os.PathLike[str], replace: bool = True) -> Iterator[IO[bytes]]:
    """A file that takes its place when the block ends well, readable by its owner alone."""
    try:
        if replace and os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as stream:  # Such as /dev/stdout, which must stay what it is.
                yield stream
            return
        target = os.path.realpath(path)
        descriptor, draft = tempfile.mkstemp(dir=os.path.dirname(target), prefix=".envdoctor-")
        try:
            with open(descriptor, "wb") as file:
                yield file
            if not replace:  # Claims the name. A hard link would too, but not on every file system.
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
            os.replace(draft, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)
    except OSError as error:
        kind = InputError if isinstance(error, _BAD_PLACE) else EnvdoctorError
        raise kind(f"can't write {path}: {error.strerror}") from None
