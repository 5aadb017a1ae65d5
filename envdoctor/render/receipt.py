"""What `bundle` says once the zip is written."""

from __future__ import annotations

import shlex

from rich.console import Console

from envdoctor.bundles.writing import Receipt
from envdoctor.phrases import listed
from envdoctor.render.overview import conclusion
from envdoctor.render.terminal import labelled, print_lines, styled


def print_receipt(console: Console, receipt: Receipt) -> None:
    console.print(styled(f"Wrote {receipt.path}", "bold"))
    check = conclusion(receipt.report) if receipt.report else f"No snapshot: {receipt.why_no_snapshot}"
    rows = [("holds", listed(receipt.members, 12)), ("check", check)]
    rows += (("log", f"{name}: {each.to_dict()['summary']}") for name, each in receipt.logs.items())
    rows += (("left out", reason) for reason in receipt.left_out)
    for label, text in rows:
        print_lines(console, labelled(console, styled(label, "dim"), 12, text))
    console.print("\nSecrets and names are scrubbed, but look before you share. To paste into a bug report:")
    console.print(styled("  " + shlex.join(["unzip", "-p", receipt.path, "summary.md"]), "cyan"))
