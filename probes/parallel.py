"""Does work on another core."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from typing import Any, Callable


def in_child(work: Callable[[], dict[str, Any]]) -> Callable[[], dict[str, Any]]:
    """Starts `work` in a fork, and returns a function that waits for its result.

    The result is empty if anything went wrong. The caller then does the work itself, and meets the error.
    """
    reader, writer = os.pipe()
    with suppress(OSError):
        if not os.fork():
            try:
                with open(writer, "w") as stream:
                    stream.write(json.dumps(work()))
            finally:
                os._exit(0)
    os.close(writer)

    def result() -> dict[str, Any]:
        with open(reader) as stream, suppress(ValueError):
            return dict(json.load(stream))
        return {}

    return result
