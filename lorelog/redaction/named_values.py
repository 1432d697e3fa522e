"""Finds the value that belongs to a secret-looking name, in an assignment, a field or a flag."""

import re

from lorelog.redaction.lines import line_start
from lorelog.redaction.secret_names import NameEvidence, evidence_of, name_of, names_an_id
from lorelog.redaction.secret_values import (
    CALL,
    DIGIT,
    EXPRESSION,
    NAME,
    SECRET_WORD,
    WORDS,
    Span,
    is_clear_password,
    is_key,
    is_password,
    is_random,
    is_strong_password,
    is_token,
)
from lorelog.redaction.value_readers import HEX_KEY, PROSE_WORD, secret_group, value_at
from lorelog.redaction.wording import is_literal

_USER = re.compile(r"^\w+[:/]")
_WORDS_TO_LINE_END = re.compile(r'(?:[^\W_]{1,30} ){2,23}[^\W_]{1,30}(?=[\r\n"]|\\n|$)')
_COMMAND_OR_CODE = re.compile(
    r"^\w+ (?:p?np[mx]|yarn|bunx?|node|deno|make|just|docker|go|cargo|uvx?|python3?|pytest"
    r"|poetry|psql|pg\w+|mysql\w*|php|rails|rake|bundle|mix|mvn|gradle|java|dotnet|git|gh"
    r"|ssh\w*|sudo|(?:ba)?sh|terraform|kubectl|helm|restic|borg|if|or|and|as)\b"
    r"|^(?:await|new|not) "
)
_LINE_END = re.compile(r'[ \t]*(?:\r?\n|\\[rn]|$| #|"[,}]|"$)')


def assigned(text: str, lead: re.Match[str]) -> Span | None:
    """Find the secret in an assignment to a name, in any syntax."""
    start, name = name_of(text, lead)
    evidence = evidence_of(name)
    if evidence is NameEvidence.PASSWORD and (phrase := _rest_of_line(text, start, lead)):
        return phrase
    if name == "PWD" and text.startswith("/", lead.end()):
        return None
    # A shell variable, a flag, a query parameter or a connection string: the value is not code.
    in_query = text[start - 1 : start] in ("?", "&", ";")
    tight = text[lead.start() : lead.end()] in ("=", ":-")
    setting = tight and (name.isupper() or name[0] == "-" or in_query)
    if setting and name.endswith("TOKEN"):
        evidence = NameEvidence.PASSWORD

    def accept(match: re.Match[str], value: str) -> bool:
        bare = match.lastgroup == "bare"
        if bare and _is_code(text, match, setting):
            return False
        if name == "pass" and not bare and re.fullmatch(r"(?!pass|test|succe)[a-z]\w{6,}", value):
            return True
        if evidence is not NameEvidence.PASSWORD:
            return _suits(name, value) or (in_query and name == "key" and _is_query_key(value))
        if setting:
            return len(value) > 2 and (name[0] != "-" or is_literal(value))
        if not bare or not is_literal(value, name):
            return is_literal(value, name)
        if not WORDS.fullmatch(value) or is_token(value):
            return len(value) > 3
        return _is_plain_setting(text, start, lead, match)

    return value_at(text, lead.end(), accept)


def _is_query_key(value: str) -> bool:
    is_mixed = len(value) > 9 and not value.islower() and not value.isupper()
    return is_random(value) or (is_mixed and is_token(value) and "%" not in value)


def _rest_of_line(text: str, start: int, lead: re.Match[str]) -> Span | None:
    """Find an unquoted passphrase in a file of settings, where it runs to the end of the line."""
    words = _WORDS_TO_LINE_END.match(text, lead.end())
    if not words or lead[0].strip() != "=" or _COMMAND_OR_CODE.search(words[0]):
        return None
    is_setting = lead[0] == "=" and start == line_start(lead.string, start)
    return words.span() if is_setting or "phrase" in lead.string[start : lead.start()] else None


def _is_code(text: str, match: re.Match[str], setting: bool) -> bool:
    """Whether a bare value is an expression. A seeming setting may be a keyword argument."""
    value = match.group()
    is_argument = text.startswith((",", ")", " }"), match.end())
    if setting and not is_argument:
        return bool(CALL.fullmatch(value))
    mixed = DIGIT.search(value) and not value.islower()
    if mixed and is_random(value) and not SECRET_WORD.search(value):
        return False
    is_name = NAME.fullmatch(value) or SECRET_WORD.match(value)
    is_variable = is_argument and is_name and re.fullmatch(r"[^\W\d]+(?:\d[^\W\d]*)?", value)
    return bool(is_variable or EXPRESSION.fullmatch(value))


def _is_plain_setting(text: str, start: int, lead: re.Match[str], match: re.Match[str]) -> bool:
    """Whether a bare word is a password, as in YAML or an INI file, and not a variable or type."""
    value = match.group()
    sign = lead.string[lead.start() : lead.end()]
    if len(value) < 4 or value[-1] in ".:?" or (sign == ":" and text[start - 1 : start] == '"'):
        return False
    if sign == "=" and text.startswith((";", "&", " ", '"'), match.end()):
        return True
    code_like = "_" in value or not value[1:].islower()
    environment = text[start : lead.start()].isupper() and ":" in sign
    is_identifier = code_like and "-" not in value and not environment
    if is_identifier or not _LINE_END.match(text, match.end()):
        return False
    return ":" in sign or sign == "=" or start - line_start(lead.string, start) < 2


def named(text: str, lead: re.Match[str]) -> Span | None:
    """Return the span of the group `secret`, if the name before it and its value suggest one."""
    suits = _suits(name_of(text, lead)[1], text[slice(*lead.span("secret"))])
    return secret_group(text, lead) if suits else None


def _suits(name: str, value: str) -> bool:
    """Whether a literal is a secret, given what its name suggests."""
    evidence = evidence_of(name)
    if evidence is NameEvidence.PASSWORD:
        return is_literal(value, name)
    if evidence is NameEvidence.TOKEN:
        return is_token(value) or bool(
            _USER.match(value) and is_clear_password(_USER.sub("", value))
        )
    if evidence is NameEvidence.NOTHING:
        return False
    if name.lower() == "pass":  # As often a test's result.
        return is_password(value) and not re.match("[Tt]est|[a-z]+_[a-z]", value)
    if name.lower().endswith("key") and re.fullmatch(r"[\da-f]{32}|[\da-f]{48}|[\da-f]{64}", value):
        return (
            len(value) == 32 if name.lower() == "key" else "pass" in name or not names_an_id(name)
        )
    return is_key(value) or ("passw" in name.lower() and is_clear_password(value))


_TAKES_NAME_AND_VALUE = re.compile(
    r"""(?:(?:env|get|fetch|define|set|put|add|fill|type|header|field)\w*[( ][^()]{0,24}|["']-)\Z"""
)


def next_literal(text: str, lead: re.Match[str]) -> Span | None:
    """Find the string that a call or a list of arguments gives after a name."""
    start, name = name_of(text, lead)
    is_pair = _TAKES_NAME_AND_VALUE.search(
        lead.string, max(0, start - 40), start + (name[0] == "-")
    )

    def accept(match: re.Match[str], value: str) -> bool:
        if text.startswith('":', match.end()):  # The next member's name in JSON.
            return False
        is_clear = is_key(value) or HEX_KEY.fullmatch(value) or is_strong_password(value)
        return bool(is_pair or is_clear) and _suits(name, value)

    return value_at(text, lead.end(), accept)


def paired(text: str, lead: re.Match[str]) -> Span | None:
    """Find the secret in a `value` field, where an earlier field holds its name."""

    def accept(match: re.Match[str], value: str) -> bool:
        is_bare = match.lastgroup == "bare"
        if is_bare and _is_code(text, match, setting=False):
            return False
        if is_bare and WORDS.fullmatch(value) and not _ARGUMENT_END.match(text, match.end()):
            return False
        return _suits(name_of(text, lead)[1], value)

    return value_at(text, lead.end(), accept)


def value_first(text: str, lead: re.Match[str]) -> Span | None:
    """Find the secret in a `value` field, where the next field holds its name."""
    name = text[slice(*lead.span("name"))]
    return value_at(text, lead.end("gap"), lambda _, value: _suits(name, value))


_ARGUMENT_END = re.compile(r"""[ \t]*(?:[\r\n"'`;|&\\]|$)| +-""")
_FLAG_PROSE = re.compile(r"(?:flag|option|argument|parameter)s?|and|or|instead|is|to|with|for|the")


_SETS_NAME = re.compile(
    r"(?:\bENV|\b(?i:setenv|setx)(?: /\w)?|\bset(?: -\w+)+|CONFIG SET"
    r"|(?:config|configure|secrets?|env|vars?|variables?)[ :](?:set|put|add)(?: -[\w-]+)*)"
    r""" \\?["']?[\w.:/@-]*\Z"""
)
_LONG_WORD = re.compile(r"(?=\S{0,16}[\d!@#$%])\S{6}|\S{16}")
_ROW_START = re.compile(r"""(?:.*[|│]|[+-])?[ \t*`]*(?:[\w./]++ ?){0,3}""")
_ROW_END = re.compile(r"""[ \t]*(?:[\r\n|│;#"]|\\[nr]|$)|  |\t""")


def after_space(text: str, lead: re.Match[str]) -> Span | None:
    """Find a value that only spaces or a table's rule separate from its name."""
    start, name = name_of(text, lead)
    if evidence_of(name) is NameEvidence.HINT and not _LONG_WORD.match(text, lead.end()):
        return None
    line = line_start(lead.string, start)
    is_flag = name.startswith("-") and not name.startswith(("--no-", "--ask-"))
    if is_flag or name in ("requirepass", "masterauth") or _SETS_NAME.search(text[line:start]):
        return _flag_argument(text, lead, name)
    if start - line > 80 or not _ROW_START.fullmatch(text, line, start):
        return None
    heading = text[line : lead.start()].rpartition("|")[2]
    is_aligned = "\t" in lead["gap"] or lead["gap"].startswith("   ")

    def accept(match: re.Match[str], value: str) -> bool:
        if not _ROW_END.match(text, match.end() + (match.lastgroup in ("single", "double"))):
            return False
        if evidence_of(heading) is not NameEvidence.PASSWORD:
            return is_random(value) and _suits(heading, value) and not _is_code(text, match, False)
        # A plain word may be a type or the next heading, unless it is long and in lower case.
        is_word = is_aligned and name.islower() and re.fullmatch("[a-z-]{10,}", value)
        return bool(is_word) or is_password(value)

    return value_at(text, lead.end(), accept)


def _flag_argument(text: str, lead: re.Match[str], name: str) -> Span | None:
    """Find the argument of `--password`, `ENV PASSWORD` and the like, except in prose."""

    def accept(match: re.Match[str], value: str) -> bool:
        if match.lastgroup == "bare" and len(lead["gap"]) > 1:  # A column of help text.
            return is_password(value)
        if evidence_of(name) is not NameEvidence.PASSWORD:
            return _suits(name, value) and value[0] != "-"
        if match.lastgroup == "bare" and PROSE_WORD.fullmatch(value):
            word = (
                value.replace("-", "").isalpha()
                and value.islower()
                and not _FLAG_PROSE.fullmatch(value)
            )
            return word and bool(_ARGUMENT_END.match(text, match.end()))
        return not value.startswith(("-", "[", "(", "pass:")) and is_literal(value)

    return value_at(text, lead.end(), accept)
