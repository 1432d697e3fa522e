"""Finds the secrets that code passes to a function by position."""

import re
from collections.abc import Iterator
from functools import partial

from lorelog.redaction.lines import LINE_BREAK
from lorelog.redaction.rule import Rule
from lorelog.redaction.secret_values import (
    PLACEHOLDER,
    Span,
    is_clear_password,
    is_key,
    is_strong_password,
)
from lorelog.redaction.wording import is_literal

_REACH = 400
_PIECE = re.compile(r"""(?P<quote>\\?["'])(?P<literal>[^\r\n]*?)(?P=quote)|[(\[{,}\])]""")
_BEFORE_ARGUMENT = re.compile(rf"(?:{LINE_BREAK}|\s)*+b?")
_HEX_KEY = re.compile(r"[\da-f]{32}|(?:0x)?[\da-f]{64}")
# The ends of functions' names, and the position of the argument that is a secret whatever it
# looks like. In any other position, and where a row gives none, its look must tell.
_FUNCTIONS = (
    (r"(?:set|with|check|hash|make)_?password|password_?hash|hash::make|hashpw", 0),
    (r"crypt\.(?:hash|compare)\w*|hmac\.new|\.hmac\d+|cookieparser", 0),
    (r"jwt\.(?:sign|verify|encode|decode)|createhmac|wifi\.begin|simple_bind_s", 1),
    (r"basic_?auth\w*|auth\.basic|\.login|(?:network|password)credentials?|auth ?= ?", 1),
    (r"getconnection|new (?:pdo|sequelize|mysqli)|mysqli?_connect", 2),
    (r"create_(?:super)?user|plainauth", 2),
    (r"connect|bind|login|client|wallet|fernet|serializer", None),
    (r"store\.load|unlock|ftp|smtp|ldap|[. ]sign", None),
    (r"(?:sign_?[iuwe]|auth|cred|crypt|cipher|hmac|secret|api|provider|sdk)\w*", None),
    (r"(?:_pw|passw|aes\.)\w*", None),
)


def _literals(lowered: str, start: int) -> Iterator[tuple[int, Span]]:
    """Yield the position and span of each argument that is a string."""
    position = depth = 0
    for piece in _PIECE.finditer(lowered, start, start + _REACH):
        if piece["quote"] and _BEFORE_ARGUMENT.fullmatch(lowered, start, piece.start()):
            yield position, piece.span("literal")
        depth += (piece[0] in "([{") - (piece[0] in ")]}")
        if depth < 0:
            return
        if piece[0] == "," and not depth:
            position, start = position + 1, piece.end()


def _arguments(secret_position: int | None, text: str, lead: re.Match[str]) -> list[Span]:
    spans = []
    for position, span in _literals(lead.string, lead.end()):
        value = text[slice(*span)]
        if position == secret_position:
            is_secret = is_literal(value) and not PLACEHOLDER.fullmatch(value)
        else:
            is_password = position > (secret_position or 0) and is_clear_password(value)
            is_password = is_password or is_strong_password(value)
            is_secret = is_password or is_key(value) or bool(_HEX_KEY.fullmatch(value))
        if is_secret:
            spans.append(span)
    return spans


RULES = tuple(
    Rule("secret", [rf"(?:{names})\("], "", partial(_arguments, position))
    for names, position in _FUNCTIONS
)
