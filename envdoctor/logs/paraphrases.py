"""Recognizes an error by its words, when the log has no known message."""

from __future__ import annotations

import re
from typing import Iterator, Sequence

from envdoctor.catalog.signatures import Role
from envdoctor.logs.classifier import classify
from envdoctor.logs.hits import GUESSED, TEST_NAME, WARNING_MARK, Hit, is_source

_LEAST_PROBABILITY = 0.55
_MOST_DOUBT = 0.1  # The probability that the message is no fault.
_LAST_LINES = 60
_LONGEST_LINE = 600
_ERROR_MARK = (
    r"(?:Error|Exception)\b|\b(?:ERROR|FATAL|CRITICAL|[Ff]atal|panic)\b|\berror ?[:=]|\[[EF]\]|what\(\)"
    r"|\b[Ff]ailed\b|\bAssertion\b|[\N{MULTIPLICATION SIGN}▶]|\berror \w+ing\b|\berr:|: [EF] \w+/"
)
# Python's own words. The names in them are the program's, and tell nothing more.
_OF_PYTHON = r"object has no attribute|positional arguments? |unexpected keyword argument"
_CONTINUES = (
    r"fall(?:s|ing)? ?back|(?:using|use|on|to|with) (?:the )?cpu|\bskip|\boptional|\bignor|\bdisabling"
    r"|(?:exitcode:|return code =) [12]\b|with (?:error|exit) code:? [12]$"
    r"|will (?:not )?be|continu|proceed|retry|did you mean|^\W*(?:if|note|hint|tip|see)\b"
)


def read_paraphrase(last_lines: Sequence[tuple[int, str]], known: Sequence[Hit]) -> Hit | None:
    """A hit for the error in these lines that most clearly describes a fault of the environment."""
    taken = {hit.line_number for hit in known if hit.fault}
    errors = [(number, line) for number, line in _errors(last_lines[-_LAST_LINES:]) if number not in taken]
    guesses = (
        (classify(line), number, line)
        for number, line in errors
        if not re.search(f"(?i){_CONTINUES}|NameError", line)
    )
    for guess, number, line in sorted(guesses, reverse=True):
        if re.search(_OF_PYTHON, line) and guess.fault != "python.api-mismatch":
            continue
        if guess.probability >= _LEAST_PROBABILITY and guess.probability_of_none < _MOST_DOUBT:
            return Hit(guess.fault, Role.SYMPTOM, number, line, guess.fault == "driver.no-device", GUESSED)
    return None


def _errors(lines: Sequence[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """The lines that are marked as errors or follow a line such as "ERROR:", and the log's last line."""
    previous = above = ""
    for number, whole in lines:
        line = " ".join(whole[:_LONGEST_LINE].split())
        error, warning = re.search(_ERROR_MARK, line), re.search(WARNING_MARK, line)
        follows_a_mark = re.search(rf"(?:{_ERROR_MARK}).*:$|^\w*Error$", previous)
        is_a_warning = warning and (not error or warning.start() < error.start())
        is_code = is_source(whole, above) or re.search(TEST_NAME, line)
        if (error or follows_a_mark or number == lines[-1][0]) and not is_a_warning and not is_code:
            yield number, line
        previous, above = line, whole
