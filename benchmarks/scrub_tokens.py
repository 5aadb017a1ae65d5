"""Measures how often half of a random token survives scrubbing, when no context marks it as a secret."""

from __future__ import annotations

import random
import string

from envdoctor.snapshot.scrubbing.random_tokens import without_random_tokens

ALPHANUMERIC = string.ascii_letters + string.digits
ALPHABETS = {
    "hex": "0123456789abcdef",
    "lower-case letters": string.ascii_lowercase,
    "letters and digits": ALPHANUMERIC,
    "base64": ALPHANUMERIC + "+/",
    "letters, digits and `!@#$%^&*`": ALPHANUMERIC + "!@#$%^&*",
    "all of printable ASCII": ALPHANUMERIC + string.punctuation,
}
LENGTHS = (16, 20, 24, 32, 40, 64)
TOKENS = 5000


def survives(token: str) -> bool:
    remains = without_random_tokens(token, lambda found: " ").split(" ")
    return max(map(len, remains)) >= len(token) // 2


def main() -> None:
    generator = random.Random(0)
    print("| alphabet, by length |", " | ".join(map(str, LENGTHS)), "|")
    print("| --- " * (len(LENGTHS) + 1) + "|")
    for name, alphabet in ALPHABETS.items():
        counts = [
            sum(survives("".join(generator.choices(alphabet, k=length))) for _ in range(TOKENS))
            for length in LENGTHS
        ]
        print(f"| {name} |", " | ".join(f"{count / TOKENS:.2%}" if count else "0" for count in counts), "|")


if __name__ == "__main__":
    main()
