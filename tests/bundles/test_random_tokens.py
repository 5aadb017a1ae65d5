import random
import string
import uuid

import pytest

from envdoctor.snapshot.scrubbing.addresses import bears_secret, masked
from envdoctor.snapshot.scrubbing.identity import Identity
from envdoctor.snapshot.scrubbing.scrubber import Scrubber

ALPHANUMERIC = string.ascii_letters + string.digits
# Each with the shortest length that is planted. Punctuation leaves fewer trigrams to judge by.
ALPHABETS = {
    "hex": ("0123456789abcdef", 20),
    "upper-case hex": ("0123456789ABCDEF", 20),
    "digits": (string.digits, 24),
    "lower case": (string.ascii_lowercase, 20),
    "upper case": (string.ascii_uppercase, 20),
    "letters": (string.ascii_letters, 20),
    "base32": (string.ascii_uppercase + "234567", 20),
    "base36": (string.ascii_lowercase + string.digits, 20),
    "base62": (ALPHANUMERIC, 20),
    "base64": (ALPHANUMERIC + "+/", 32),
    "base64 for URLs": (ALPHANUMERIC + "-_", 32),
    "generated password": (ALPHANUMERIC + "!@#$%^&*", 40),
}
WORDS = ["using", "request", "failed", "worker", "value", "session", "id", "for", "INFO", "10:04:07", "模型"]
WRAPPERS = [
    *("{}", "'{}'", '"{}",', "({})", "[{}]", "<{}>", "`{}`", "{}.", "│ {} │", "\t{}\t", "\n{}\n", "{}=="),
    *("WORD={}", "WORD:{}", "WORD_{}", "WORD-{}", "WORD.{}", "--WORD={}", "WORD{{{}}}", "\x1b[1m{}\x1b[0m"),
    *('{{"WORD":"{}"}}', "WORD\\n{}\\n", "a=1\\u0026WORD={}", "WORD%3D{}%26", "/srv/{}/WORD", "C:\\WORD\\{}"),
    *("https://example.com/{}/WORD", "https://example.com/a/b/c?WORD={}&n=1", "https://github.com/{}"),
]
COMMIT = "9fceb02d0ae598e95dc970b74767f19372d61af8"


def surrounded(token, generator):
    wrapper = generator.choice(WRAPPERS).replace("WORD", generator.choice(WORDS[:-2]))
    before, after = (generator.choices(WORDS, k=generator.randrange(4)) for _ in range(2))
    return " ".join([*before, wrapper.format(token), *after])


def survives(token, text):
    """A few characters at a token's edge may stay, but never half of it in one piece."""
    half = len(token) // 2
    return any(token[start : start + half] in text for start in range(len(token) - half + 1))


def survivors(tokens, generator):
    scrubber = Scrubber(identity=Identity([], [], []))
    scrubbed = {token: scrubber.text(surrounded(token, generator)) for token in tokens}
    return {token: text for token, text in scrubbed.items() if survives(token, text)}


@pytest.mark.parametrize("name", ALPHABETS)
def test_no_random_token_survives(name):
    (alphabet, shortest), generator = ALPHABETS[name], random.Random(name)
    tokens = ["".join(generator.choices(alphabet, k=generator.randint(shortest, 100))) for _ in range(500)]
    assert not survivors(tokens, generator)


def test_no_uuid_survives():
    generator = random.Random(0)
    assert not survivors([str(uuid.UUID(int=generator.getrandbits(128))) for _ in range(500)], generator)


@pytest.mark.parametrize(
    "requirement",
    [
        f"a @ git+https://example.com/org/a.git@{COMMIT}#subdirectory=python",
        f"a @ git+ssh://git@example.com/org/a@{COMMIT}",
        f"a @ https://example.com/org/a/archive/{COMMIT}.zip",
        f"a @ https://example.com/org/a/-/archive/{COMMIT}/a-{COMMIT}.tar.gz",
        f"a @ https://example.com/packages/3f/a2/{COMMIT}{COMMIT[:20]}/a-1.0-py3-none-any.whl",
        f"a @ https://example.com/a-1.0%2Bcu121-cp311-cp311-linux_x86_64.whl#sha256={COMMIT}{COMMIT[:24]}",
        f"a==1.0 --hash=sha256:{COMMIT}{COMMIT[:24]}",
    ],
)
def test_a_pinned_commit_or_hash_may_go_into_a_build_context(requirement):
    assert not bears_secret(requirement)


@pytest.mark.parametrize("token", [COMMIT, "qzkvxwjhtplmrbdfgcny", "Zq8vN3xWp7Lk2RtY5mBc"])
@pytest.mark.parametrize(
    "address",
    [
        "https://example.com/org/team/repo/{}/a.whl",
        "https://github.com/{}/a.whl",
        "https://{}.example.com/simple",
        "https://example.com/a.whl#{}",
        "https://me:a/{}@example.com/simple",
    ],
)
def test_a_token_anywhere_in_an_address_stays_out_of_a_build_context(address, token):
    assert bears_secret(address.format(token)) and token not in masked(address.format(token))
