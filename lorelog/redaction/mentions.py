"""Finds a secret-looking word near the mention of a secret, in prose, code or a command's output.

The looser the tie between the two, the more the word must look like a secret.
"""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import groupby

from lorelog.redaction.lines import LINE_BREAK, line_start
from lorelog.redaction.rule import Rule
from lorelog.redaction.secret_names import (
    NAME_TRIGGERS,
    NameEvidence,
    evidence_of,
    name_of,
    qualified,
)
from lorelog.redaction.secret_values import (
    EXPRESSION,
    ID_WORD,
    PLACEHOLDER,
    WORD,
    Span,
    is_clear_password,
    is_key,
    is_password,
    is_strong_password,
)
from lorelog.redaction.wording import KEY_WORDS, PASSWORD_WORDS

_REACH = 160
_LONGEST_WORD = 2000
# The rest of the line, and the next line that is more than a code fence or an underline.
_FOLLOWING = re.compile(
    rf"(?P<rest>[^\r\n]{{0,{_REACH}}}+)"
    rf"(?:(?:{LINE_BREAK}[ \t]{{0,40}}+(?:```\w{{0,12}}|[=-]{{3,80}}+(?!\S))?){{1,4}}+"
    r"(?:- |\(\d\) |(?:new )?value: |send )?"
    rf"""[\\"'`*]{{0,3}}+(?P<alone>[^\s,"]{{6,{_LONGEST_WORD}}}+)"""
    r"""(?:[ \t"]{0,8}+(?![^\r\n])|"(?:\}|, ?"\w+":)))?"""
)
_UNUSUAL = re.compile(
    r"[\d!@#$%^&*A-Z](?:(?<=[A-Za-z][\d!@#$%^&*])|(?<=\d)(?:[A-Za-z]|\d{5})|(?<=[a-z][_.-]\d)"
    r"|(?<=[a-z][A-Z])[a-z]?[A-Z])"
)
# Latin, Greek and Cyrillic text, up to a space, a quote, a backslash or one of `<>|`.
_WORD_PART = re.compile(rf"[!#-&(-;=?-\[\]-_a-{{}}~\xbc-\u0491]{{0,{_LONGEST_WORD}}}")
_PADDING = re.compile(
    r"(?:\*\*|[(\[,:=]|([*_])(?=\w[^\s*_]{6,200}\1))*+(?:[\w.@-]{1,40}+:(?=[^/:]))?"
)
_HEX_KEY = re.compile(r"(?i)(?:0x)?[\da-f]{64}|[\da-f]{32,128}|[\da-f]{8}(?:-?[\da-f]{4}){6}")

_VERB = (
    "is|was|to|be|as|use|try|now|still|just|currently|actually|ist|lautet|auf|es|est|é|è|jest|är"
    "|er|je|là|adalah|это|на|теперь"
)
_MARKS = r"""[\s\\"'`*(“„«‘「]*"""
_LINK = re.compile(
    rf"(?:\A[^\s\x21-\x40]*|\b(?:{_VERB})|'s|[:=>→—–是为為成了はをが는은]| [-/]){_MARKS}\Z"
)
_SAYS_OTHERWISE = re.compile(
    rf"\b(?:for|from|in|on|at|by|of|uses|via|or|the|a|user|username|pod|branch){_MARKS}\Z"
    r"|[=;{}]|[\w\"'] ?: \W*\w+\W*[:=]|, ?\W*[\w-]+\W{0,2}:"
)
_OTHER_SUBJECT = re.compile(
    r" (?:manager|policy|field|column|input|hash\w*|page|form|prompt|length|strength|rule"
    r"|validat\w+|regex|algorithm|library|feature|test|bug|authentication|reset (?!to))"
)
_NEW_CLAUSE = re.compile(r"\b(?:when|if|unless|because|while|since|where)\b")
_POINTS_BACK = re.compile(
    r""" (?:(?:as|is|<-|←|>+|\||//|#) |\((?:the|that|my|our|this)|(?<=["'], )\w+[:=] ?["'\\])"""
    r"[^,;\n]{0,36}\Z"
)
_CODE = re.compile(r"""^(?:[\\"](?! )|'(?!s )|[\](]| ?[:=]\W*[\[("'])|\w\(|^ ?=""")
_MAY_NAME_PASSWORD = re.compile(r"pass|pw|psk|cred|secret$|auth$")
_ABOUT_LOGIN = re.compile(
    r"log(?:ged|ging)? ?[io]n|sign.?in|\b(?:ssh|rdp|vpn|s?ftp|wi-?fi|sudo|root|admin|account|user)"
    r"|usu[aá]rio|benutzer|utilisateur|логин|账号|用户|@[a-z-]+\.[a-z]{2}|authenticat|connect|try "
    r"|unlock|hash|crypt"
)
_REFERENCE = re.compile(r"\w+[@#%&*][\w-]+")  # `Order#1042`
_NAME_OF_SECRET = re.compile(r"(?i)(?:[a-z]+[_-])+(?:key|token|secret|password|creds)s?[_-]?v?\d?")
_COMMAND = re.compile(r"\s*(?:\S*[$%❯>]|ps \S+>) ")


def _unusual_words(text: str, lowered: str, start: int, end: int) -> Iterator[Span]:
    """Yield the words that hold a digit or a symbol, without their punctuation or user's name."""
    while place := _UNUSUAL.search(text, start, end):
        before = _WORD_PART.match(lowered[start : place.start()][::-1])
        after = _WORD_PART.match(lowered, place.start())
        first = place.start() - (before.end() if before else 0)
        start = max(after.end() if after else 0, place.end())
        if start - first > 5 and (padding := _PADDING.match(lowered, first, start)):
            word = text[padding.end() : start].rstrip(".,;:?)]").removesuffix("**")
            word = word.removesuffix(padding[1] or "")
            yield padding.end(), padding.end() + len(word)


def _is_secret(word: str, name: str, is_linked: bool) -> bool:
    """Whether a word is a secret, given a name in lower case and whether "is" or ":" links them."""
    if len(word) < 16 and not _MAY_NAME_PASSWORD.search(name):
        return False
    if PLACEHOLDER.fullmatch(word[:120]) or _NAME_OF_SECRET.fullmatch(word[:120]):
        return False
    if _HEX_KEY.fullmatch(word):
        is_vague = evidence_of(name) is NameEvidence.HINT
        is_id = "-" in word or word.isupper() or not name.endswith(("key", "private_keys"))
        return is_linked and not (is_vague and is_id)
    if is_key(word[:120]) and (word[:8].isalnum() or not EXPRESSION.fullmatch(word[:120])):
        return is_linked or not re.fullmatch(r"[a-z]{2,8}_.*|[a-z]{3,}-[a-z\d-]*", word)
    if not _MAY_NAME_PASSWORD.search(name):
        return False
    if re.match(r"[a-z]{3,}-[a-z]{3,}-[a-z\d-]+$", word) and "pass" not in name:  # A resource.
        return False
    if is_linked and evidence_of(name) is NameEvidence.PASSWORD and "secret" not in name:
        return is_password(word) or (word.isdigit() and len(word) > 5)
    return is_clear_password(word)


def _after(name: str, start: int, text: str, lead: re.Match[str]) -> list[Span]:
    """Find the secrets that follow the mention of `name`, on its line or alone on the next."""
    lowered, end = lead.string, lead.end()
    following = _UNUSUAL.search(text, end, end + 2 * _REACH) and _FOLLOWING.match(lowered, end)
    if not following:
        return []
    spans = []
    for first, last in _unusual_words(text, lowered, end, following.end("rest")):
        if not _is_secret(text[first:last], name, is_linked=True):
            continue
        between = lowered[end:first]
        if is_strong_password(text[first:last]) and _MAY_NAME_PASSWORD.search(name):
            spans.append((first, last))
            continue
        between = re.sub(r"^ [a-z]+ = $", ": ", between)
        if ID_WORD.search(between) or _SAYS_OTHERWISE.search(between.lstrip(" \"']:=")):
            continue
        is_prose = not _CODE.search(between)
        if _OTHER_SUBJECT.match(between) and not is_key(text[first:last]):
            continue
        is_linked = is_prose and bool(_LINK.search(between)) and not _NEW_CLAUSE.search(between)
        is_string = text[first - 1] in "\"'>" and not re.search(r"(?:^|\w)\[.$", between)
        if (is_prose or is_string) and _is_secret(text[first:last], name, is_linked):
            spans.append((first, last))
    if following["alone"]:
        line = lowered[line_start(lowered, start) : following.end("rest")]
        is_linked = bool(_COMMAND.match(line)) or line.rstrip(" *").endswith((":", " is"))
        is_heading = " " in line.strip(" -#") and "=" not in line
        is_linked = is_linked or (is_heading and not following["rest"])
        for first, last in _unusual_words(text, lowered, *following.span("alone")):
            is_whole = first == following.start("alone") and text[last : last + 1] != ":"
            if (
                is_whole
                and not ID_WORD.search(line)
                and _is_secret(text[first:last], name, is_linked)
            ):
                spans.append((first, last))
    return spans


def _before(name: str, start: int, text: str, lowered: str) -> list[Span]:
    """Find the secret in "use … as the password" and "echo … > token"."""
    if not (pointer := _POINTS_BACK.search(lowered, max(0, start - 40), start)):
        return []
    line = line_start(lowered, pointer.start())
    before = text[line : pointer.start()].rstrip("\\\"'`*);, ")
    word = re.split(r"""[\s"'`]\**""", before)[-1]
    is_comment = pointer[0].startswith((" //", " #")) and text[line + len(before)] in "\\\"'"
    is_linked = len(word) == 32 or is_comment or (pointer[0].startswith(" as") and "-" in word)
    is_secret = len(word) > 7 and _is_secret(word, name, is_linked)
    if not is_secret or ID_WORD.search(lowered, line, line + len(before) - len(word)):
        return []
    return [(line + len(before) - len(word), line + len(before))]


def _near_name(text: str, lead: re.Match[str]) -> list[Span]:
    start, name = name_of(text, lead)
    name = _in_snake_case(qualified(name, start, lead.string))
    return _after(name, start, text, lead) + _before(name, start, text, lead.string)


@lru_cache(maxsize=4096)
def _in_snake_case(name: str) -> str:
    return "_".join(WORD.findall(name)).lower()


def _near_word(name: str, text: str, lead: re.Match[str]) -> list[Span]:
    return _after(name, lead.start(), text, lead)


def _strong_password(text: str, lead: re.Match[str]) -> Span | None:
    """Find a word with a password's mix of letters, digits and symbols."""
    lowered, place = lead.string, lead.start()
    for first, last in _unusual_words(text, lowered, max(0, place - 40), place + 1):
        if first < place <= last + 1 and is_strong_password(text[first:last]):
            around = lowered[max(0, first - 120) : first] + lowered[last : last + 40]
            is_vague = _REFERENCE.fullmatch(text, first, last)
            return None if is_vague and not _ABOUT_LOGIN.search(around) else (first, last)
    return None


def _by_script(words: str) -> list[str]:
    """Split words into two triggers, so that ASCII text is scanned for the ASCII ones alone."""
    groups = groupby(sorted(words.split("|"), key=str.isascii), key=str.isascii)
    return ["|".join(group) for _, group in groups]


_REST_OF_WORD = r"""(?:[\w./=-][^\s"'`(]{0,200}+|:[^\s"'`]{1,200}+)?"""
_SYMBOL_IN_WORD = r"[a-z\d][!#$@%&*](?:[a-z]*\d[a-z\d]|[a-z]+\d)|[a-z]\d+[!#$]|\d[a-z]+!"
RULES = (
    Rule("secret", NAME_TRIGGERS, _REST_OF_WORD, _near_name),
    Rule(
        "secret",
        [*_by_script(PASSWORD_WORDS), "pass show|key content"],
        "",
        partial(_near_word, "password"),
    ),
    Rule("secret", [*_by_script(KEY_WORDS), "openssl rand"], "", partial(_near_word, "token")),
    Rule("password", [_SYMBOL_IN_WORD], "", _strong_password),
)
