import re

import pytest

from envdoctor.catalog.signatures import SIGNATURES
from envdoctor.logs import explain_text
from envdoctor.snapshot.scrubbing.identity import Identity
from envdoctor.snapshot.scrubbing.scrubber import Scrubber

MESSAGES = [
    re.sub(r"\$$", "", phrase.replace(" * ", " x ").replace(" #", " 2"))
    for signature in SIGNATURES
    for phrase in signature.phrases
]


def diagnosis(log):
    return [(finding.id, finding.severity) for finding in explain_text(log).findings]


@pytest.mark.parametrize(
    "line",
    [
        "{}",
        "RuntimeError: Failed to generate token: {}",
        "error while checking the password: {} (attempt 2)",
        "Error: authorization: {}",
        "bob@node7:/scratch/bob$ request Zq8vN3xWp7Lk2RtY5mBc from 10.0.3.7:29500 failed: {}",
    ],
)
def test_every_known_message_has_the_same_diagnosis_after_scrubbing(line):
    scrubber = Scrubber(identity=Identity(["/home/ann"], ["ann"], ["node7"]))
    logs = {message: line.format(message) + "\n" for message in MESSAGES}
    scrubbed = {message: scrubber.text(log) for message, log in logs.items()}
    changed = [message for message, text in scrubbed.items() if message not in text]
    assert not [message for message in changed if diagnosis(logs[message]) != diagnosis(scrubbed[message])]
