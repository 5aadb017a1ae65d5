"""Prints envdoctor/bundles/data/trigrams.txt: the groups of three characters that are common in names.

The shipped list was made from Python's standard library and an environment with torch, TensorRT and ONNX Runtime.
"""

from __future__ import annotations

import argparse
import re
import textwrap
from collections import Counter
from pathlib import Path

KEPT = 6000


def names_in(folder: Path) -> set[str]:
    names = set()
    for path in folder.rglob("*"):
        names.add(path.name)
        if path.suffix in (".py", ".pyi", ".h", ".hpp", ".cuh") and path.is_file():
            names.update(re.findall(r"(?<![\w\\+/])[A-Za-z_]\w{2,40}\b", path.read_text("latin-1")))
    return names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="folders with source code")
    names = " ".join(set().union(*map(names_in, parser.parse_args().folders)))
    # Each spelling counts once, so that one large generated file does not decide the list.
    words = set(re.findall(r"[A-Za-z0]{3,}", re.sub(r"\d", "0", names)))
    words = {word for word in words if not re.search(r"(?i)[0a-f]{7}", word)}
    trigrams = (word[start : start + 3] for word in words for start in range(len(word) - 2))
    counts = Counter(each.lower() if each.isupper() or each.istitle() else each for each in trigrams)
    common = sorted(counts, key=lambda trigram: (-counts[trigram], trigram))[:KEPT]
    print(textwrap.fill(" ".join(sorted(common)), 120))


if __name__ == "__main__":
    main()
