"""Reads the snapshot from an untrusted zip. No other member is opened, and nothing is extracted."""

from __future__ import annotations

import io
import struct
import zipfile
import zlib
from typing import IO

from envdoctor.errors import InputError

SNAPSHOT_MEMBER = "snapshot.json"
LARGEST_INDEX = 4 << 20  # Some 50,000 members.
LARGEST_PIPED = 256 << 20
# zipfile unpacks the other methods without a bound.
_SAFE_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
)


class _BoundedReader:
    """A file that refuses large reads, because zipfile reads the whole index at whatever size the zip claims."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable

    def read(self, size: int = -1) -> bytes:
        if size > LARGEST_INDEX:
            raise zipfile.BadZipFile(f"its index is over the limit of {LARGEST_INDEX >> 20} MiB")
        return self._file.read(size)


def read_snapshot(file: IO[bytes], name: str, most: int) -> bytes:
    """The snapshot's bytes. It stops after `most` bytes, whatever size the zip declares."""
    if not file.seekable():
        piped = file.read(LARGEST_PIPED + 1)
        if len(piped) > LARGEST_PIPED:
            raise InputError(
                f"{name} is over the limit of {LARGEST_PIPED >> 20} MiB for a pipe. Name a file."
            )
        file = io.BytesIO(piped)
    try:
        with zipfile.ZipFile(_BoundedReader(file)) as bundle, bundle.open(_snapshot_in(bundle)) as member:
            data = bytearray()
            while block := member.read(min(most - len(data), LARGEST_INDEX)):
                data += block
            return bytes(data)
    except _DAMAGE as error:
        raise InputError(f"{name} is damaged, or not a bundle: {str(error) or 'it ends too soon'}") from None


def _snapshot_in(bundle: zipfile.ZipFile) -> zipfile.ZipInfo:
    found = [member for member in bundle.infolist() if member.filename == SNAPSHOT_MEMBER]
    if not found and "manifest.json" in bundle.namelist():
        raise zipfile.BadZipFile("it holds only logs, and its summary.md says why")
    if len(found) != 1:
        raise zipfile.BadZipFile(f"it has {'more than one' if found else 'no'} {SNAPSHOT_MEMBER}")
    if found[0].flag_bits & 1:
        raise zipfile.BadZipFile("it is encrypted")
    if found[0].compress_type not in _SAFE_METHODS:
        raise zipfile.BadZipFile("it is compressed by another method than deflate")
    return found[0]
