"""Finds the long random strings that have neither a known prefix nor a secret-looking name."""

import re
from collections.abc import Iterator

from lorelog.redaction.lines import LINE_NUMBER
from lorelog.redaction.secret_names import names_an_id
from lorelog.redaction.secret_values import (
    ID_WORD,
    PUBLIC_ID,
    Span,
    is_generated,
    is_key,
    is_wordy,
    words_of,
)

SCRAMBLED = r"\d[A-Za-z]+\d|[a-z][A-Z][A-Z][a-z]"
"""Matches in almost any long random string, and in little else."""
_TO_MASK = bytes(bytes([byte]).isalnum() for byte in range(256))
_SHORTEST_RUN = b"\1" * 32
_LONGEST_RUN = 400
_CONTEXT = 100
_NOT_A_KEY = re.compile(r"[\da-f]{40}|(?:[A-Z]?[a-z]{2,}+)++")  # A commit or a name.
_EARLIER_LINES = re.compile(rf"""(?s)(?:.*(?:\n|\\n)|\{{"\w+": ")?{LINE_NUMBER}?""")


def has_long_run(data: bytes) -> bool:
    """Whether a text has 32 letters and digits in a row. Counting would slow RE2's scan."""
    return _SHORTEST_RUN in data.translate(_TO_MASK)


def random_strings(text: str) -> Iterator[Span]:
    """Yield the spans of the long runs whose look and place mark them as keys."""
    mask = text.encode("ascii", errors="replace").translate(_TO_MASK) + b"\0"
    end = 0
    while (start := mask.find(_SHORTEST_RUN, end)) >= 0:
        end = mask.index(0, start)
        start += text[start - 1 : start + 1] == "\\n"
        if end - start > _LONGEST_RUN or _NOT_A_KEY.fullmatch(text, start, end):
            continue
        earlier = text[max(0, start - _CONTEXT) : start]
        value, before = text[start:end], _EARLIER_LINES.sub("", earlier, count=1)
        if before.endswith("_"):
            yield from _with_prefix(text, start, before)
        elif not _CONTINUES.match(text, end) and (
            _is_setting(value, before)
            or _is_argument(value, before)
            or _is_pasted(value, before, earlier)
        ):
            yield start, end


_CONTINUES = re.compile(r"[=_(+/-]|\.\w")
_PREFIX = re.compile(r"(?:(?<![A-Za-z\d])|(?<=\dm)|(?<=%3D))(?:[a-z][a-z\d]{1,11}_){1,3}\Z")
_TAIL = re.compile(r"([A-Za-z\d]{32})\w{0,400}", re.ASCII)
_ENCODED_DATA = re.compile(r"[A-Za-z\d]{12}[\w+/-]{0,40}[+/_-]\Z")


def _with_prefix(text: str, start: int, before: str) -> Iterator[Span]:
    """Find a token in the format of most new ones: a short word, an underscore and a long tail."""
    prefix, tail = _PREFIX.search(before), _TAIL.match(text, start)
    if not prefix or not tail or tail[1].islower() or tail[1].isupper():
        return
    outer = before[: prefix.start()].rpartition("/")[2]
    is_data = _ENCODED_DATA.search(outer) and is_generated(outer)
    if (
        is_generated(tail[1])
        and not is_wordy(tail[1])
        and not is_data
        and not PUBLIC_ID.match(prefix[0])
    ):
        yield start - len(prefix[0]), tail.end()


_SETTING = re.compile(r"""\b(\w{3,60}+) ?= ?\\?["']?\Z""")
_HEX_KEY = re.compile(r"[\da-f]{32}|[\da-f]{48}|[\da-f]{64}")


def _is_setting(value: str, before: str) -> bool:
    """Whether a variable is set to a generated key, though its name does not say what it is."""
    setting = _SETTING.search(before)
    if not setting or not setting[1].isupper() or names_an_id(setting[1]):
        return False
    return is_key(value) or bool(_HEX_KEY.fullmatch(value))


_OPEN_CALL = re.compile(r"""(?:= ?|^\s*)(?:new |await )?[\w.:]++\([^()]*["']\Z""")
_TAKES_ID = re.compile(
    r"\b(?:get|find|fetch|load|delete|(?:from)?hex|assert|expect|print|\w*captcha)\b"
)


def _is_argument(value: str, before: str) -> bool:
    """Whether a string sets up a client, in a call that speaks of no ID or digest."""
    if not _OPEN_CALL.search(before) or not (_HEX_KEY.fullmatch(value) or is_key(value)):
        return False
    words = words_of(before)
    return not ID_WORD.search(words) and not _TAKES_ID.search(words)


_IN_SENTENCE = re.compile(r"""(?:[^\W\d]{2}[,:?.!]? (?:- )?|[^\x00-\x7f] ?)[`*]{0,2}\Z""")
_HAS_ID = re.compile(
    r"(?i)\b(?:job|run|task|order|invoice|user|file|doc\w*|message|event|record|ref\w*|transaction"
    r"|deployment|container|customer|upload|item|thread|\w+token)\W+\Z"
)
_BASE58_ADDRESS = re.compile(r"[^0OIl]{33,35}|[^0OIl]{43,46}")


def _is_pasted(value: str, before: str, earlier: str) -> bool:
    """Whether random letters in a sentence, or at the start of a text, are a token and no ID."""
    if value.islower() or value.isupper() or len(value) > 100:
        return False
    if earlier and (before.endswith("│ ") or not _IN_SENTENCE.search(before)):
        return False
    if value.startswith("eyJ") or _BASE58_ADDRESS.fullmatch(value):  # JSON has its own rule.
        return False
    return not (ID_WORD.search(words_of(before[-60:])) or _HAS_ID.search(before)) and is_key(value)
