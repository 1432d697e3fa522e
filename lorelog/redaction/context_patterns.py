"""Lists the patterns that recognise a secret by the text around it."""

from collections.abc import Sequence

from lorelog.redaction.lines import LINE_BREAK
from lorelog.redaction.private_keys import private_key
from lorelog.redaction.rule import Reader, Rule
from lorelog.redaction.secret_names import NAME_REST as _NAME
from lorelog.redaction.secret_names import NAME_TRIGGERS as _ANY_NAME
from lorelog.redaction.structured_files import (
    kubernetes_secret,
    netrc_entry,
    pgpass_entry,
    table_column,
)
from lorelog.redaction.value_readers import (
    after_abbreviation,
    after_space,
    argument,
    assigned,
    before_address,
    credentials,
    generated,
    named,
    of_sql_user,
    paired,
    secret_group,
    value_first,
)


def _rule(kind: str, triggers: Sequence[str], lead: str, read: Reader = secret_group) -> Rule:
    return Rule(kind, triggers, lead, read)


_URL = ["://"]
_QUOTE = r"""\\{0,7}["'`]"""
_ON_THE_NEXT_LINE = (
    rf"[|>]-?{LINE_BREAK} {{1,40}}|<<-?[a-z]{{3,8}}{LINE_BREAK} {{0,40}}"
    rf"""|{LINE_BREAK}[ \t]{{1,40}}(?=\\?["'][^\s"']{{8,2000}}+["'](?!:)"""
    r"""|(?=[a-z]{0,40}\d)[^\s:=("']{8,200}+(?:[\r\n"]|$))"""
)
# The fields between a name and its value, which end where the next name begins.
_OTHER_FIELDS = r"""(?:(?!(?<!/)(?:name|key)\\?["']?\s?[:=>]|--name|[}(]|- \w+:)[\s\S]){0,300}?"""
_VALUE_FIELD = (
    r"""(?:(?:(?<![\w.-])|(?<=parameter)|(?<=\d-))(?:value|default)"""
    r"""(?:\\?["'])? {0,20}(?::|=>?) {0,20}"""
    r"|--value[ =]|<(?:value|string)>)"
)
_UP_TO_NAME = (
    rf"""(?P<gap> ?)[^\r\n{{}}]{{1,300}}?(?:{LINE_BREAK}|,)[\s"\\]{{0,40}}(?:name|key)"""
    rf"""(?:{_QUOTE})?: ?(?:{_QUOTE})?(?P<name>[\w./-]{{1,100}})"""
)
_ANNOTATION = r"(?::? [\w&\[\]]{1,20}(?: \| none)?(?= = \\?[\"']))?"
_IN_URL = r"""(?:[^\s"':]|:(?!//))"""

RULES = (
    _rule("private-key", ["key(?: block)? ?----"], "-?", private_key),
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
        r"(?:hooks\.slack\.com/\w{1,20}|(?:\w{1,9}\.)?discord(?:app)?\.com/api/webhooks"
        r"|[\w-]{1,60}\.webhook\.office\.com/\w{1,20}|hooks\.zapier\.com/hooks/catch)/"
        r"(?P<secret>[\w/@-]{20,})",
    ),
    _rule(
        "authorization",
        ["authorization"],
        rf"(?:(?:{_QUOTE}\]?)? ?[:=][ \t]{{0,8}}(?:{_QUOTE})?"
        rf"|{_QUOTE}, ?{_QUOTE}(?=\w+ ))"
        r"(?P<scheme>(?:bearer|basic|token|bot|api-?key|negotiate|ntlm) {1,4})?"
        r"(?P<secret>[\w+/.~|-]{6,8192}+(?::[\w+/.~|-]++)?=*+)(?![(\[])",
        credentials,
    ),
    _rule(
        "cookie",
        ["cookie"],
        rf"(?:(?:{_QUOTE})?: ?(?:{_QUOTE})?| {_QUOTE})"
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
    _rule("secret", [r"""(?:pass|pw)\\?["']? ?[:=]"""], " ?", after_abbreviation),
    # <name>value</name>
    _rule(
        "secret",
        _ANY_NAME,
        rf"{_NAME}>(?:<!\[cdata\[)?(?=[^<\n]{{1,2000}}+</)"
        r"""(?P<secret>(?:[^<\r\n\]]|\](?!\]>)){1,2000})""",
        named,
    ),
    # A name in one field and the value in another: Kubernetes, ECS, SSM, Terraform, XML
    _rule(
        "secret",
        _ANY_NAME,
        rf"""{_NAME}(?=\\?["']|[\r\n]|, ?(?:parameter)?value| +(?:--|\\)|</|:[\r\n])"""
        rf"{_OTHER_FIELDS}{_VALUE_FIELD}",
        paired,
    ),
    _rule("secret", [r"""(?:- |\{\s*\\?")value\\?"?:"""], _UP_TO_NAME, value_first),
    _rule(
        "password", [r"""type=\\?["']password"""], rf"[^<>]{{0,200}}? value=(?={_QUOTE})", argument
    ),
    _rule("secret", ["securestring"], rf"{_OTHER_FIELDS}{_VALUE_FIELD}", argument),
    # define("NAME", "value"), setPassword("value"), and `aws configure set name value`
    _rule(
        "secret",
        _ANY_NAME,
        rf"{_NAME}(?:(?P<pair>{_QUOTE}, ?{_QUOTE})|(?P<call>\({_QUOTE})| {_QUOTE}"
        r"| (?=[\w+/=-]{20}))"
        r"""(?P<secret>[^\s"'`\\,;]{8,2000}+)(?!\\?["'](?: ?:|,))""",
        generated,
    ),
    # Flags, directives and the rows of a table
    _rule(
        "secret",
        _ANY_NAME,
        rf"""{_NAME}(?:\\?["'`]|\*\*)?(?P<gap>[ \t]{{0,60}}+[|│][ \t]{{0,60}}+|[ \t]{{1,60}}+)"""
        r"(?![=:{(]|[a-z]{1,12}+ [a-z])",
        after_space,
    ),
    _rule(
        "secret",
        _ANY_NAME,
        rf"""{_NAME}[ "`*\\]{{0,60}}+"""
        r"""(?:[|│,;\t][\w |│,;\t"`*\\/#-]{0,300}+|(?<=  )[\w ]{1,300}+)?"""
        r"(?=[\r\n])",
        table_column,
    ),
    _rule("secret", [r"""kind\\?"?: ?\\?["']?secret\b"""], "", kubernetes_secret),
    _rule("password", ["password"], r"(?P<name>)[ \t]{1,8}(?=\S)", netrc_entry),
    _rule(
        "password",
        [r":(?:\d{4,5}|\*):[\w*-]+:[\w*.@-]+:"],
        r"""(?P<secret>[^\s"'`]{3,200}+)(?![^\r\n"'`]{0,2}\w)""",
        pgpass_entry,
    ),
    # The hashes of htpasswd and shadow files, which a guess can be tested against.
    _rule(
        "password",
        [r":(?:\$(?:apr1|2[aby]|[156y]|argon2id?)\$|\{s?sha\})"],
        r"(?P<secret>[\w./$+=,]{20,300})",
    ),
    # Postfix's sasl_passwd
    _rule(
        "password", [r"\]:(?:25|465|587)\b"], r"""[ \t]+[^\s:]{1,100}:(?P<secret>[^\s"']{4,200})"""
    ),
    _rule("password", ["password"], r"(?<=with password) (?=')", argument),
    _rule("password", ["password"], r"(?: for \S{1,100})? (?:= n?)?(?=')", of_sql_user),
    _rule("password", ["identified "], r"(?:with \w{1,40} )?by ", of_sql_user),
    _rule("password", [r"@tcp\("], "", before_address),
    _rule("password", [r"jdbc:oracle:\w+:"], r"\w{1,60}/(?P<secret>[^\s@]{1,200})@"),
    # The name and the password that HTTP, SMTP and FTP clients take.
    _rule(
        "password",
        [r"(?:basic_?auth|\.login|(?:network|password)credentials?|auth ?= ?)\("],
        r"""(?P<quote>\\?["'])[^\s"'\\]{1,100}+(?P=quote), ?(?=\\?["'])""",
        argument,
    ),
)
