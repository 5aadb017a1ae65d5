"""Finds home folders and the names of people."""

from __future__ import annotations

import re
from typing import Iterable, Iterator

from envdoctor.snapshot.scrubbing.hosts import DOMAIN, HOST
from envdoctor.snapshot.scrubbing.identity import END_OF_NAME, FIELD_SIGN, Identity, own_name
from envdoctor.snapshot.scrubbing.pseudonyms import OWN, Pseudonyms
from envdoctor.snapshot.scrubbing.rewrite import Rewrite
from envdoctor.snapshot.scrubbing.vocabulary import Vocabulary

_MOST_FOLLOWED = 50  # Each name that is followed through other paths costs a pass over the text.
_NAME = rf"(?P<it>\w[\w.@-]{{0,99}}(?<!\.))(?<!\.py){END_OF_NAME}"
_LOGIN = r"(?P<it>[A-Za-z][\w-]{1,31}|[a-z]{1,20}\.[a-z]{2,20}(?=/))(?![\w.+=-])"
_BEFORE_USER = (
    rf"(?i:user(?:_?name)?|logname|owner)(?:{FIELD_SIGN}| ['\"]?)|id=\d{{1,10}}\(|~|/(?:scratch|u)/|pytest-of-"
    "|torchinductor_"
)
_AFTER_USER = rf"@(?=[A-Za-z]){HOST}(?![\w.+-]|://)"
_SYSTEM_FOLDER = re.compile(r"(?!/root$)(/[^/]*)?|/usr/(?!home/).*|/opt/conda|/var/(lib|tmp)")
_FOLDERS_OF_PEOPLE = ("/people/", "/staff/", "/students/", "/homes/", "/user/", "/u/", "/scratch/")
_DISK_NAMES = "data fsx gpfs lustre media mnt net nfs projects raid scratch storage work"
_SHARED_DISKS = [f"/{name}" for name in _DISK_NAMES.split()]
_IN_A_HOME = ("/.cache", "/.conda", "/.local", "/.pyenv", "/anaconda", "/miniconda", "/miniforge")


def by_person(identity: Identity, users: Pseudonyms, vocabulary: Vocabulary) -> Iterator[Rewrite]:
    """Rules that replace user names. In a log from another machine, only its position shows that a word is one."""
    own = [name for name in dict.fromkeys(identity.users) if re.search(r"[^\W\d_]", name)]
    followed: set[str] = set()  # Once a name is known, it goes from every path.

    def person(match: re.Match[str]) -> str:
        name = match["it"]
        pseudonym = users.of(name)
        if pseudonym != name and not vocabulary.has(name) and len(followed) < _MOST_FOLLOWED:
            followed.add(f"/{name.lower()}")
        return pseudonym

    def person_unless_ordinary(match: re.Match[str]) -> str:
        name, parents = match["it"], match.string[max(match.start() - 200, 0) : match.start("it")]
        is_in_a_package = "-packages/" in re.split(r"[\s:]", parents)[-1]
        first_word = re.split(r"[^A-Za-z]", name)[0]  # Such as cuda in cuda12_env.
        if is_in_a_package or vocabulary.has(name) or vocabulary.has(first_word):
            return name
        return person(match)

    def followed_person(match: re.Match[str]) -> str:
        return person_unless_ordinary(match) if match[0].lower() in followed else match["it"]

    yield from _own_homes(identity.homes, users)
    home = r"(?:/home\d?/|/[Uu]sers/|\\Users\\{1,2})(?![\w-]{1,99}\.so\b)"
    yield Rewrite(("/home", "users"), home + _NAME, person)
    for name in own:
        replace = users.always(OWN if name == own[0] else name)
        yield from own_name(name, replace, _BEFORE_USER, _AFTER_USER, vocabulary)
    yield Rewrite(
        ("user=", "name="), rf"\b(?:USER|USERNAME|LOGNAME|SUDO_USER|SLURM_JOB_USER)={_NAME}", person
    )
    yield Rewrite(("pytest-of-", "torchinductor_"), rf"/(?:pytest-of-|torchinductor_){_NAME}", person)
    folders = rf"(?<!/home)(?:{'|'.join(_FOLDERS_OF_PEOPLE)})"
    yield Rewrite(_FOLDERS_OF_PEOPLE, folders + _LOGIN, person_unless_ordinary)
    disks = rf"(?<![\w./}}-])(?:(?:{'|'.join(_SHARED_DISKS)})\d{{0,2}}){{1,3}}/"
    yield Rewrite(_SHARED_DISKS, disks + _LOGIN, person_unless_ordinary, r"\d{0,2}/")
    yield Rewrite(_IN_A_HOME, rf"/{_LOGIN}(?={'|'.join(map(re.escape, _IN_A_HOME))})", person_unless_ordinary)
    yield Rewrite(followed, "/" + _LOGIN, followed_person)


def by_login(users: Pseudonyms, hosts: Pseudonyms) -> Iterator[Rewrite]:
    """Rules that replace user@host in mail addresses, shell prompts and ssh commands, but not `x@self.weight`."""

    def login(match: re.Match[str]) -> str:
        return f"{users.of(match['user'])}@{hosts.of(match['host'].lower())}"

    host = rf"{DOMAIN}|{HOST}(?=:[~/]| [^\s\]]{{1,200}}\][$#])"
    pattern = rf"(?<![\w.+-])(?!git@|REDACTED)(?P<it>(?P<user>\w[\w.+-]{{0,63}})@(?!lib)(?P<host>{host}))"
    yield Rewrite(("@",), pattern, login)
    after_ssh = rf"\bssh [^@]{{0,200}}?(?P<it>(?!git@)\b(?P<user>\w[\w.-]{{0,63}})@(?P<host>{HOST}))"
    yield Rewrite(("ssh ",), after_ssh, login)


def _own_homes(homes: Iterable[str], users: Pseudonyms) -> Iterator[Rewrite]:
    """Rules that replace this user's home with another absolute path, so that findings and fixes stay valid."""
    private = [home.rstrip("/") for home in homes if not _SYSTEM_FOLDER.fullmatch(home.rstrip("/"))]
    for home in sorted(dict.fromkeys(private), key=len, reverse=True):
        start = r"(?:(?<![\w.})-])|(?<=-[IL]))" if home == "/root" else ""
        pattern = rf"{start}(?P<it>{re.escape(home)}){END_OF_NAME}"
        yield Rewrite((home.lower(),), pattern, users.always(OWN if home == private[0] else home, "/home/"))
