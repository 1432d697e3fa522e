"""Finds the secrets that only a sentence's form gives away: passphrases, logins and codes."""

import re

from lorelog.redaction.lines import LINE_BREAK
from lorelog.redaction.rule import Rule
from lorelog.redaction.secret_names import NAME_TRIGGERS
from lorelog.redaction.secret_values import Span, is_password, is_random
from lorelog.redaction.value_readers import value_at
from lorelog.redaction.wording import is_literal, passphrase_at

_PASSWORD = "pass(?:word|phrase)"
_USER_BEFORE = re.compile(r"\b(?:user(?:name)?|login|as):? [\w.@-]+(?:,| and| with| /) \w+\Z")
_RECOVERY_CODE = re.compile(
    rf"(?:{LINE_BREAK}|[\s,*`-]|\d\d?\. ){{1,12}}+(?P<code>\d{{4}} \d{{4}}"
    r"|(?=[a-z-]{0,30}\d)(?:[a-z\d]{4,6}(?:-[a-z\d]{4,6}){1,3}|[a-z\d]{8,16}))(?![\w-])"
)
_MOST_CODES = 20


def _stated(text: str, lead: re.Match[str]) -> Span | None:
    """Find a password that has no digit or symbol: a quoted one, or a passphrase."""
    quoted = value_at(
        text, lead.end(), lambda match, value: match.lastgroup != "bare" and is_literal(value)
    )
    if quoted and (text[lead.end()] != "`" or " " in text[slice(*quoted)]) and len(lead[0]) < 48:
        return quoted
    return passphrase_at(text, lead.end(), shortest=1 if lead["is"] == " is" else 3)


def _passphrase_line(text: str, lead: re.Match[str]) -> Span | None:
    span = passphrase_at(text, lead.end(), shortest=3)
    is_whole_line = span and text[span[1] : span[1] + 1] in ("", "\n", "\r", "\\", '"')
    return span if span and is_whole_line and text[slice(*span)].islower() else None


def _word_after_user(text: str, lead: re.Match[str]) -> Span | None:
    """Find a plain word in "user bob, password sunshine"."""
    has_user = _USER_BEFORE.search(lead.string, max(0, lead.start() - 80), lead.start())
    return passphrase_at(text, lead.end(), shortest=1) if has_user else None


def _after_user(text: str, lead: re.Match[str]) -> Span | None:
    """Find the password in "log in as admin / …" and "credentials: admin:…"."""
    span = value_at(text, lead.end(), lambda _, value: is_password(value.rstrip(".")))
    return span and (span[0], span[0] + len(text[slice(*span)].rstrip(".")))


def _in_groups(text: str, lead: re.Match[str]) -> Span | None:
    """Find a key that is written in groups of equal length, as one for an authenticator is."""
    groups = text[slice(*lead.span("secret"))].split()
    is_even = len(set(map(len, groups))) == 1
    return lead.span("secret") if is_even and is_random("".join(groups)) else None


def _recovery_codes(text: str, lead: re.Match[str]) -> list[Span]:
    spans: list[Span] = []
    position = lead.end()
    while (code := _RECOVERY_CODE.match(lead.string, position)) and len(spans) < _MOST_CODES:
        spans.append(code.span("code"))
        position = code.end()
    return spans if len(spans) > 1 else []


RULES = (
    Rule(
        "secret",
        [_PASSWORD, r"_pass\b", "mnemonic", "(?:seed|recovery).phrase"],
        r"(?: (?:for|of|on)(?: [\w.'-]{1,30}){1,5}?)?"
        r"(?:(?:(?P<is> is| was)(?: now)?:?| to(?= \\?[\"'“])) |\*{0,2}:\*{0,2}[ \t]{1,20}| ?= ?)"
        r"(?:\*\*)?",
        _stated,
    ),
    Rule("secret", [_PASSWORD], rf"[^\r\n:]{{0,60}}+:{LINE_BREAK}[ \t]{{0,8}}", _passphrase_line),
    Rule("secret", [_PASSWORD], " ", _word_after_user),
    Rule("secret", [r"(?:admin|root|@[a-z\d-]+\.[a-z.]+) / |[ \"']admin:"], "", _after_user),
    Rule(
        "secret",
        ["log ?in|sign in|cred|zugang"],
        r"\w{0,9}(?: [a-z]{1,20}){0,4}?(?::| is| are| as| with) "
        r"[`*]{0,2}[\w.@+-]{2,60}+[`*]{0,2}(?: ?/ ?|:(?!//)| and | with )",
        _after_user,
    ),
    Rule(
        "secret",
        NAME_TRIGGERS,
        r"(?: is|:| ?=) ?(?P<secret>(?:[a-z\d]{4,6} ){3,12}[a-z\d]{4,6})\b",
        _in_groups,
    ),
    Rule("secret", ["(?:recovery|backup|scratch).codes"], r"[^\r\n:]{0,80}+:?", _recovery_codes),
    Rule(
        "password",
        [r"(?:^|[^a-z])pin(?:.?code)?\W{0,2}(?: is|[:=])", "--pin "],
        r"\W{0,2}(?P<secret>\d{4,8})\b(?![.-]\d)",
    ),
)
