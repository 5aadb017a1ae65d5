"""Finds the files that hold a model's external data, without the onnx library."""

from __future__ import annotations

import os
from contextlib import suppress
from mmap import ACCESS_READ, mmap

from .wire import external_locations


def data_path(model: str, location: str) -> str | None:
    """The file that a tensor names, or None if it is not in or below the model's folder, as ONNX demands."""
    if "\0" in location or os.path.isabs(location) or os.path.normpath(location).split("/")[0] == "..":
        return None
    folder = os.path.dirname(model)
    path = os.path.join(folder, location)
    # In Hugging Face's cache, the model and its data are both links into one other folder.
    homes = (os.path.realpath(folder), os.path.dirname(os.path.realpath(model)))
    return path if any(os.path.realpath(path).startswith(os.path.join(home, "")) for home in homes) else None


def data_files(model: str) -> list[str]:
    """The model's data files that exist and are in an allowed place. A file that is not ONNX has none."""
    locations: set[str] = set()
    with suppress(ValueError), open(model, "rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
        locations.update(external_locations(data))
    paths = (data_path(model, location) for location in sorted(locations))
    return [path for path in paths if path and os.path.isfile(path)]
