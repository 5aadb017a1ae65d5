"""A small traceback, and the first fix that it gets."""

from envdoctor.logs import explain_text

SITE = "/opt/venv/lib/python3.12/site-packages"


def traceback(error, path="/app/train.py", source="step()"):
    return f'Traceback (most recent call last):\n  File "{path}", line 7, in run\n    {source}\n{error}\n'


def first_fix(log):
    fix = explain_text(log).cause.fixes[0]
    return f"{fix.description} {fix.command}"
