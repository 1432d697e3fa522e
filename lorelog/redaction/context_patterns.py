"""Lists the patterns that recognise a secret by the text around it."""

import re
from typing import NamedTuple

from lorelog.redaction.private_keys import private_key
from lorelog.redaction.value_readers import (
    Reader,
    after_command,
    argument,
    assigned,
    before_address,
    credentials,
    flag,
    generated,
    in_sentence,
    named,
    netrc,
    of_sql_user,
    secret_group,
)


class ContextPattern(NamedTuple):
    """A rule: where `lead` matches after a trigger, in lower case, `read` finds the secret."""

    kind: str
    triggers: tuple[str, ...]
    lead: re.Pattern[str]
    read: Reader


def _rule(
    kind: str, triggers: tuple[str, ...], lead: str, read: Reader = secret_group
) -> ContextPattern:
    return ContextPattern(kind, triggers, re.compile(lead), read)


# Each trigger is one more scan of the text. So they are few, and each starts with a rare literal.
_KEY = (r"k(?:ey|(?<=tok)en|(?<=cook)ie)",)  # key, token, cookie
_PASSWORD = (r"p(?:ass|wd|w(?<=_pw)|at(?<=_pat)\b)",)
_SECRET = (r"cre(?:t|dential)",)
_AUTH = (r"uth(?<=auth)",)
_URL = (r"://(?=[^\s:?@]{0,2000}+[:?@]|hooks\.|(?:\w{1,9}\.)?discord)",)
_SHORT_FLAG = (r"-(?<=\s-)(?=[abpu]|-user|-body)",)
_IDENTIFIED = (r"fied (?<=identified )",)
_GO_DSN = (r"@tcp\(",)
_ANY_NAME = _KEY + _PASSWORD + _SECRET + _AUTH

_NAME = r"(?P<name>[\w-]{0,48}+)"
_QUOTE = r"""\\{0,7}["'`]"""
_IN_FLAG = r"(?<=[_-]...)|(?<=[_-]....)|(?<=[_-].....)|(?<=[_-]......)|(?<=-auth.....)"
_IN_DIRECTIVE = r"(?<=requirepass)|(?<=env pass)|(?<=env token)|(?<=env secret)"
_ON_THE_NEXT_LINE = r"""[|>]-?\r?\n {1,40}|\r?\n[ \t]{1,40}(?=["'][^\s"']{8,2000}+["'](?!:))"""
_ANNOTATION = r"(?::? [\w&\[\]]{1,20}(?: \| none)?(?= = [\"']))?"
_IN_URL = r"""(?:[^\s"':]|:(?!//))"""

RULES = (
    _rule("private-key", _KEY, r"(?: block)? ?-{4,5}", private_key),
    _rule(
        "url-password",
        _URL,
        r"""[^\s:/"'<>\[]{0,100}+:(?!\d{1,5}[/?,])"""
        r"""(?P<secret>(?>(?:[^\s"'@:]|:(?!//)){1,2000})"""
        # A further `@` is the password's own, unless a host's name comes before it.
        r"""(?:@(?:[^\s"'@/,]{0,100}+|[^\s"'@/,.:]{0,40}+/[^\s"'@,]{1,60}+)(?=@)){0,8})"""
        r"@(?=[\w\[${/])",
    ),
    _rule("url-password", _URL, r"(?=[a-z]*\d)(?P<secret>[a-z\d]{32,200}+)@"),
    _rule(
        "url-secret",
        _URL,
        r"""[\w.:-]{1,260}+[^\s"':?]{0,2000}+(?=\?)"""
        rf"{_IN_URL}{{0,2000}}?[?&](?:sig|(?:x-amz-|x-goog-)?signature|code|jwt|session_?id)="
        r"(?=[a-z_-]{0,40}[\d%])(?P<secret>[\w%+/=.~-]{16,})",
    ),
    _rule(
        "webhook",
        _URL,
        r"(?:hooks\.slack\.com/\w{1,20}|(?:\w{1,9}\.)?discord(?:app)?\.com/api/webhooks)/"
        r"(?P<secret>[\w/-]{20,})",
    ),
    _rule(
        "authorization",
        _AUTH,
        rf"orization(?:(?:{_QUOTE}\]?)? ?[:=][ \t]{{0,8}}(?:{_QUOTE})?"
        rf"|{_QUOTE}, ?{_QUOTE}(?=\w+ ))"
        r"(?P<scheme>(?:bearer|basic|token|bot|api-?key|negotiate|ntlm) {1,4})?"
        r"(?P<secret>[\w+/.~|-]{6,8192}+(?::[\w+/.~|-]++)?=*+)(?![(\[])",
        credentials,
    ),
    _rule(
        "cookie",
        _KEY,
        rf"(?<=cookie)(?:(?:{_QUOTE})?: ?(?:{_QUOTE})?| {_QUOTE})"
        r"""(?P<secret>[\w.-]{1,80}=(?![\s;"'$<{%\[])[^\s;"'`\\]*(?:; ?[\w.-]+=[^\s;"'`\\]*)*)""",
    ),
    # name = value
    _rule(
        "secret",
        _ANY_NAME,
        rf"{_NAME}(?:{_QUOTE}\]?|\*\*)?{_ANNOTATION}[ \t]{{0,40}}"
        r"(?::=|=>|\?=|=(?![=~])|:(?!:|\d+:)(?:\*\*(?= ))?)[ \t]{0,40}"
        rf"(?:{_ON_THE_NEXT_LINE})?",
        assigned,
    ),
    # <name>value</name>, key="name" value="value", and `name: NAME` above `value: value`
    _rule(
        "secret",
        _ANY_NAME,
        rf"{_NAME}(?:>(?:<!\[cdata\[)?(?=[^<\n]{{1,2000}}+</)"
        rf"|(?:{_QUOTE},?)?\s{{1,40}}(?:{_QUOTE})?value(?:(?:{_QUOTE})?: ?(?:{_QUOTE})?|={_QUOTE}))"
        r"""(?P<secret>(?:[^"'<\\\r\n\]]|\](?!\]>)){1,2000})""",
        named,
    ),
    # define("NAME", "value"), setPassword("value"), and `aws configure set name value`
    _rule(
        "secret",
        _ANY_NAME,
        rf"""{_NAME}(?:(?P<pair>["'], ?["'])|(?P<call>\(["'])| ["']| (?=[\w+/=-]{{20}}))"""
        r"""(?P<secret>[^\s"'`\\,;]{8,2000}+)(?!["'](?: ?:|,))""",
        generated,
    ),
    _rule(
        "secret",
        _ANY_NAME,
        rf"{_NAME}(?: (?:for|of|on)(?: [\w.@-]{{1,40}}){{1,4}}?)? (?:is(?: now)?|was|to):? ",
        in_sentence,
    ),
    _rule("secret", _PASSWORD, r"(?P<name>word) (?=[a-z]{3,40}+\d)", in_sentence),
    _rule("secret", _ANY_NAME, rf"(?:{_IN_FLAG}|{_IN_DIRECTIVE}){_NAME} ", flag),
    _rule("password", _PASSWORD, r"(?P<name>word)[ \t]{1,8}(?=\S)", netrc),
    _rule("password", _PASSWORD, r"(?<=with pass)word (?=')", argument),
    _rule("password", _PASSWORD, r"word (?=')", of_sql_user),
    _rule("password", _IDENTIFIED, r"""(?:with \w{1,40} )?by (?=["'])""", of_sql_user),
    _rule("password", _GO_DSN, "", before_address),
    _rule(
        "password",
        _SHORT_FLAG,
        r"p(?!\s|\d+:\d|(?:rint0?|ath|erm|rune)\b)",
        after_command(r"mysql\w*|mariadb", argument),
    ),
    _rule("password", _PASSWORD, r"(?<=sshpass)(?: -v)? -p ?", argument),
    _rule(
        "password",
        _SHORT_FLAG,
        r"p (?!\d+:\d)",
        after_command(r"docker login|podman login|registry login|az login|mongo\w*", argument),
    ),
    _rule("secret", _SHORT_FLAG, r"(?:b|-body)[ =]", after_command("secret set", argument)),
    # The name and the password that Python's HTTP clients take.
    _rule(
        "password",
        _AUTH,
        r"""(?:(?<=basicauth)| ?= ?)\((?P<quote>["'])[^\s"']{1,100}+(?P=quote), ?(?=["'])""",
        argument,
    ),
    _rule("password", _SHORT_FLAG, r"a ", after_command("redis-cli", argument)),
    _rule(
        "password",
        _SHORT_FLAG,
        r"""(?:u ?|-user[ =])(?P<quote>["'])?[^\s:]{0,100}:"""
        r"""(?P<secret>(?(quote)[^\r\n"']|[^\s"'`]){1,2000})""",
        after_command("curl", secret_group),
    ),
)
