"""Finds host names and IP addresses."""

from __future__ import annotations

import ipaddress
import re
from typing import Iterator

from envdoctor.snapshot.scrubbing.identity import FIELD_SIGN, Identity, own_name
from envdoctor.snapshot.scrubbing.pseudonyms import OWN, Pseudonyms
from envdoctor.snapshot.scrubbing.rewrite import Rewrite
from envdoctor.snapshot.scrubbing.vocabulary import Vocabulary

HOST = r"[A-Za-z0-9][\w-]{0,62}(?:\.[A-Za-z0-9][\w-]{0,62}){0,8}"
_ENDINGS = (".com", ".org", ".edu", ".gov", ".example", ".lan", ".corp")
# These also end the names of modules and attributes, such as scipy.io and self.net.
_UNSURE_ENDINGS = (".net", ".io", ".ai", ".internal", ".local", ".cloud")
_COUNTRIES = "at au be br ca ch cn co cz de dk es eu fi fr hk il in it jp kr nl no nz pl ru se sg tw uk us"
_ANY_ENDING = "|".join([ending[1:] for ending in _ENDINGS + _UNSURE_ENDINGS] + _COUNTRIES.split())
_END = r"(?![\w(-]|\.\w)"
DOMAIN = rf"(?!self\.)(?=[\w-]{{2}}){HOST}\.(?:{_ANY_ENDING}){_END}"
# Public sites tell nothing about the user, and links to them help the reader.
_PUBLIC = re.compile(
    r"(?:.*\.)?(?:anaconda|apache|astral|conda|debian|docker|ghcr|github|githubusercontent|gitlab|huggingface"
    r"|microsoft|numpy|nvcr|nvidia|onnx|onnxruntime|pypa|pypi|python|pythonhosted|pytorch|quay|readthedocs"
    r"|tensorflow|ubuntu|vllm|wandb)\.(?:com|org|io|co|ai|sh)|example\.com|localhost|none|redacted\d*|ip\d*|[\d.]+"
)
_BEFORE_HOST = (
    rf"(?i:host(?:_?name)?|node(?:_?name)?|_addr)(?:{FIELD_SIGN}| ['\"]?)"
    r"|://|user\d{0,3}@|^Linux |srun: error: "
)
_AFTER_HOST = r":\d{2,7}[:\]]"  # A process id, as NCCL and Open MPI print it.
_ONE = rf"(?P<it>{HOST})"
_NODE = rf"{HOST}(?:\[[\d,-]{{1,200}}\])?"
_NODES = rf"(?P<it>{_NODE}(?:,{_NODE}){{0,200}})"
_HOST_FIELD = rf"""(?:(?i:hostname|master_addr){FIELD_SIGN}|\bhost(?: {{2,20}}: |=["']))"""
_PLACES_OF_HOSTS = {
    ("://",): rf"(?<!file)://(?:[\w-]{{1,20}}@)?{_ONE}",
    ("host", "_addr"): rf"{_HOST_FIELD}{_ONE}{_END}",
    ("host", "node"): rf"(?:(?:to|resolve) host:? |^Host: |\bnode_?name[=:] ?)(?=[\w.-]*[\d.-]\w?){_ONE}",
    ("connect",): rf"(?i:connect\w* (?:to|from|with)) [\[(]?{_ONE}(?:\]?:|, )\d{{2,5}}\b",
    ("ip-",): r"\b(?P<it>ip(?:-\d{1,3}){4})\b",  # How EC2 names its machines.
    ("nccl ",): rf"(?<![\w.-]){_ONE}:\d+:\d+ \[\d+\] (?=(?:\S{{1,200}} )?NCCL )",
    ("] *** ", "] signal", "] [ ", "] failing at"): rf"^\[{_ONE}:\d+\] ",  # Open MPI
    (" kernel: ",): rf":\d\d(?:[.+-][\d:+.-]{{1,20}})? {_ONE} kernel: ",
    ("linux ",): rf"\bLinux {_ONE} \d+\.\d+\.\d+-",
    ("srun: ",): rf"srun: error: (?=[\w.-]*\d|\S+ task){_NODES}:(?: |\r?$)",
    ("cancelled", "failure on "): rf"\b(?:(?:JOB|STEP) \d[\w.+]* ON|Node failure on) {_NODES}",
    ("slurmstepd-",): rf"slurmstepd-{_NODES}:",
    ("nodelist=", "nodename=", "host="): rf"(?:(?i:nodelist|nodename)|BatchHost|SUBMIT_HOST)={_NODES}",
}

_IPV4 = r"(?<![A-Za-z0-9.])(?P<it>\d{1,3}(?:\.\d{1,3}){3})(?![\w+]|\.\w)"
_IPV6 = r"(?i)(?<![\w:.])(?P<it>[23f][0-9a-f]{3}(?::[0-9a-f]{0,4}){2,7})(?![\w:])"
_BEFORE_ADDRESS = re.compile(
    r"(?i)(?://|@|(?:\bip|addr|address|host|inet|peer|server|endpoint|eth\d)\W{1,4})$"
)
_AFTER_ADDRESS = re.compile(r"""[:<]\d|/\d\d?(?![\w./])|["'], \d{2,5}\)| port """)
_BEFORE_VERSION = re.compile(r"(?i)(?:[\w)][-_/@]|/|[<>=~!]=|version\W{1,4})$")
_ABOUT_VERSIONS = re.compile(
    r"(?i)version|\bcu[a-z]|\blib|nvidia|nvinfer|tensorrt|\btrt|install|requir|expect"
)
_HIGHEST_MAJOR_VERSION = 19


def by_own_host(identity: Identity, hosts: Pseudonyms, vocabulary: Vocabulary) -> Iterator[Rewrite]:
    own = [name for name in identity.hosts if re.match(r"[^.]*[^\W\d_]", name) and name != "localhost"]
    short_names = [name.partition(".")[0] for name in own]
    for name in dict.fromkeys(own + short_names):
        short_name = name.partition(".")[0]
        replace = hosts.always(OWN if short_name == short_names[0] else short_name.lower())
        yield from own_name(name, replace, _BEFORE_HOST, _AFTER_HOST, vocabulary)


def by_host(hosts: Pseudonyms) -> Iterator[Rewrite]:
    def host(match: re.Match[str]) -> str:
        name = match["it"].lower()
        return match["it"] if _PUBLIC.fullmatch(name) else hosts.of(name)

    for clues, pattern in _PLACES_OF_HOSTS.items():
        yield Rewrite(clues, pattern, host)
    yield Rewrite(_ENDINGS, rf"(?<![\w.-])(?P<it>{DOMAIN})", host, _END)
    yield Rewrite(_UNSURE_ENDINGS, rf"(?<![\w./-])(?=[\w.]{{1,99}}(?:-|:\d|/))(?P<it>{DOMAIN})", host, _END)


def by_ip_address(addresses: Pseudonyms) -> Iterator[Rewrite]:
    def replace(match: re.Match[str]) -> str:
        try:
            address = ipaddress.ip_address(match["it"])
        except ValueError:
            return match["it"]
        is_special = address.is_loopback or address.is_unspecified or address.is_reserved
        stays = is_special or (address.version == 4 and _is_version(match))
        return match["it"] if stays else addresses.replace(match)

    yield Rewrite((".",), _IPV4, replace, r"\d{1,3}\.\d{1,3}\.\d")
    yield Rewrite((":",), _IPV6, replace, r"(?<=[23f][0-9a-f]{3}:)[0-9a-f]{0,4}:")


def _is_version(match: re.Match[str]) -> bool:
    """Whether four numbers are a version. 10.3.0.26 is both a TensorRT version and a private address."""
    line, (start, end) = match.string, match.span("it")
    before, major = line[max(start - 80, 0) : start], int(match["it"].partition(".")[0])
    if major > _HIGHEST_MAJOR_VERSION:
        return before.lower().rstrip(" :=").endswith("version") or before.endswith("==")
    if _AFTER_ADDRESS.match(line, end) or (_BEFORE_ADDRESS.search(before) and not before.endswith("@")):
        return False
    if major != 10 or line == match["it"]:  # A snapshot's field holds a version alone.
        return True
    return bool(_BEFORE_VERSION.search(before) or _ABOUT_VERSIONS.search(before + line[end : end + 80]))
