"""NumPy offers no backend, but most backends import it."""

from __future__ import annotations

import os

from ..inventory.modules import extension
from ..replay import Replay


def survey(replay: Replay) -> None:
    # NumPy 2 renamed core to _core. NumPy 1.26 has both folders, and its compiled module in the first.
    old = extension(replay.file("core"), "_multiarray_umath")
    replay.trace.load(old if os.path.lexists(old) else extension(replay.file("_core"), "_multiarray_umath"))
    replay.trace.load(extension(replay.file("linalg"), "_umath_linalg"))
