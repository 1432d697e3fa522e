"""What secrets look like: vendors' tokens by their shapes, and the rest by their surroundings.

No expression may scan without bound and then fail, or hostile text would take quadratic time.
"""

import re
from collections.abc import Callable
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

Span = tuple[int, int]
Reader = Callable[[str, re.Match[str]], Span | None]

# Tokens: a kind, its prefixes, and what follows a prefix.

_ALNUM = "[A-Za-z0-9]"
_SHAPES = (
    ("github-token", "ghp_ gho_ ghu_ ghs_ ghr_", _ALNUM + r"{16}\w*"),
    ("github-token", "github_pat_", r"(?=\w{0,40}[A-Z\d])\w{20,}"),
    ("gitlab-token", "glpat- gldt- glrt- glptt- glcbt- gloas- glsoat-", r"[\w-]{16,}(?:\.\w+)*"),
    ("anthropic-key", "sk-ant-", r"[\w-]{16,}"),
    ("openai-key", "sk-proj- sk-svcacct- sk-admin-", r"[\w-]{16,}"),
    ("api-key", "sk-", rf"(?:[a-z\d]{{1,8}}-){{0,2}}{_ALNUM}{{20}}[\w-]*"),
    ("aws-key-id", "AKIA ASIA ABIA ACCA", r"[A-Z\d]{16,20}(?![A-Za-z\d])"),
    ("google-key", "AIza", r"[\w-]{30,}"),
    ("google-token", "ya29. GOCSPX- 1//0", r"[\w-][\w.-]{19,}"),
    ("slack-token", "xoxa- xoxb- xoxc- xoxd- xoxe- xoxp- xoxr- xoxs- xapp-", r"\d[\w%-]{10,}"),
    ("stripe-key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", _ALNUM + r"{12}[\w+/=]*"),
    ("npm-token", "npm_", _ALNUM + "{30,}"),
    ("pypi-token", "pypi-Ag", r"[\w-]{30,}"),
    ("huggingface-token", "hf_", _ALNUM + "{28,}"),
    ("sendgrid-key", "SG.", r"[\w-]{16,40}\.[\w-]{16,}"),
    ("twilio-key", "SK", r"[a-f\d]{32}\b"),
    ("vault-token", "hvs. hvb. hvr.", r"(?=[\w-]{0,40}[A-Z\d])[\w-]{20,}"),
    ("age-key", "AGE-SECRET-KEY-", r"[A-Z\d-]{20,}"),
    ("jwt", "eyJ", r"[\w-]{8,4096}+\.[\w-]{2,}(?:\.[\w-]*[\w-])*"),
    ("discord-token", "MT Mj Mz ND NT Nj Nz OD OT", r"[\w-]{21,26}\.[\w-]{6}\.[\w-]{25,}"),
    ("lorelog-code", "lorelog-", r"[a-z]{2,16}-(?i:[a-z2-7]{32,})=*"),
    ("api-key", "dop_v1_ doo_v1_ dor_v1_ shpat_ shpss_ shpca_ dapi sbp_", r"[a-f\d]{30,}"),
    ("api-key", "gsk_ xai- pplx- r8_ lin_api_ ntn_ nfp_ rubygems_ glsa_", _ALNUM + r"{28}\w*"),
    (
        "api-key",
        "dckr_pat_ tskey- sntrys_ sntryu_ ATATT PMAK- figd_ sq0atp- sq0csp- sb_secret_ dp.pt. "
        "lsv2_ nvapi- glc_ pscale_tkn_ pscale_pw_",
        r"(?=[\w-]{0,40}\d)[\w=+/-]{20,}",
    ),
)
# A token starts a word, or follows an escape: `\n`, `%3D`, `\u003d` or a terminal colour.
_WORD_START = (
    r"(?:(?<![A-Za-z\d])|(?<=\\[nrt])|(?<=%[\dA-F]{2})|(?<=\\u00\w\w)|(?<=[\[;\d]\dm)|(?<=\[[mK]))"
)
TOKENS: dict[str, tuple[str, re.Pattern[str]]] = {}
for _kind, _prefixes, _rest in _SHAPES:
    _either = "|".join(map(re.escape, _prefixes.split()))
    _shape = re.compile(f"{_WORD_START}(?:{_either}){_rest}", re.ASCII)
    TOKENS.update(dict.fromkeys(_prefixes.split(), (_kind, _shape)))
TOKEN_PREFIX = re.compile("|".join(map(re.escape, sorted(TOKENS, key=len, reverse=True))))

# Values: does this look like a secret, or like something that stands for one?

_PLACEHOLDER = re.compile(
    r"""(?x) [\W_]* | \[REDACTED:[\w-]*\]? | (?i:x{3,}|[\w-]{0,12}(?:x{6,}|\*{3,}|\.\.\.|…))
    | \$(?:[A-Z_][A-Z\d_]*|[a-z_][A-Za-z_.:]*|\d|[{(].*) | %\w+% | %(?:\(\w+\))?[srvq]
    | [\w:-]{0,20}(?:[$\#]?\{[\w.\[\]()'"!:\ ]*\}[\w:-]{0,20})+ | \{[{%].* | <[^<>]*>? | `.*
    | \[[A-Za-z_ -]+\] | (?:~|\.\.?|\$\w+)/.* | (?:/[a-z\d_.-]+){2,}/? | [A-Z]:\\.* | \w+://.*
    | (?i: (?:your|insert|replace|enter|example|placeholder|dummy)(?:[ _-][a-z]+)+
         | [a-z_-]+[_-]here | (?:my|your|the)?[_-]?(?:api[_-]?key|password|token|secret)
         | pass | passwd | pwd | key | value | none | null | nil | undefined | true | false | yes
         | no | on | off | redacted | hidden | masked | required | optional | placeholder | todo
         | str | string | bytes | bool | boolean | int | any | text | inherit )
    """
)
_DIGEST = re.compile(r"(?i)(?:sha\d+[:-].*|[\da-f]{7,128}|[\da-f]{8}(?:-[\da-f]{4}){4}[\da-f]{8})")
_EXPRESSION = re.compile(
    r"[&*!@(\[{]*(?:[A-Za-z_$][\w$]{0,40}(?:\??\.|::|->))*[A-Za-z_$][\w$]{0,40}!?[(\[<].*"
    r"|[&*!@]?[A-Za-z_$][\w$]{0,30}(?:(?:\??\.|::|->)[A-Za-z_][A-Za-z_]{0,40}\d?)+[!?.:]?"
    r"|[(\[{/].{0,15}|[(\[{].*|[&*!@:-]{1,2}[A-Za-z_-]+"
)
_WORDS = re.compile(r"[A-Za-z_-]+[.:?]?")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_OPAQUE = re.compile(r"[\w+/=.~:|%-]+", re.ASCII)
_SECRET_WORD = re.compile(r"(?i)pass|pw|secret|token|key|auth|cred")


def _is_random(value: str) -> bool:
    """Generated text falls into short pieces where a name falls into words."""
    if len(value) < 16 or not _OPAQUE.fullmatch(value):
        return False
    pieces = _WORD.findall(value)
    in_words = sum(len(piece) for piece in pieces if len(piece) > 2 and piece.isalpha())
    return len(pieces) > 5 and in_words < 0.75 * sum(map(len, pieces))


def _is_token(value: str) -> bool:
    if len(value) < 8 or " " in value:
        return False
    return (
        bool(re.search(r"\d", value)) or _is_random(value) or (value.isalpha() and len(value) > 23)
    )


# Names: how much does this name say about its value?


class _Claim(Enum):
    NOTHING = auto()
    HINT = auto()  # `key`, `token_b`: only a value that looks generated is a secret.
    TOKEN = auto()  # `token`, `DEPLOY_KEY`: a plain word is not.
    PASSWORD = auto()  # `password`, `api_key`: any literal is.


_VARIANT = r"(?:_(?:\d+|prod|production|dev|staging|test|live|old|new|value|base|b|confirmation))*"
_NAMES = (
    (
        _Claim.NOTHING,
        r"(?:public|pub|publishable|cache|primary|foreign|sort|partition|idempotency|host|gpg)_?key$"
        r"|(?:page|next|continuation|max|cancel|cancellation|[be]os|pad|unk)_?token$|^old_?pwd$"
        r"|_(?:ids?|name|file|path|dir|ur[il]|hash|digest|sha(?:_\d+)?|type|arn|ref|fingerprint)$",
    ),
    (
        _Claim.PASSWORD,
        r"(?:pass_?(?:word|wd|phrase|code)|secret|(?:^|_|db)(?:pass|pwd)"
        r"|(?:api|secret|secret_access|encryption|master|account|shared_access)_?key"
        rf"|(?:api|auth|access|refresh|bearer|bot)_?token){_VARIANT}$",
    ),
    (
        _Claim.TOKEN,
        r"(?:token|(?:^|_)auth|credentials?|secrets|(?:access|private|signing|auth|app|client"
        rf"|licen[sc]e|deploy|admin|service|session|subscription|hmac|jwt)_?key(?:_data)?){_VARIANT}$",
    ),
    (_Claim.HINT, r"(?:key|token|secret|password)s?(?:_|$)"),
)
_CLAIMS = [(claim, re.compile(pattern)) for claim, pattern in _NAMES]
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789_-"


@lru_cache(maxsize=4096)
def _claim_of(name: str) -> _Claim:
    words = "_".join(_WORD.findall(name)).lower()
    claim = next((claim for claim, pattern in _CLAIMS if pattern.search(words)), _Claim.NOTHING)
    if claim is _Claim.HINT and name.isupper() and name.endswith("_KEY"):
        return _Claim.TOKEN
    return _Claim.HINT if name in ("pass", "PASS", "Pass") else claim


def _name_start(lead: re.Match[str]) -> int:
    window = max(0, lead.start() - 64)
    start = window + len(lead.string[window : lead.start()].rstrip(_NAME_CHARACTERS))
    return start + 1 if lead.string[start - 1 : start + 1] == "\\n" else start


# Readers: given the text and a rule's lead, where is the secret?

_VALUE = re.compile(
    r"""(?x) (?:[bru@]|\"\"(?="\w))?
        (?: "(?P<double>(?:[^"\\\r\n]|\\.)*) | '(?P<single>(?:[^'\\\r\n]|\\.)*) )
      | \\{1,7}["'](?P<escaped>(?:[^"'\\\r\n]|\\[^"'\\\r\n])*)
      | (?P<bare>(?:[^\s"'`\\,;&<)}]|[,;&<)}](?=[^\s"'`\\,;&<)}/\]])(?![\w\ -]{1,30}[=:]))+)
    """
)
_JUDGED_LENGTH = 200
_LINE_END = re.compile(r"[ \t]*(?:\r?\n|\\n|$| #)")


def _value_at(text: str, start: int, accept: Callable[[re.Match[str], str], bool]) -> Span | None:
    """The quoted or bare value at `start`. It is judged by its beginning, and then taken whole."""
    sample = _VALUE.match(text, start, start + _JUDGED_LENGTH)
    if not sample:
        return None
    value = sample[sample.lastgroup or 0]
    if not accept(sample, value) or _PLACEHOLDER.fullmatch(value):
        return None
    whole = _VALUE.match(text, start) or sample
    return whole.span(whole.lastgroup or 0)


def _assigned(text: str, lead: re.Match[str]) -> Span | None:
    start = _name_start(lead)
    name = text[start : lead.end("name")]
    claim = _claim_of(name)
    if claim is _Claim.NOTHING:
        return None

    def accept(match: re.Match[str], value: str) -> bool:
        bare = match.lastgroup == "bare"
        if claim is _Claim.HINT:
            plain = _DIGEST.fullmatch(value) or (bare and _EXPRESSION.fullmatch(value))
            return _is_random(value) and not plain
        before = text[start - 1 : start]
        setting = text[lead.end("name") : lead.end()] == "=" and (
            name.isupper() or name[0] == "-" or before in ("?", "&", ";")
        )
        if not bare:
            return _is_literal(value, claim, setting)
        if _EXPRESSION.fullmatch(value) and not (setting and "(" not in value and "[" not in value):
            return False
        if claim is _Claim.TOKEN and not (setting and name.isupper()):
            return _is_token(value)
        if setting:
            return len(value) > 2
        if not _WORDS.fullmatch(value) or _is_token(value):
            return len(value) > 3
        return _is_plain_setting(text, start, lead, match)

    return _value_at(text, lead.end(), accept)


def _is_literal(value: str, claim: _Claim, setting: bool) -> bool:
    """Whether a quoted value is a secret, and not a label, a message or another name."""
    if setting:
        return len(value) > 2
    if claim is _Claim.TOKEN:
        return _is_token(value)
    if len(value) < 3 or value[0] in " ,)+" or value.endswith((": ", ":")):
        return False
    names_a_secret = _SECRET_WORD.search(value) and not _is_token(value)
    return not (names_a_secret and (value.isupper() or (" " in value and value[0].isupper())))


def _is_plain_setting(text: str, start: int, lead: re.Match[str], match: re.Match[str]) -> bool:
    """Whether a bare word is a password, as in YAML or an INI file, and not a variable or type."""
    value = match.group()
    if len(value) < 4 or not _LINE_END.match(text, match.end()):
        return False
    if "-" not in value and ("_" in value or not value.islower() or value[-1] in ".:?"):
        return False
    indent = text[max(0, start - 40) : start].rpartition("\n")[2]
    return ":" in lead["sign"] or indent == "" or text[lead.end("name") : lead.end()] == "="


def _argument(text: str, lead: re.Match[str]) -> Span | None:
    """The value of a flag that is known to take a password."""
    return _value_at(text, lead.end(), lambda _, value: not value.startswith("-"))


def _group(text: str, lead: re.Match[str]) -> Span | None:
    start, end = lead.span("secret")
    return None if _PLACEHOLDER.fullmatch(text[start:end]) else (start, end)


_PROSE_WORD = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z_]+|[a-z]+(?:[-/'][a-z]+)+)[.,:;!?)\]]*")


def _flag(text: str, lead: re.Match[str]) -> Span | None:
    start = _name_start(lead)
    name = text[start : lead.end("name")]
    claim = _claim_of(name)
    if not name.startswith("--") or name.startswith(("--no-", "--ask-")) or claim is _Claim.NOTHING:
        return None

    def accept(match: re.Match[str], value: str) -> bool:
        if claim is _Claim.HINT:
            return _is_random(value) and not _DIGEST.fullmatch(value)
        if claim is _Claim.TOKEN:
            return _is_token(value) and value[0] != "-"
        if match.lastgroup == "bare" and _PROSE_WORD.fullmatch(value):
            ends = _ARGUMENT_END.match(text, match.end())
            return bool(ends) and value.isalpha() and value.islower() and value not in _FLAG_PROSE
        return value[0] not in "-[" if value else False

    return _value_at(text, lead.end(), accept)


_ARGUMENT_END = re.compile(r"""[ \t]*(?:[\r\n"'`;|&\\]|$)| +-""")
_FLAG_PROSE = frozenset(("and", "or", "flag", "option", "argument", "instead", "is", "to", "with"))


def _spoken(text: str, lead: re.Match[str]) -> Span | None:
    claim = _claim_of(text[_name_start(lead) : lead.end("name")])

    def accept(match: re.Match[str], value: str) -> bool:
        if match.lastgroup != "bare":
            return (
                _is_literal(value, claim, False) if claim is _Claim.PASSWORD else _is_token(value)
            )
        value = value.rstrip(".:")
        if _EXPRESSION.fullmatch(value) or _PROSE_WORD.fullmatch(value):
            return False
        if claim is _Claim.PASSWORD:
            return len(value) > 5 and bool(re.search(r"\d|\w[!@#$%^&*]", value))
        return _is_random(value) and (claim is _Claim.TOKEN or not _DIGEST.fullmatch(value))

    span = None if claim is _Claim.NOTHING else _value_at(text, lead.end(), accept)
    return span and (span[0], span[0] + len(text[span[0] : span[1]].rstrip(".")))


def _credentials(text: str, lead: re.Match[str]) -> Span | None:
    """What follows `Authorization:` and its scheme."""
    start, end = lead.span("secret")
    value = text[start:end]
    encoded = value.endswith("=") or (lead["scheme"] and not _PROSE_WORD.fullmatch(value))
    if (_is_token(value) or encoded) and not _EXPRESSION.fullmatch(value[:_JUDGED_LENGTH]):
        return None if value.isupper() and "_" in value else _group(text, lead)
    return None


_KEY_LABEL = r"[A-Z\d ]{0,30}(?:PRIVATE|SECRET) KEY(?: BLOCK)? ?-{4,5}"
_KEY_BEGIN = re.compile(rf"-{{4,5}} ?BEGIN {_KEY_LABEL}$")
_KEY_END = re.compile(rf"-{{4,5}} ?END {_KEY_LABEL}")
# Between the lines of a key: breaks, quotes, line numbers, grep's file names and armour headers.
_KEY_GAP = (
    r"(?>\\{1,8}[nrt]|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]{0,200}|\d{1,6}(?![\w+/=])"
    r"""|(?<=\n)[\w./-]{1,200}(?::|-\d+-)|b(?=["'])|//\s|(?!----)[^A-Za-z\d/]){0,120}+"""
)
_BASE64 = "[A-Za-z0-9+/=]"
_KEY_LINE = re.compile(rf"{_KEY_GAP}{_BASE64}{{16,}}")
_KEY_LAST_LINES = re.compile(
    rf"(?:{_KEY_GAP}{_BASE64}{{1,80}}+){{0,4}}?{_KEY_GAP}{_KEY_END.pattern}"
    rf"""|(?:\r?\n|\\n)(?:[ \t]*\d+[\t→])?[ \t]*{_BASE64}{{1,15}}(?=$|\.\.\.|…|")"""
)


def _private_key(text: str, lead: re.Match[str]) -> Span | None:
    begin = _KEY_BEGIN.search(text, max(0, lead.start() - 50), lead.end())
    if not begin:
        return None
    end = begin.end()
    while line := _KEY_LINE.match(text, end):
        end = line.end()
    if last := _KEY_LAST_LINES.match(text, end):
        end = last.end()
    body = _KEY_END.sub("", text[begin.end() : end])
    return (begin.start(), end) if re.search(r"[A-Za-z\d]{6}", body) else None


class Rule(NamedTuple):
    """Wherever a cue occurs in the lower-cased text and `lead` matches there, `read` decides."""

    kind: str
    cues: tuple[str, ...]
    lead: re.Pattern[str]
    read: Reader


def _rule(kind: str, cues: str, lead: str, read: Reader = _group) -> Rule:
    return Rule(kind, tuple(cues.split("|")), re.compile(lead), read)


_NAME_CUES = "key|token|secret|pass|pwd|auth|credential"
_NAME = r"(?P<name>[\w-]{3,48}+)"
_QUOTE = r"""\\{0,7}["'`]"""
_SAME_COMMAND = r"(?:[^\n|;&]|(?<=\\)\n){0,300}?"
_ANNOTATION = r"(?::? [\w&\[\]]{1,20}(?: \| none)?(?= = [\"']))?"

RULES = (
    _rule("private-key", "key", r"key(?: block)? ?-{4,5}", _private_key),
    _rule(
        "url-password",
        "://",
        r"""://[^\s:/"'<>\[]{0,100}+:(?!\d{1,5}(?:[/?,]|$))"""
        r"""(?P<secret>(?:(?!://)[^\s"'@]){1,2000}+(?:@[^\s"'@/,]{0,100}+(?=@)){0,8})@(?=[\w\[${/])""",
    ),
    _rule(
        "webhook",
        "://",
        r"://(?:hooks\.slack\.com/\w{1,20}|(?:\w{1,9}\.)?discord(?:app)?\.com/api/webhooks)/"
        r"(?P<secret>[\w/-]{20,})",
    ),
    _rule(
        "authorization",
        "auth",
        rf"authorization(?:{_QUOTE}\]?)? ?[:=,][ \t]{{0,8}}(?:{_QUOTE})?"
        r"(?P<scheme>(?:bearer|basic|token|bot|apikey|negotiate|ntlm) {1,4})?"
        r"(?P<secret>[\w+/.~|:-]{6,8192}+=*)(?![(\[])",
        _credentials,
    ),
    _rule(
        "cookie",
        "cookie",
        rf"cookie(?:(?:{_QUOTE})?: ?(?:{_QUOTE})?| {_QUOTE})"
        r"""(?P<secret>[\w.-]{1,80}=(?![\s;"'$<{%\[])[^\s;"'`\\]*(?:; ?[\w.-]+=[^\s;"'`\\]*)*)""",
    ),
    _rule(
        "secret",
        _NAME_CUES,
        rf"{_NAME}(?:{_QUOTE}\]?|\*\*)?{_ANNOTATION}[ \t]{{0,40}}"
        r"(?P<sign>:=|=>|\?=|=(?![=~])|:(?!:))[ \t]{0,40}",
        _assigned,
    ),
    _rule("secret", _NAME_CUES, rf"{_NAME} (?:is|was|to):? ", _spoken),
    _rule("secret", _NAME_CUES, rf"{_NAME} ", _flag),
    _rule("password", "pass", rf"(?<=ssh)pass{_SAME_COMMAND} -p ?", _argument),
    _rule("password", "mysql", rf"mysql{_SAME_COMMAND} -p(?!\s)", _argument),
    _rule(
        "password",
        "curl",
        rf"""curl{_SAME_COMMAND} (?:-u ?|--user[ =])["']?[^\s:]{{0,100}}:(?P<secret>[^\s"']+)""",
    ),
)
