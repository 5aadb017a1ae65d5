"""Takes secrets and names out of text and snapshots, the same way wherever they occur."""

from __future__ import annotations

import json
import os
import re
from typing import Any, Iterable, Mapping

from envdoctor.probes.protocol import KEPT_OUTPUT
from envdoctor.snapshot.schema import Snapshot
from envdoctor.snapshot.scrubbing import credentials
from envdoctor.snapshot.scrubbing.hosts import by_host, by_ip_address, by_own_host
from envdoctor.snapshot.scrubbing.identity import Identity, own_identity
from envdoctor.snapshot.scrubbing.people import by_login, by_person
from envdoctor.snapshot.scrubbing.pseudonyms import Pseudonyms
from envdoctor.snapshot.scrubbing.random_tokens import without_random_tokens
from envdoctor.snapshot.scrubbing.rewrite import rewrite
from envdoctor.snapshot.scrubbing.vocabulary import Vocabulary
from envdoctor.snapshot.validation import fixed_words
from envdoctor.text import without_terminal_codes

# A colour code could separate a secret from its name, and any of these could act on a reader's terminal.
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_PARTIAL_START = re.compile(rf"(?s:(?!{credentials.KEY_BEGINS}).)*?PRIVATE KEY-----|.{{0,500}}\S*")


class Scrubber:
    def __init__(
        self,
        packages: Iterable[str] = (),
        variables: Mapping[str, str] | None = None,
        identity: Identity | None = None,
    ) -> None:
        """The names of `packages` are kept. `variables` hold secrets, besides those of this process."""
        vocabulary, identity = Vocabulary(packages), identity or own_identity()
        self._secrets = Pseudonyms("REDACTED", first_number=1)
        self._users, hosts = Pseudonyms("user"), Pseudonyms("host")
        all_variables = [*os.environ.items(), *(variables or {}).items()]
        self._secret_rules = [
            *credentials.by_value(all_variables, self._secrets, vocabulary),
            *credentials.by_context(self._secrets, vocabulary),
        ]
        self._name_rules = [
            *by_ip_address(Pseudonyms("ip", first_number=1)),
            *by_person(identity, self._users, vocabulary),
            *by_own_host(identity, hosts, vocabulary),
            *by_login(self._users, hosts),
            *by_host(hosts),
        ]

    def text(self, text: str) -> str:
        """The scrubbed text, with the same line numbers."""
        if _CONTROL.search(text):
            text = _CONTROL.sub("", without_terminal_codes(text))
        text = rewrite(credentials.without_private_keys(text, self._secrets), self._secret_rules)
        return rewrite(without_random_tokens(text, self._secrets.of), self._name_rules)

    def snapshot(self, snapshot: Snapshot) -> Snapshot:
        """A scrubbed copy. A path gets the same replacement everywhere, as a key and as a value."""
        whole = json.dumps(snapshot)
        self._secrets.reserve(whole)
        self._users.reserve(" ".join(re.findall(r"/home/user\d*|/user\d+", whole)))
        fixed = {word: word for word in fixed_words(Snapshot)}
        # The first pass only learns names, because a name in a later path must go from earlier paths too.
        self._json(snapshot, dict(fixed))
        scrubbed: Snapshot = self._json(snapshot, fixed)
        return scrubbed

    def _json(self, value: Any, done: dict[str, str]) -> Any:
        if isinstance(value, str):
            if value not in done:
                done[value] = self.text(value)
            return done[value]
        if isinstance(value, list):
            return [self._json(item, done) for item in value]
        if isinstance(value, dict):
            return {
                self._json(key, done): self._json(self._by_key(key, item), done)
                for key, item in value.items()
            }
        return value

    def _by_key(self, key: str, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if key == "output":
            return _from_a_whole_line(value)
        return self._secrets.of(value) if value and credentials.is_secret_name(key) else value


def _from_a_whole_line(output: str) -> str:
    """A truncated output without its partial start, which may have a secret without the name that marks it."""
    if len(output.encode(errors="replace")) < KEPT_OUTPUT:
        return output
    return _PARTIAL_START.sub("", output, count=1)
