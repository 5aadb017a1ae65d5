"""The names of distributions."""

import re


def normalized(name: str) -> str:
    return re.sub("[-_.]+", "-", name).lower()
