"""Bounded reads from a file that may be damaged, or gigabytes long."""

from __future__ import annotations

import os
import stat
from contextlib import contextmanager
from typing import Callable, Iterator

LARGEST_READ = 256 << 20  # TensorFlow's table of symbol names, the largest known, is under 100 MB.

Read = Callable[[int, int], bytes]


class BinaryError(Exception):
    """The file is damaged or of the wrong kind. The message says how."""


@contextmanager
def reading(path: str) -> Iterator[Read]:
    """Gives `read(offset, size)`, which returns exactly that range or raises BinaryError."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # A named pipe must not block.
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise BinaryError("not a regular file")
        # Without this, read-ahead would fetch a third of a library that is not in the page cache.
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_RANDOM)
        length = status.st_size

        def read(offset: int, size: int) -> bytes:
            if offset < 0 or size < 0 or offset + size > length:
                raise BinaryError(f"truncated: it has {length} bytes and refers to byte {offset + size}")
            if size > LARGEST_READ:
                raise BinaryError(f"it has a table of {size} bytes, over the limit of {LARGEST_READ}")
            return os.pread(descriptor, size, offset)

        yield read
    finally:
        os.close(descriptor)
