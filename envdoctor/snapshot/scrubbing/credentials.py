"""Finds the secrets that need not look random: by the text around them, and by their value in a variable."""

from __future__ import annotations

import base64
import json
import os
import re
from typing import Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote

from envdoctor.snapshot.scrubbing.pseudonyms import Pseudonyms
from envdoctor.snapshot.scrubbing.rewrite import Rewrite, any_of
from envdoctor.snapshot.scrubbing.vocabulary import Vocabulary

LONGEST_KEY = 16 << 10
KEY_BEGINS = "-----BEGIN"

_CLUES = ("pass", "pw", "secret", "token", "key", "credential", "creds", "auth")
_SECRET_WORD = r"""(?x:
      pass(?:words?|wd|phrase|code) | secrets? | credentials? | creds | (?<![a-z])auth | authorization
    | (?<![be]os_|pad_|unk_|cls_|sep_)token                     # these belong to a tokenizer
    | (?:api|access|secret|private|auth)[ _.-]?(?:key|token)s?
    | (?<=[?&])key | (?<=_)(?-i:KEY) | (?<=[_;-])(?:pass|pwd?)
    | (?<![a-z])(?:pass(?!:)|pwd?)(?=["':]|\ ?=)(?!\W{1,5}/)    # alone they are also a word and a folder
)"""
# TOKEN_FILE and pad_token_id name a place or a setting.
_NOT_A_SECRET = r"(?![\w-]{0,40}[_-](?:file|path|dir|sock|type|ids?|len|length|size|count)(?![\w-]))"
_NAME = rf"(?P<name>{_SECRET_WORD})(?![a-z]){_NOT_A_SECRET}[\w-]{{0,40}}"
# From a clue to the end of its name. Counts of tokens fill whole logs, so they are ruled out early.
_REST_OF_NAME = (
    r"(?!(?<=token)s?(?:[ /]\w(?!s )|[=:] ?\d{1,7}(?![\w.])))"
    r"(?:words?|wd|phrase|code|orization|d|s)?(?![a-z])[\w-]{0,40}"
)
_QUOTE = r"""\\{0,3}["']"""
_TYPE_HINT = r"(?:[\w.]{1,20}\[){0,2}&?(?:str|string|bytes|secretstr|any|final)\]{0,2}(?: ?\| ?none)?"
# What stands between a name and its value in code, configuration files and tables.
_SIGN = (
    rf"(?:{_QUOTE}\]?)?(?:[ \t]{{0,40}}(?:=>|:=|=(?!=)|: ?{_TYPE_HINT} ?=|:(?![:/])|\.{{4,200}} |[│|] )|\t)"
)
_LONGEST = 60_000  # A repeated group takes memory for each repetition.
_QUOTED = rf"(?:(?!(?P=quote))(?:\\.|[^\r\n])){{1,{_LONGEST}}}"  # An open quote runs to the end of the line.
_SCHEME = r"(?:(?i:basic|bearer|digest|negotiate|token) )?"  # As in an Authorization header.
_BARE = (
    rf"""{_SCHEME}[^\s"'](?:(?![&;,]\w{{1,40}}=|["'](?!\w)|,\s|\\n|</|/(?:lib|bin)\b)\S){{0,{_LONGEST}}}"""
)
_IN_BRACKETS = r"""[\w.]{0,40}[(\[](?=\s{0,40}b?["'])(?:"[^"\n]{0,999}"|'[^'\n]{0,999}'|[\s,b]){1,999}[)\]]"""
_LIST_ITEMS = r"(?<=- )\S{1,999}(?:\r?\n {0,40}- \S{1,999}(?=\r?$)){1,99}"
_VALUE = (
    rf"(?:[bru]?(?P<quote>{_QUOTE}))?(?P<it>(?(quote){_QUOTED}|(?:{_IN_BRACKETS}|{_LIST_ITEMS}|{_BARE})))"
)
_AFTER_NAME = rf"""(?x:
      :(?:\ [|>][+-]?)?\r?\n[ \t]{{1,40}}(?:-\ )?(?=\S{{1,999}}(?<!:)\r?$)     # YAML, with the value below
    | (?:{_QUOTE})?,?(?:\r?\n.{{0,100}}?)?[ \t"']{{1,40}}value["']?\ ?[:=]     # Kubernetes' name: and value:
      \ ?(?:[|>][+-]?\s{{1,80}})?
    | (?-x:{_SIGN})[ \t]{{0,40}}                                               # password: X
    | {_QUOTE},\ ?(?=b?{_QUOTE}[^\s"'-][^"'\n]{{0,200}}["']\ ?\))              # ("password", "X")
    | \ (?:is\ (?=[^\s\d]{{0,40}}\d)|(?=["']\w{{4}})|for\ \S{{1,80}}:\ )          # the password is X1
    | >(?=[^<\n]{{1,200}}</)                                                   # <password>X</password>
){_VALUE}"""
_URL_CREDENTIALS = r"""://(?!git@)(?P<it>[^\s/"<>]{1,4096}|[^\s/:@"<>]{0,200}:(?!\d*/)[^\s@"<>]{1,200})@"""
# This matches a secret's name at the end of a line. Its value may be on the next lines.
DANGLING_NAME = re.compile(rf"(?im){_NAME}[^\w\n]{{0,20}}$")

_LONGEST_WEAK_PASSWORD = 10
_SETTING = re.compile(r"(?i)(?:true|false|none|null|yes|no|on|off|v?\d+(?:\.\d+)+(?:\+\w+)?)[,.;)}\]]*")
_COUNT = re.compile(r"-?\d{1,7}[,.;)}\]]*")
_CODE = re.compile(r"(?:self|args|os|config)\.[a-z_].*|(?=[a-z]+[_.])[a-z_.]+[(\[].*|[\[({|>]")
_PRIVATE_KEY = re.compile(
    rf"({KEY_BEGINS} [A-Z0-9 ]{{0,20}}PRIVATE KEY[A-Z ]{{0,9}}-----)"
    rf"((?s:(?!{KEY_BEGINS}).){{0,{LONGEST_KEY}}}?(?=-----END)|.*(?:\n.{{0,80}}[A-Za-z0-9+/=]{{20}}\r?$)*)",
    re.MULTILINE,
)
# Clues, and the pattern that finds the password: in URLs, headers, and commands such as curl and docker login.
_PLACES_OF_PASSWORDS = {
    ("@",): _URL_CREDENTIALS,
    ("%3a%2f%2f",): r"(?i)%3A%2F%2F(?P<it>(?:(?!%2F)[^\s/&]){1,500})%40",
    ("proxy",): r"""(?i)proxy["']?[ =:]{1,3}["']?(?P<it>[\w.-]{1,99}:(?!//)[^\s@]{1,200})@""",
    ("basic ", "bearer ", "digest "): r"\b(?:Basic|Bearer|Digest) (?=\S{0,99}[\d=])(?P<it>[\w.~+/=-]{8,})",
    ("cookie",): r"""(?i)cookie["']?\]? ?[:=,] ?["']?(?P<it>[\w.-]{1,99}=[^\r"']+)""",
    ("-u ", "-user"): r"""(?:\s-[uU]|-user)[ =]["']?(?P<it>(?!\d+:\d+)[^\s:"']{1,200}:[^\s"']+)""",
    ("login ", "sshpass", "mysql"): rf"\b(?:login|sshpass|mysql)\b[^\r|;&]{{0,200}}?\s-p ?{_VALUE}",
    ("-stdin",): r"\b(?:echo|printf) (?:-n )?(?P<it>[^|]{1,200}?) ?\|[^|]{1,200}-stdin",
    ("login ",): r"\blogin \S{1,200} +password +(?P<it>\S+)",  # A .netrc file, on one line or on several.
    ("password ",): r"^[ \t]{0,20}password +(?P<it>\S+)\s*$",
}


def by_context(secrets: Pseudonyms, vocabulary: Vocabulary) -> Iterator[Rewrite]:
    def if_secret(match: re.Match[str]) -> str:
        return match["it"] if _is_harmless(match, vocabulary) else secrets.replace(match)

    yield Rewrite(_CLUES, f"(?im){_NAME}{_AFTER_NAME}", if_secret, f"{_REST_OF_NAME}(?m:{_AFTER_NAME})")
    # --password X, ENV PASSWORD X
    yield Rewrite(
        (" -", "'-", '"-', "env ", "set ", "setx "),
        rf"(?i)(?:(?<![\w-])-|(?-i:\bENV|\bsetenv|\bsetx|configure set|\bset -\w{{1,3}}) )[\w-]{{0,80}}?{_NAME}"
        rf"(?<!-stdin)(?:{_QUOTE},)?[ \t]+(?!['\"]?--|=){_VALUE}",
        if_secret,
        rf"(?:-\w{{1,3}} )?[\w-]{{0,80}}?{any_of(_CLUES)}",
    )
    for clues, pattern in _PLACES_OF_PASSWORDS.items():
        yield Rewrite(clues, pattern, secrets.replace)


def _is_harmless(match: re.Match[str], vocabulary: Vocabulary) -> bool:
    """Whether what follows a secret's name is a setting, source code or the rest of a message."""
    value, is_password = match["it"], match["name"].lower().startswith(("pass", "pw"))
    if _SETTING.fullmatch(value) or (not is_password and _COUNT.fullmatch(value)):
        return True
    if match["quote"]:
        return len(value) < 2
    line, (start, end) = match.string, match.span("it")
    is_passed_on = line.startswith((f"={match['name']},", f"={match['name']})"), start - 1)  # f(token=token)
    if is_passed_on or _CODE.fullmatch(value):
        return True
    if not line.endswith(": ", 0, start):
        return False
    # "Failed to generate token: CUDA out of memory". But a short word alone may be a weak password.
    if is_password and len(value) <= _LONGEST_WEAK_PASSWORD and not line.startswith((" ", ", ", "' "), end):
        return False
    return value.endswith(":") or all(map(vocabulary.has, re.findall(r"[A-Za-z0-9]+", value)))


def without_private_keys(text: str, secrets: Pseudonyms) -> str:
    """The text with its private keys replaced. The number of lines stays the same."""
    if KEY_BEGINS not in text:
        return text
    return _PRIVATE_KEY.sub(lambda key: key[1] + secrets.of(key[2].strip()) + "\n" * key[2].count("\n"), text)


def is_secret_name(name: str) -> bool:
    return bool(re.fullmatch(r"[\w-]{1,200}", name) and re.search(rf"(?i){_NAME}$", name))


def by_value(
    variables: Iterable[tuple[str, str]], secrets: Pseudonyms, vocabulary: Vocabulary
) -> Iterator[Rewrite]:
    """Rules that replace the values of secret variables.

    A password that is an ordinary word, such as `nvidia`, is kept: replacing the word would reveal it.
    """
    values = {
        value for name, whole in variables for value in _secrets_in(name, whole) if not vocabulary.has(value)
    }
    long = {encoded for value in values if len(value) >= 8 for encoded in _encodings(value)}
    short = {value for value in values if 4 <= len(value) < 8 and not (value.isdigit() and len(value) < 6)}
    for group, pattern in ((long, "(?P<it>{})"), (short, "(?<![A-Za-z0-9])(?P<it>{})(?![A-Za-z0-9])")):
        if group:
            yield Rewrite([value.lower() for value in group], pattern.format(any_of(group)), secrets.replace)


def _secrets_in(name: str, value: str) -> Iterator[str]:
    for match in re.finditer(_URL_CREDENTIALS, value):
        user, _, password = match["it"].partition(":")
        if password:
            yield from (password, unquote(password))
        elif len(user) >= 16:
            yield user
    if is_secret_name(name) or re.search(r"(?i)authorization|(?:cookie|key|pass|_pat|jwt|webhook)$", name):
        for line in map(str.strip, value.splitlines()):
            is_path = line.startswith("/") and os.path.exists(line)
            if not is_path and not _SETTING.fullmatch(line) and not line.startswith("-----"):
                yield re.sub(r"^(?:Bearer|Basic) ", "", line)


def _encodings(value: str) -> set[str]:
    data = os.fsencode(value)
    encoded = base64.b64encode(data).decode()[: len(data) // 3 * 4]  # Its end depends on what follows.
    in_a_url = {quote(data), quote(data, safe=""), quote_plus(data)}
    return {value, encoded, *in_a_url, json.dumps(value)[1:-1], repr(value)[1:-1]}
