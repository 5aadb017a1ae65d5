"""Regenerates debian_files.txt.gz: the Debian package of each library and header.

python scripts/list_debian_files.py MIRROR_URL
"""

from __future__ import annotations

import gzip
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Iterator
from urllib.request import urlopen

from envdoctor.catalog.debian import FILES

_SUITES = ("bookworm", "bullseye", "trixie")  # The first that has a file names its package.
_WANTED = re.compile(
    r"(?:(?:usr/)?lib/(?:x86_64-linux-gnu/)?(lib[\w+.-]+\.so(?:\.\d+)?)"
    r"|usr/include/(?:x86_64-linux-gnu/)?((?:[\w+-]+/){0,2}[\w+-]+\.h(?:pp)?))"
    r"\s+(?:libs|libdevel|devel)/(lib[\w+.-]+|[\w+.-]+-dev)\b"
)
# A job needs the builds of these that its wheels were made for.
_FROM_WHEELS = re.compile(
    r"torch|onnx|caffe|tensorflow|xgboost|dnnl|ggml|llama|python|hip|roc[a-z]|rccl|cuda|stdc\+\+"
)
_MOST_HEADERS = 30  # A package that has more in one folder is listed by that folder.


def files_of(mirror: str, suite: str) -> Iterator[tuple[str, str]]:
    for machine in ("amd64", "all"):
        with urlopen(f"{mirror}/dists/{suite}/main/Contents-{machine}.gz") as reply, gzip.open(reply) as file:
            matches = filter(None, (_WANTED.match(line.decode(errors="replace")) for line in file))
            for library, header, package in (each.groups("") for each in matches):
                # A project may have its own common.h, but hardly its own numa.h.
                is_telling = library or "/" in header or header.lower().partition(".")[0] in package
                if is_telling and not _FROM_WHEELS.search(package):
                    yield library or header, package


def main(mirror: str) -> None:
    packages: dict[str, str] = {}
    for suite in _SUITES:
        # Headers have no version in their names, so one suite's are enough.
        files = [each for each in files_of(mirror, suite) if suite == _SUITES[0] or ".so." in each[0]]
        folders: dict[str, Counter[str]] = defaultdict(Counter)
        for name, package in files:
            folders[name[: name.find("/") + 1]][package] += 1
        large = {folder: counts.most_common(1)[0] for folder, counts in folders.items() if folder}
        for name, package in files:
            folder = name[: name.find("/") + 1]
            owner, count = large.get(folder, ("", 0))
            packages.setdefault(folder if owner == package and count > _MOST_HEADERS else name, package)
    lines = "".join(f"\n{name} {package}" for name, package in sorted(packages.items()))
    Path(FILES).write_bytes(gzip.compress(lines.encode(), mtime=0))


if __name__ == "__main__":
    main(*sys.argv[1:])
