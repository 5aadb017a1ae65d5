"""Keeps text from outside from acting on a terminal."""

import re

# A colour or cursor code, or a title or link.
TERMINAL_CODE = r"\x1b\[[0-?]{0,40}[ -/]?[@-~]|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)"
# Control codes, bidirectional overrides, and the surrogates that stand for undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LABEL = r"(?im)^\W*(?:OS|Operating System|Platform)\b[\w *()]{0,30}:(?: Version:)?\W*"
_SYSTEMS = (
    ("macOS", _LABEL + r"(?:mac ?os|darwin|mac\b)"),
    ("Linux", _LABEL + r".*(?:linux|ubuntu|debian|wsl|jetpack)"),
    ("Windows", _LABEL + r"(?:microsoft )?win"),
    (
        "Windows",
        r"\b[A-Za-z]:\\[\w\\]|\b[C-H]:/\w|\\[Ll]ib\\+site-packages|WinError"
        r"|\w\.dll\b|DLL load failed|load DLL|Windows fatal|win_amd64|\bWDDM\b|Visual C\+\+",
    ),
    ("macOS", r'\.dylib\b|"/Users/|/opt/homebrew|macosx_|libc\+\+abi: |\[METAL\]'),
    ("Linux", r"/lib/python3|\.so\b|x86_64|manylinux"),
)


def without_terminal_codes(text: str) -> str:
    return re.sub(TERMINAL_CODE, "", text)


def printable(text: str) -> str:
    """One line in which nothing can move the cursor or fail to encode."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1].replace("\\udc", "\\x"), text)


def first(text: str, *patterns: str) -> str:
    """What the first pattern that matches captures."""
    matches = (re.search(pattern, text) for pattern in patterns)
    return next((match[1] for match in matches if match), "")


def operating_system(text: str) -> str:
    """The system that a log or a paste is from, or "" if it does not tell. WSL is Linux."""
    return next((name for name, sign in _SYSTEMS if re.search(sign, text)), "")
