"""NumPy offers no backend, but most backends import it."""

from __future__ import annotations

import os

from ..build import Build
from ..inventory.modules import extension


def survey(build: Build) -> None:
    # NumPy 2 renamed core to _core. NumPy 1.26 has both folders, and its compiled module in the first.
    old = extension(build.file("core"), "_multiarray_umath")
    build.trace.load(old if os.path.lexists(old) else extension(build.file("_core"), "_multiarray_umath"))
    build.trace.load(extension(build.file("linalg"), "_umath_linalg"))
