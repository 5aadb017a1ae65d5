"""Keeps text from outside from acting on a terminal."""

import re

# A colour or cursor code, or a title or link.
TERMINAL_CODE = r"\x1b\[[0-?]{0,40}[ -/]?[@-~]|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)"
# Control codes, bidirectional overrides, and the surrogates that stand for undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def without_terminal_codes(text: str) -> str:
    return re.sub(TERMINAL_CODE, "", text)


def printable(text: str) -> str:
    """One line in which nothing can move the cursor or fail to encode."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1].replace("\\udc", "\\x"), text)
