"""Asks a package index for each release that a cure installs, and lists those that it lacks.

python benchmarks/cure_requirements.py INDEX_URL
"""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.error import HTTPError

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))

from wheels import wheels_of

from envdoctor.catalog.cures import cures
from envdoctor.requirement import Requirement, accepts


def requirements():
    commands = (fix.command or "" for cure in cures() for fix in cure.fixes)
    for step in (step for command in commands for step in command.split("&&")):
        if "{pip}" in step and not re.search(r"-url|--find-links| -[re] ", step):
            words = (each.strip("'") for each in step.partition("{pip}")[2].split())
            yield from (each for each in words if each[0].isalpha() and not re.search(r"[{/]", each))


def is_published(text):
    wanted = Requirement.parse(text)
    try:
        files = [each for sources in (False, True) for each in wheels_of(sys.argv[1], wanted.name, sources)]
    except HTTPError:
        return False
    # A nightly package has no final release.
    return not files or any(accepts(wanted.specifier, str(each.version)) for each in files)


wanted = sorted(set(requirements()))
with ThreadPoolExecutor(4) as pool:
    lacking = [each for each, found in zip(wanted, pool.map(is_published, wanted)) if not found]
print(*lacking, f"{len(wanted) - len(lacking)} of {len(wanted)} requirements have a release", sep="\n")
sys.exit(bool(lacking))
