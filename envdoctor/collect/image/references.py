"""Validates image names. They go into URLs and Dockerfiles, so they must have no special characters."""

from __future__ import annotations

import re

from envdoctor.errors import InputError

_PART = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_NAME = rf"(?:[A-Za-z0-9][A-Za-z0-9.-]*(?::\d+)?/)?{_PART}(?:/{_PART})*(?::\w[\w.-]{{0,127}})?"
_DIGEST = r"(?:@sha\d+:[0-9a-f]+)?"


def check_reference(reference: str) -> None:
    if not re.fullmatch(_NAME + _DIGEST, reference, re.ASCII):
        raise InputError(
            f"{reference!r} is not the name of an image, such as nvcr.io/nvidia/tensorrt:25.06-py3"
        )


def check_tag(tag: str) -> None:
    if not re.fullmatch(_NAME, tag, re.ASCII):
        raise InputError(f"--tag takes a name in lower case, such as team/serve:1.0, and {tag!r} is none")
