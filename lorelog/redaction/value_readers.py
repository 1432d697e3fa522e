"""Holds the functions that find a secret's span, given the text and the match of a rule's lead."""

import re
from collections.abc import Callable

from lorelog.redaction.lines import line_start
from lorelog.redaction.secret_names import NameEvidence, evidence_of, name_start
from lorelog.redaction.secret_values import (
    CALL,
    DIGEST,
    DIGIT,
    EXPRESSION,
    PLACEHOLDER,
    SECRET_WORD,
    WORDS,
    Span,
    is_password,
    is_random,
    is_token,
)

_VALUE = re.compile(
    r"""(?x) (?:[bru@]|\"\"(?="\w))?
        (?: "(?P<double>(?:[^"\\\r\n]+|\\.)*) | '(?P<single>(?:[^'\\\r\n]+|\\.)*) )
      | \\{1,7}["'](?P<escaped>(?:[^"'\\\r\n]+|\\[^"'\\\r\n])*)
      | `(?P<ticked>[^\s`]+)` | [“„«‘「]\ ?(?P<curly>[^\s“”»’」]+)
      # Closing punctuation is part of a bare value unless the value or the next name ends there.
      | (?P<bare>(?:[^\s"'`\\,;&<)}\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]+
                  |[,;&<)}](?=[^\s"'`\\,;&<)}/\]:.{])(?![\w\ -]{1,30}[=:]))+)
    """
)
_LONG_VALUE = re.compile(r"""b?\\{0,7}["'`]?[\w+/.~:|%-]{16}""")
_JUDGED_LENGTH = 120
_LINE_END = re.compile(r'[ \t]*(?:\r?\n|\\[rn]|$| #|"[,}]|"$)')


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


def assigned(text: str, lead: re.Match[str]) -> Span | None:
    """Find the secret in an assignment to a name, in any syntax."""
    start = name_start(lead)
    name = text[start : lead.end("name")]
    evidence = evidence_of(name)
    if evidence is NameEvidence.NOTHING or (name == "PWD" and text.startswith("/", lead.end())):
        return None
    if evidence is NameEvidence.HINT and not _LONG_VALUE.match(text, lead.end()):
        return None
    # A shell variable, a flag, a query parameter or a connection string: the value is not code.
    in_query = text[start - 1 : start] in ("?", "&", ";")
    tight = text[lead.end("name") : lead.end()] == "="
    setting = tight and (name.isupper() or name[0] == "-" or in_query)
    if setting and name.endswith("TOKEN"):
        evidence = NameEvidence.PASSWORD

    def accept(match: re.Match[str], value: str) -> bool:
        bare = match.lastgroup == "bare"
        if evidence is NameEvidence.HINT and not is_random(value):
            return False
        if bare and _is_code(text, match, setting):
            return False
        if evidence is NameEvidence.HINT:
            return (in_query and name == "key") or not DIGEST.fullmatch(value)
        if evidence is NameEvidence.TOKEN:
            return is_token(value)
        if setting:
            return len(value) > 2
        if not bare:
            return is_literal(value)
        if not WORDS.fullmatch(value) or is_token(value):
            return len(value) > 3
        return _is_plain_setting(text, start, lead, match)

    return value_at(text, lead.end(), accept)


_ABBREVIATION = re.compile(r"(?:\b|\\n)(?:[Pp]ass|pw)\W+\Z")


def after_abbreviation(text: str, lead: re.Match[str]) -> Span | None:
    """Find the value of `pass` or `pw`, which are as often a test's result or a variable."""
    if not _ABBREVIATION.search(text[max(0, lead.start() - 12) : lead.start()]):
        return None
    return value_at(text, lead.end(), lambda _, value: is_password(value))


def _is_code(text: str, match: re.Match[str], setting: bool) -> bool:
    """Whether a bare value is an expression. A seeming setting may be a keyword argument."""
    value = match.group()
    if setting and not text.startswith((",", ")"), match.end()):
        return bool(CALL.fullmatch(value))
    mixed = DIGIT.search(value) and not value.islower()
    if mixed and is_random(value) and not SECRET_WORD.search(value):
        return False
    return bool(EXPRESSION.fullmatch(value)) or (setting and value.isupper() and "_" in value)


def is_literal(value: str) -> bool:
    """Whether a quoted value is a password, and not a label, a message or another name."""
    if len(value) < 3 or value[0] in " ,)+" or value.endswith((": ", ":")):
        return False
    names_a_secret = SECRET_WORD.search(value) and not is_token(value)
    return not (names_a_secret and (value.isupper() or (" " in value and value[0].isupper())))


def _is_plain_setting(text: str, start: int, lead: re.Match[str], match: re.Match[str]) -> bool:
    """Whether a bare word is a password, as in YAML or an INI file, and not a variable or type."""
    value = match.group()
    sign = lead.string[lead.end("name") : lead.end()]
    if len(value) < 4 or value[-1] in ".:?" or (sign == ":" and text[start - 1 : start] == '"'):
        return False
    if sign == "=" and text.startswith((";", "&", " ", '"'), match.end()):
        return True
    code_like = "_" in value or not value[1:].islower()
    environment = text[start : lead.end("name")].isupper() and ":" in sign
    is_identifier = code_like and "-" not in value and not environment
    if is_identifier or not _LINE_END.match(text, match.end()):
        return False
    return ":" in sign or sign == "=" or start - line_start(lead.string, start) < 2


def argument_at(text: str, start: int) -> Span | None:
    """Return the span of a command's argument that is known to be a password."""
    return value_at(text, start, lambda match, _: not match[0].startswith("-"))


def argument(text: str, lead: re.Match[str]) -> Span | None:
    return argument_at(text, lead.end())


def secret_group(text: str, lead: re.Match[str]) -> Span | None:
    """Return the span of the match's group `secret`, unless it holds a placeholder."""
    start, end = lead.span("secret")
    return None if PLACEHOLDER.fullmatch(text[start:end][:_JUDGED_LENGTH]) else (start, end)


def named(text: str, lead: re.Match[str]) -> Span | None:
    """Return the span of the group `secret`, if the name before it and its value suggest one."""
    evidence = evidence_of(text[name_start(lead) : lead.end("name")])
    suits = _suits(evidence, text[slice(*lead.span("secret"))])
    return secret_group(text, lead) if suits else None


def _suits(evidence: NameEvidence, value: str) -> bool:
    """Whether a literal is a secret, given what its name suggests."""
    if evidence is NameEvidence.PASSWORD:
        return is_literal(value)
    if evidence is NameEvidence.TOKEN:
        return is_token(value)
    return evidence is NameEvidence.HINT and is_random(value) and not DIGEST.fullmatch(value)


def generated(text: str, lead: re.Match[str]) -> Span | None:
    """Find a named secret in syntax so loose that only a value unlike a word counts."""
    start = name_start(lead)
    if lead["pair"] and not text[max(0, start - 9) : start].rstrip("#\"'\\ ").endswith("("):
        return None
    if lead["call"] and not lead.string.startswith(("set", "with"), start):
        return None
    value = text[slice(*lead.span("secret"))]
    unlike_a_word = is_token(value) and not EXPRESSION.fullmatch(value[:_JUDGED_LENGTH])
    return named(text, lead) if unlike_a_word else None


def paired(text: str, lead: re.Match[str]) -> Span | None:
    """Find the secret in a `value` field, where an earlier field holds its name."""
    evidence = evidence_of(text[name_start(lead) : lead.end("name")])

    def accept(match: re.Match[str], value: str) -> bool:
        is_bare = match.lastgroup == "bare"
        if is_bare and _is_code(text, match, setting=False):
            return False
        if is_bare and WORDS.fullmatch(value) and not _ARGUMENT_END.match(text, match.end()):
            return False
        return _suits(evidence, value)

    return value_at(text, lead.end(), accept)


def value_first(text: str, lead: re.Match[str]) -> Span | None:
    """Find the secret in a `value` field, where the next field holds its name."""
    evidence = evidence_of(text[slice(*lead.span("name"))])
    return value_at(text, lead.end("gap"), lambda _, value: _suits(evidence, value))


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


_PROSE_WORD = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z_]+|[a-z]+(?:[-/'][a-z]+)+)[.,:;!?)\]]*")
_ARGUMENT_END = re.compile(r"""[ \t]*(?:[\r\n"'`;|&\\]|$)| +-""")
_FLAG_PROSE = re.compile(r"(?:flag|option|argument|parameter)s?|and|or|instead|is|to|with|for|the")


_SETS_NAME = re.compile(
    r"(?:\bENV|\b(?i:setenv|setx)(?: /\w)?|\bset(?: -\w+)+|CONFIG SET"
    r"|(?:config|configure|secrets?|env|vars?|variables?)[ :](?:set|put|add)(?: -[\w-]+)*)"
    r""" \\?["']?[\w.:/@-]*\Z"""
)
_ROW_START = re.compile(r"""(?:.*[|│]|[+-])?[ \t*`]*(?:[\w./]+ ?){0,3}""")
_ROW_END = re.compile(r"""[ \t]*(?:[\r\n|│;#"]|\\[nr]|$)|  |\t""")


def after_space(text: str, lead: re.Match[str]) -> Span | None:
    """Find a value that only spaces or a table's rule separate from its name."""
    name = text[(start := name_start(lead)) : lead.end("name")]
    if evidence_of(name) is NameEvidence.NOTHING:
        return None
    line = line_start(lead.string, start)
    is_flag = name.startswith("-") and not name.startswith(("--no-", "--ask-"))
    if is_flag or name in ("requirepass", "masterauth") or _SETS_NAME.search(text[line:start]):
        return _flag_argument(text, lead, name)
    if start - line > 80 or not _ROW_START.fullmatch(text, line, start):
        return None
    evidence = evidence_of(text[line : lead.end("name")].rpartition("|")[2])
    is_aligned = "\t" in lead["gap"] or lead["gap"].startswith("   ")

    def accept(match: re.Match[str], value: str) -> bool:
        if not _ROW_END.match(text, match.end() + (match.lastgroup in ("single", "double"))):
            return False
        if evidence is not NameEvidence.PASSWORD:
            return is_random(value) and _suits(evidence, value) and not _is_code(text, match, False)
        # A plain word may be a type or the next heading, unless it is long and in lower case.
        is_word = is_aligned and name.islower() and re.fullmatch("[a-z-]{10,}", value)
        return bool(is_word) or is_password(value)

    return value_at(text, lead.end(), accept)


def _flag_argument(text: str, lead: re.Match[str], name: str) -> Span | None:
    """Find the argument of `--password`, `ENV PASSWORD` and the like, except in prose."""
    evidence = evidence_of(name)

    def accept(match: re.Match[str], value: str) -> bool:
        if match.lastgroup == "bare" and len(lead["gap"]) > 1:  # A column of help text.
            return is_password(value)
        if evidence is NameEvidence.HINT:
            return is_random(value) and not DIGEST.fullmatch(value)
        if evidence is NameEvidence.TOKEN:
            return is_token(value) and value[0] != "-"
        if match.lastgroup == "bare" and _PROSE_WORD.fullmatch(value):
            word = value.isalpha() and value.islower() and not _FLAG_PROSE.fullmatch(value)
            return word and bool(_ARGUMENT_END.match(text, match.end()))
        return not value.startswith(("-", "[", "(", "env:", "file:", "pass:"))

    return value_at(text, lead.end(), accept)


def credentials(text: str, lead: re.Match[str]) -> Span | None:
    """Find the credentials that follow `Authorization:` and its scheme."""
    start, end = lead.span("secret")
    value = text[start:end]
    encoded = value.endswith("=") or (lead["scheme"] and not _PROSE_WORD.fullmatch(value))
    if (is_token(value) or encoded) and not EXPRESSION.fullmatch(value[:_JUDGED_LENGTH]):
        return None if value.isupper() and "_" in value else secret_group(text, lead)
    return None
