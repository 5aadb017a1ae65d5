"""Checks that logs have the same diagnosis after scrubbing as before. Exits with 1 if one differs."""

from __future__ import annotations

import argparse
import difflib
import io
import json
import sys
from pathlib import Path
from typing import Iterator

from envdoctor.bundles.logfiles import copy_log
from envdoctor.logs import Explanation, explain_stream
from envdoctor.snapshot.scrubbing.scrubber import Scrubber


def logs_in(path: Path) -> Iterator[tuple[str, bytes]]:
    if path.suffix != ".jsonl":
        yield str(path), path.read_bytes()
        return
    for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
        yield f"{path}:{number}", json.loads(line)["log"].encode()


def diagnosis(explanation: Explanation) -> tuple[list[tuple[str, str]], bool]:
    return [(finding.id, finding.severity) for finding in explanation.findings], bool(explanation.own_error)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="logs, or .jsonl files with a field `log`")
    parser.add_argument("--show", action="store_true", help="print each line that scrubbing changed")
    arguments = parser.parse_args()
    logs = [log for path in arguments.paths for log in logs_in(path)]
    same = 0
    for name, log in logs:
        copy = io.BytesIO()
        left_out = copy_log(io.BytesIO(log), name, copy, Scrubber()).left_out
        before, after = (diagnosis(explain_stream(io.BytesIO(data))) for data in (log, copy.getvalue()))
        if before == after and not left_out:
            same += 1
        else:
            print(f"{name}: {before} became {after}", *left_out)
        if arguments.show:
            old, new = (data.decode(errors="replace").splitlines() for data in (log, copy.getvalue()))
            sys.stdout.writelines(
                f"{line}\n" for line in difflib.unified_diff(old, new, name, n=0, lineterm="")
            )
    print(f"{same} of {len(logs)} logs have the same diagnosis")
    sys.exit(same < len(logs))


if __name__ == "__main__":
    main()
