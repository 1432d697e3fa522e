"""Holds the functions that find a secret's span, given the text and the match of a rule's lead."""

import re
from collections.abc import Callable

from lorelog.redaction.secret_names import names_an_id
from lorelog.redaction.secret_values import (
    EXPRESSION,
    PLACEHOLDER,
    Span,
    is_key,
    is_token,
)

_VALUE = re.compile(
    r"""(?x) (?:[bru@]|\"\"(?="\w))?
        (?: "(?P<double>(?:[^"\\\r\n]+|\\.)*) | '(?P<single>(?:[^'\\\r\n]+|\\.)*) )
      | (?:[bru@]|\\"(?=\\\\))?\\{1,7}"(?P<escaped>(?:[^"\\\r\n]+|\\[^"\\\r\n])*)
      | \\{1,7}'(?P<escaped_single>(?:[^'\\\r\n]+|\\[^'\\\r\n])*)
      | `(?P<ticked>[^\s`]+)` | \[\[(?P<bracketed>[^\s\]]{16,})\]\]
      | [“„«‘「]\ ?(?P<curly>[^\s“”»’」]+)
      # Closing punctuation is part of a bare value unless the value or the next name ends there.
      | (?P<bare>(?:[^\s"'`\\,;&<)}\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]+
                  |[,;&<)}](?=[^\s"'`\\,;&<)}/\]:.{])(?![\w\ -]{1,30}[=:]))+)
    """
)
HEX_KEY = re.compile(r"[\da-f]{8}(?:-?[\da-f]{4}){6}")
PROSE_WORD = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z_]+|[a-z]+(?:[-/'][a-z]+)+)[.,:;!?)\]]*")
_JUDGED_LENGTH = 120


def value_at(text: str, start: int, accept: Callable[[re.Match[str], str], bool]) -> Span | None:
    """Return the span of the quoted or bare value at `start`, if `accept` passes its beginning."""
    sample = _VALUE.match(text, start, start + _JUDGED_LENGTH)
    if not sample:
        return None
    value = sample[sample.lastgroup or 0]
    if not accept(sample, value) or PLACEHOLDER.fullmatch(value):
        return None
    whole = _VALUE.match(text, start) or sample
    return whole.span(whole.lastgroup or 0)


def argument_at(text: str, start: int) -> Span | None:
    """Return the span of a command's argument that is known to be a password."""
    return value_at(text, start, lambda match, _: not match[0].startswith("-"))


def argument(text: str, lead: re.Match[str]) -> Span | None:
    return argument_at(text, lead.end())


def secret_group(text: str, lead: re.Match[str]) -> Span | None:
    """Return the span of the match's group `secret`, unless it holds a placeholder."""
    start, end = lead.span("secret")
    return None if PLACEHOLDER.fullmatch(text[start:end][:_JUDGED_LENGTH]) else (start, end)


_SQL_USER = re.compile(r"\b(?:(?:create|alter) (?:user|role|login)|grant|set password)\s[^;]*\Z")


def of_sql_user(text: str, lead: re.Match[str]) -> Span | None:
    """Find the quoted password in an SQL statement that creates or alters a user."""
    is_statement = _SQL_USER.search(lead.string, max(0, lead.start() - 200), lead.start())
    return argument(text, lead) if is_statement else None


_BACKWARDS_TO_USER = re.compile(r"""(?:(?!//:)[^\s"'`])*""")


def before_address(text: str, lead: re.Match[str]) -> Span | None:
    """Find the password in `user:password@tcp(host)`, as Go's MySQL driver takes it."""
    end = lead.start() - len("@tcp(")
    login = _BACKWARDS_TO_USER.match(text[max(0, end - 200) : end][::-1])
    password = login[0][::-1].partition(":")[2] if login else ""
    return None if PLACEHOLDER.fullmatch(password) else (end - len(password), end)


def in_path(text: str, lead: re.Match[str]) -> Span | None:
    """Find a key that is a segment of a URL's path. Its place must tell it from an ID."""
    value = text[slice(*lead.span("secret"))]
    address = lead.string[lead.start() : lead.start("secret")]
    if re.search(
        r"^[^/]*(?:rpc|mainnet|node)|(?:hooks?|key|token|secret|reset|invite)/$|^hc-", address
    ):
        is_secret = re.fullmatch(r"[\da-f-]{24,64}", value)
    elif re.search(r"/v\d/$", address):
        is_secret = HEX_KEY.fullmatch(value) or re.fullmatch(r"[\da-f]{20,36}", value)
    else:
        is_secret = re.fullmatch(r"[\da-f]{32}", value)
    is_key_alone = is_key(value) and not re.match(r"[a-z]{2,5}[_-]", value)
    return lead.span("secret") if is_secret or is_key_alone else None


_KEY_OF_32_BYTES = re.compile(r"""\b(\w{3,}+) ?= ?\\?["']?([A-Za-z\d+/]{43}=)""")


def key_of_32_bytes(text: str, lead: re.Match[str]) -> Span | None:
    """Find 32 random bytes in Base64 under any name but that of an ID or a digest."""
    found = _KEY_OF_32_BYTES.search(text, max(0, lead.start() - 100), lead.start())
    return found.span(2) if found and not names_an_id(found[1]) and is_key(found[2]) else None


def session_cookie(text: str, lead: re.Match[str]) -> Span | None:
    """Find a session's cookie outside its header. An agent's session has a UUID, which stays."""
    start, end = lead.start() - 1, lead.end()
    return (start, end) if is_key(text[start:end][:_JUDGED_LENGTH]) else None


def credentials(text: str, lead: re.Match[str]) -> Span | None:
    """Find the credentials that follow `Authorization:` and its scheme."""
    start, end = lead.span("secret")
    value = text[start:end]
    encoded = value.endswith("=") or (lead["scheme"] and not PROSE_WORD.fullmatch(value))
    if (is_token(value) or encoded) and not EXPRESSION.fullmatch(value[:_JUDGED_LENGTH]):
        return None if value.isupper() and "_" in value else secret_group(text, lead)
    return None
