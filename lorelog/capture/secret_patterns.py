"""What secrets look like: vendors' tokens by their shapes, and the rest by their surroundings.

No expression may scan without bound and then fail, or hostile text would take quadratic time.
A group that holds a lookahead is atomic, never possessive, which Python 3.11 matches wrongly.
"""

import re
from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

Span = tuple[int, int]
Reader = Callable[[str, re.Match[str]], Span | None]

# Tokens: a kind, its prefixes, and what follows a prefix.

_ALNUM = "[A-Za-z0-9]"
_AWS_SECRET = r"[\s,:;|]{1,4}(?![a-f\d]{40})[A-Za-z\d/+]{40}(?![\w/+])"  # Unlabelled, as in a CSV.
_SHAPES = (
    ("github-token", "ghp_ gho_ ghu_ ghs_ ghr_", _ALNUM + r"{16}\w*"),
    ("github-token", "github_pat_", r"(?=\w{0,40}[A-Z\d])\w{20,}"),
    ("gitlab-token", "glpat- gldt- glrt- glptt- glcbt- gloas- glsoat-", r"[\w-]{16,}(?:\.\w+)*"),
    ("anthropic-key", "sk-ant-", r"[\w-]{16,}"),
    ("openai-key", "sk-proj- sk-svcacct- sk-admin-", r"[\w-]{16,}"),
    ("api-key", "sk-", rf"(?:[a-z\d]{{1,8}}-){{0,2}}{_ALNUM}{{20}}[\w-]*"),
    ("aws-key-id", "AKIA ASIA ABIA ACCA", rf"[A-Z\d]{{16,20}}(?!{_ALNUM})(?:{_AWS_SECRET})?"),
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
    ("telegram-token", "AA", r"(?<=\d{6}:AA)[\w-]{30,}"),
    ("bearer-token", "Bearer", r" (?=[\w-]{0,40}\d)(?P<secret>[\w.~+/-]{19,}\w=*)"),
    ("private-key", "LS0tLS1CRUdJTi", r"[A-Za-z\d]{0,16}(?:UklWQVRF|VkFURSBL|SVZBVEUg)[\w+/=]+"),
    ("lorelog-code", "lorelog-", r"[a-z]{2,16}(?:-[a-z]{2,16})?-(?i:[a-z2-7]{32,})=*"),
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
_SHAPE_BY_PREFIX = {
    prefix: (kind, rest) for kind, prefixes, rest in _SHAPES for prefix in prefixes.split()
}


@cache
def token_shape(prefix: str) -> tuple[str, re.Pattern[str]]:
    """The kind and the expression of the tokens that begin with `prefix`."""
    kind, rest = _SHAPE_BY_PREFIX[prefix]
    return kind, re.compile(_WORD_START + re.escape(prefix) + rest, re.ASCII)


def _any_of(words: Iterable[str]) -> str:
    """An alternation, longest first. `re` tries branches one by one, so they share an initial."""
    branches = []
    for initial, group in groupby(sorted(words, reverse=True), key=lambda word: word[0]):
        rests = "|".join(re.escape(word[1:]) for word in group)
        branches.append(f"{initial}(?:{rests})")
    return "|".join(branches)


TOKEN_PREFIX = re.compile(_any_of(_SHAPE_BY_PREFIX))
TOKEN_JOINTS = (".", ":", "/", "Bearer ")  # What can stand between a prefix and the long run.

# Values: does this look like a secret, or like something that stands for one?

_PLACEHOLDER = re.compile(
    r"""(?x) [\W_]* | \[REDACTED:[\w-]*\]?\W* | (?i:x{3,}|[\w-]{0,12}(?:x{6,}|\*{3,}|\.\.\.|…))
    | \$(?:[A-Z_][A-Z\d_]*|[a-z_][A-Za-z_.:]*|\d|[{(].*) | %\w+% | (?:%(?:\(\w+\))?[srvq]\W?)+
    | [\w:-]{0,20}(?:[$\#]?\{[\w.\[\]()'"!:\ ]*\}[\w:-]{0,20}+)+ | \{[{%].* | <[^<>]*>? | `.*
    | \[[A-Za-z_ -]+\] | (?:~|\.\.?|\$\w+)/.* | (?:/[a-z\d_.-]+){2,}/? | [A-Z]:\\.* | \w+://.*
    | /(?:Users|home|root|etc|run|var|tmp|opt|usr|mnt)(?:/.*)?
    | (?i: (?:your|insert|replace|enter|example|placeholder|dummy)(?:[ _-][a-z]+)+
         | [a-z_-]+[_-]here | (?:my|your|the)?[_-]?(?:api[_-]?key|password|token|secret)
         | pass | passwd | pwd | key | value | none | null | nil | undefined | true | false | yes
         | no | on | off | redacted | hidden | masked | required | optional | placeholder | todo
         | str | string | bytes | bool | boolean | int | any | text | inherit | unknown | object
         | incorrect | invalid | missing | expired | empty | unset | changed | include | write )
    """
)
_DIGEST = re.compile(r"(?i)(?:sha\d+[:-].*|[\da-f]{7,128}|[\da-f]{8}(?:-[\da-f]{4}){4}[\da-f]{8})")
_EXPRESSION = re.compile(
    r"""(?x) [&*!@]?(?:[A-Za-z_$][\w$]{0,40}(?:\??\.|::|->))*[A-Za-z_$][A-Za-z_$]{0,40}\d{0,3}
             (?:[a-z_]{3,30})?!?[(\[<][^!@\#%^]*                             # a call or an index
    | [&*!@]?[A-Za-z_$][\w$]{0,30}(?:(?:\??\.|::|->)[A-Za-z_]{1,40}\d?)+[!?.:]?   # an attribute
    | [\w.]{0,80}(?:[a-z\d]Key|[a-z\d]Token|_key|_token)[A-Za-z_]*       # a type or a variable
    | [(\[{].* | /.{0,15} | [&*!@:-]{1,2}[A-Za-z_-]+
    """
)
_CALL = re.compile(r"[A-Za-z_.]{3,60}(?:[(\[][A-Za-z_.]*\]?)+")
_WORDS = re.compile(r"[A-Za-z_-]+[.:?]?")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_OPAQUE = re.compile(r"[\w+/.~:|%-]+=*", re.ASCII)
_DIGIT = re.compile(r"\d")
_FILE_NAME = re.compile(r"\.(?:pem|key|pub|p12|json|ya?ml|txt|py|[jt]s|md|csv|png|jpg)$")
_NOT_A_TOKEN = re.compile(r"[ \[(\\]|^\d+\.[\d.]+$|^\d{4}-\d\d-\d\d|^[A-Z]+(?:[_-][A-Z]+\d?)+$")
_SECRET_WORD = re.compile(r"(?i)pass|pw|secret|token|key|auth|cred")


def _is_random(value: str) -> bool:
    """Generated text falls into short pieces where a name falls into words."""
    if len(value) < 16 or not _OPAQUE.fullmatch(value) or _FILE_NAME.search(value):
        return False
    pieces = _WORD.findall(value)
    in_words = sum(len(piece) for piece in pieces if len(piece) > 3 and piece.isalpha())
    return len(pieces) > 5 and in_words < 0.65 * sum(map(len, pieces))


def _is_token(value: str) -> bool:
    """Long enough, in one piece, and more than a word, a version number or a file's name."""
    if len(value) < 8 or _NOT_A_TOKEN.search(value) or _FILE_NAME.search(value):
        return False
    return bool(_DIGIT.search(value)) or _is_random(value) or (value.isalpha() and len(value) > 23)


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
        r"(?:public|pub|publishable|cache|foreign|sort|partition|idempotency|host|gpg)_?key$"
        r"|(?:page|next|continuation|max|cancel|cancellation|[be]os|pad|unk)_?token$|^old_?pwd$"
        r"|_(?:ids?|name|file|path|dir|ur[il]|hash|digest|sha(?:_\d+)?|type|arn|ref|length|endpoint|fingerprint)$",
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
    """Where the name that holds the cue begins."""
    window = max(0, lead.start() - 64)
    start = window + len(lead.string[window : lead.start()].rstrip(_NAME_CHARACTERS))
    return start + 1 if lead.string[start - 1 : start + 1] == "\\n" else start


# Readers: given the text and a rule's lead, where is the secret?

_VALUE = re.compile(
    r"""(?x) (?:[bru@]|\"\"(?="\w))?
        (?: "(?P<double>(?:[^"\\\r\n]+|\\.)*) | '(?P<single>(?:[^'\\\r\n]+|\\.)*) )
      | \\{1,7}["'](?P<escaped>(?:[^"'\\\r\n]+|\\[^"'\\\r\n])*)
      | `(?P<ticked>[^\s`]+)`
      # Closing punctuation is part of a bare value unless the value or the next name ends there.
      | (?P<bare>(?:[^\s"'`\\,;&<)}]+
                  |[,;&<)}](?=[^\s"'`\\,;&<)}/\]:.{])(?![\w\ -]{1,30}[=:]))+)
    """
)
_LONG_VALUE = re.compile(r"""b?\\{0,7}["'`]?[\w+/.~:|%-]{16}""")
_JUDGED_LENGTH = 120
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
    """The value that is given to a name, in any syntax."""
    start = _name_start(lead)
    name = text[start : lead.end("name")]
    claim = _claim_of(name)
    if claim is _Claim.NOTHING or (name == "PWD" and text.startswith("/", lead.end())):
        return None
    if claim is _Claim.HINT and not _LONG_VALUE.match(text, lead.end()):
        return None
    # A shell variable, a flag, a query parameter or a connection string: the value is not code.
    in_query = text[start - 1 : start] in ("?", "&", ";")
    tight = text[lead.end("name") : lead.end()] == "="
    setting = tight and (name.isupper() or name[0] == "-" or in_query)
    if setting and name.endswith("TOKEN"):
        claim = _Claim.PASSWORD

    def accept(match: re.Match[str], value: str) -> bool:
        bare = match.lastgroup == "bare"
        if claim is _Claim.HINT and not _is_random(value):
            return False
        if bare and _is_code(text, match, setting):
            return False
        if claim is _Claim.HINT:
            return (in_query and name == "key") or not _DIGEST.fullmatch(value)
        if claim is _Claim.TOKEN:
            return _is_token(value)
        if setting:
            return len(value) > 2
        if not bare:
            return _is_literal(value)
        if not _WORDS.fullmatch(value) or _is_token(value):
            return len(value) > 3
        return _is_plain_setting(text, start, lead, match)

    return _value_at(text, lead.end(), accept)


def _is_code(text: str, match: re.Match[str], setting: bool) -> bool:
    """Whether a bare value is an expression. A seeming setting may be a keyword argument."""
    value = match.group()
    if setting and not text.startswith((",", ")"), match.end()):
        return bool(_CALL.fullmatch(value))
    mixed = _DIGIT.search(value) and not value.islower()
    if mixed and _is_random(value) and not _SECRET_WORD.search(value):
        return False
    return bool(_EXPRESSION.fullmatch(value)) or (setting and value.isupper() and "_" in value)


def _is_literal(value: str) -> bool:
    """Whether a quoted value is a password, and not a label, a message or another name."""
    if len(value) < 3 or value[0] in " ,)+" or value.endswith((": ", ":")):
        return False
    names_a_secret = _SECRET_WORD.search(value) and not _is_token(value)
    return not (names_a_secret and (value.isupper() or (" " in value and value[0].isupper())))


def _is_plain_setting(text: str, start: int, lead: re.Match[str], match: re.Match[str]) -> bool:
    """Whether a bare word is a password, as in YAML or an INI file, and not a variable or type."""
    value = match.group()
    sign = text[lead.end("name") : lead.end()]
    if len(value) < 4 or value[-1] in ".:?":
        return False
    if sign == "=" and text.startswith((";", "&", " ", '"'), match.end()):
        return True
    code_like = "_" in value or not value[1:].islower()
    environment = text[start : lead.end("name")].isupper() and ":" in sign
    if not _LINE_END.match(text, match.end()) or (
        code_like and "-" not in value and not environment
    ):
        return False
    return ":" in sign or sign == "=" or text[start - 1 : start] in ("", "\n")


def _after(command: str, read: Reader) -> Reader:
    """`read`, but only for a flag of a command that matches `command`."""
    pattern = re.compile(rf"(?:{command})\b(?:[^\n|;&]|(?<=\\)\n)*\Z")
    words = [re.split(r"\W", choice)[0] for choice in command.split("|")]

    def read_after(text: str, lead: re.Match[str]) -> Span | None:
        before = lead.string[max(0, lead.start() - 400) : lead.start()]
        place = max(before.rfind(word) for word in words)
        found = place >= 0 and pattern.match(before, place)
        return read(text, lead) if found and not text[lead.start()].isupper() else None

    return read_after


def _argument(text: str, lead: re.Match[str]) -> Span | None:
    """The value of a flag that is known to take a password."""
    return _value_at(text, lead.end(), lambda _, value: not value.startswith("-"))


def _group(text: str, lead: re.Match[str]) -> Span | None:
    """The lead's own group `secret`."""
    start, end = lead.span("secret")
    return None if _PLACEHOLDER.fullmatch(text[start:end][:_JUDGED_LENGTH]) else (start, end)


def _named(text: str, lead: re.Match[str]) -> Span | None:
    """The lead's group `secret`, as far as the name before it vouches for it."""
    claim = _claim_of(text[_name_start(lead) : lead.end("name")])
    value = text[slice(*lead.span("secret"))]
    if claim is _Claim.PASSWORD:
        secret = _is_literal(value)
    elif claim is _Claim.TOKEN:
        secret = _is_token(value)
    else:
        secret = claim is _Claim.HINT and _is_random(value) and not _DIGEST.fullmatch(value)
    return _group(text, lead) if secret else None


def _generated(text: str, lead: re.Match[str]) -> Span | None:
    """As `_named`, where the syntax is so loose that only a value unlike a word counts."""
    start = _name_start(lead)
    if lead["pair"] and not text.endswith(("('", '("', "( '", '( "'), 0, start):
        return None
    if lead["call"] and not lead.string.startswith(("set", "with"), start):
        return None
    value = text[slice(*lead.span("secret"))]
    unlike_a_word = _is_token(value) and not _EXPRESSION.fullmatch(value[:_JUDGED_LENGTH])
    return _named(text, lead) if unlike_a_word else None


_NETRC_LOGIN = re.compile(r"(?:\bmachine\s+\S+|\bdefault)\s+(?:login\s+\S+\s+)?password$")


def _netrc(text: str, lead: re.Match[str]) -> Span | None:
    before = lead.string[max(0, lead.start() - 200) : lead.end("name")]
    entry = "machine" in before or "login" in before
    match = entry and _NETRC_LOGIN.search(before)
    return _argument(text, lead) if match and ("login" in match[0] or "." in match[0]) else None


_PROSE_WORD = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z_]+|[a-z]+(?:[-/'][a-z]+)+)[.,:;!?)\]]*")
_MEASURE = re.compile(r"(?i)(?:base|pbkdf|sha|utf|aes|md|argon)-?\d|\d+-(?:bit|byte|char|digit)")
_ARGUMENT_END = re.compile(r"""[ \t]*(?:[\r\n"'`;|&\\]|$)| +-""")
_FLAG_PROSE = re.compile(r"(?:flag|option|argument|parameter)s?|and|or|instead|is|to|with|for|the")


def _flag(text: str, lead: re.Match[str]) -> Span | None:
    """The argument of `--password` and its like, unless the flag is only talked about."""
    name = text[_name_start(lead) : lead.end("name")]
    if not name.startswith("-") or name.startswith(("--no-", "--ask-")):
        return None
    claim = _claim_of(name)

    def accept(match: re.Match[str], value: str) -> bool:
        if claim is _Claim.HINT:
            return _is_random(value) and not _DIGEST.fullmatch(value)
        if claim is _Claim.TOKEN:
            return _is_token(value) and value[0] != "-"
        if match.lastgroup == "bare" and _PROSE_WORD.fullmatch(value):
            word = value.isalpha() and value.islower() and not _FLAG_PROSE.fullmatch(value)
            return word and bool(_ARGUMENT_END.match(text, match.end()))
        return not value.startswith(("-", "[", "("))

    return None if claim is _Claim.NOTHING else _value_at(text, lead.end(), accept)


def _spoken(text: str, lead: re.Match[str]) -> Span | None:
    """What a sentence says that a password is."""
    claim = _claim_of(text[_name_start(lead) : lead.end("name")])

    def accept(match: re.Match[str], value: str) -> bool:
        if match.lastgroup not in ("bare", "ticked") and claim is _Claim.PASSWORD:
            return _is_literal(value)
        value = value.rstrip(".:")
        if _EXPRESSION.fullmatch(value) or _PROSE_WORD.fullmatch(value) or _MEASURE.match(value):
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
_KEY_EDGE = re.compile(rf"-{{4,5}} ?(?:(?P<begin>BEGIN)|END) {_KEY_LABEL}$")
_KEY_END = re.compile(rf"-{{4,5}} ?END {_KEY_LABEL}")
# Between the lines of a key: breaks, quotes, line numbers, grep's file names and armour headers.
_KEY_GAP = (
    r"(?>(?:\\{1,8}[nrt]|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]{0,200}|\d{1,6}(?![\w+/=])"
    r"""|(?<=\n)[\w./][\w./-]{0,200}(?::|-\d+-)|b(?=["'])|//\s|(?!----)[^A-Za-z\d/]){0,120})"""
)
_BASE64 = "[A-Za-z0-9+/=]"
_KEY_LINE = re.compile(rf"{_KEY_GAP}{_BASE64}{{16,}}")
_KEY_LAST_LINES = re.compile(
    rf"(?:{_KEY_GAP}{_BASE64}{{1,80}}+){{0,4}}?{_KEY_GAP}-?{_KEY_END.pattern}"
    rf"""|(?:\r?\n|\\n)(?:[ \t]*\d+[\t→])?[ \t]*{_BASE64}{{1,15}}(?=$|\.\.\.|…|")"""
)
# Read backwards from an END line: up to two short lines, then the full ones.
_REVERSED_LINE = rf"(?>(?:\s|n\\|(?<=[\t→])\d+|→){{1,60}})(?:(?!n\\){_BASE64})"
_KEY_TAIL = re.compile(rf"(?:{_REVERSED_LINE}{{1,39}}){{0,2}}(?:{_REVERSED_LINE}{{40,}})+")
_LONGEST_KEY = 16384


def _private_key(text: str, lead: re.Match[str]) -> Span | None:
    """A key block, or as much of it as is there. A BEGIN or END line alone is only a mention."""
    edge = _KEY_EDGE.search(text, max(0, lead.start() - 60), lead.end())
    if not edge:
        return None
    if not edge["begin"]:
        window = max(0, edge.start() - _LONGEST_KEY)
        window = max(window, text.rfind("-----", window, edge.start()))
        tail = _KEY_TAIL.match(text[window : edge.start()][::-1])
        return (edge.start() - tail.end(), edge.end()) if tail else None
    end = edge.end()
    while line := _KEY_LINE.match(text, end):
        end = line.end()
    has_body = end > edge.end()
    if last := _KEY_LAST_LINES.match(text, end):
        end = last.end()
        has_body = has_body or bool(re.search(r"MII|[A-Za-z]\d|\d[A-Za-z]|\w=", last[0]))
    return (edge.start(), end) if has_body else None


# Rules: the secrets that are known by their surroundings.


class Rule(NamedTuple):
    """Where `lead` matches right after a cue, both in the lower-cased text, `read` decides."""

    kind: str
    cues: tuple[str, ...]
    lead: re.Pattern[str]
    read: Reader


def _rule(kind: str, cues: tuple[str, ...], lead: str, read: Reader = _group) -> Rule:
    return Rule(kind, cues, re.compile(lead), read)


# Each cue is one more scan of the text. So they are few, and each starts with a rare literal.
_KEY = (r"k(?:ey|(?<=tok)en|(?<=cook)ie)",)  # key, token, cookie
_PASSWORD = (r"p(?:ass|wd)",)
_SECRET = (r"cre(?:t|dential)",)
_AUTH = (r"uth(?<=auth)",)
_URL = (r"://(?=[^\s:?@]{0,2000}+[:?@]|hooks\.|(?:\w{1,9}\.)?discord)",)
_SHORT_FLAG = (r"-(?<=\s-)(?=[apu]|-user)",)
_ANY_NAME = _KEY + _PASSWORD + _SECRET + _AUTH

_NAME = r"(?P<name>[\w-]{0,48}+)"
_QUOTE = r"""\\{0,7}["'`]"""
_IN_FLAG = r"(?<=[_-]...)|(?<=[_-]....)|(?<=[_-].....)|(?<=[_-]......)|(?<=-auth.....)"
_ANNOTATION = r"(?::? [\w&\[\]]{1,20}(?: \| none)?(?= = [\"']))?"
_IN_URL = r"""(?:[^\s"':]|:(?!//))"""

RULES = (
    _rule("private-key", _KEY, r"(?: block)? ?-{4,5}", _private_key),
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
        _credentials,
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
        r"(?::=|=>|\?=|=(?![=~])|:(?!:|\d+:)(?:\*\*(?= ))?)[ \t]{0,40}(?:[|>]-?\r?\n {1,40})?",
        _assigned,
    ),
    # <name>value</name>, key="name" value="value", and `name: NAME` above `value: value`
    _rule(
        "secret",
        _ANY_NAME,
        rf"{_NAME}(?:>(?:<!\[cdata\[)?(?=[^<\n]{{1,2000}}+</)"
        rf"|(?:{_QUOTE},?)?\s{{1,40}}(?:{_QUOTE})?value(?:(?:{_QUOTE})?: ?(?:{_QUOTE})?|={_QUOTE}))"
        r"""(?P<secret>(?:[^"'<\\\r\n\]]|\](?!\]>)){1,2000})""",
        _named,
    ),
    # define("NAME", "value"), setPassword("value"), and `aws configure set name value`
    _rule(
        "secret",
        _ANY_NAME,
        rf"""{_NAME}(?:(?P<pair>["'], ?["'])|(?P<call>\(["'])| ["']| (?=[\w+/=-]{{20}}))"""
        r"""(?P<secret>[^\s"'`\\,;]{8,2000}+)(?!["'](?: ?:|,))""",
        _generated,
    ),
    _rule(
        "secret",
        _ANY_NAME,
        rf"{_NAME}(?: (?:for|of|on)(?: [\w.@-]{{1,40}}){{1,4}}?)? (?:is(?: now)?|was|to):? ",
        _spoken,
    ),
    _rule("secret", _PASSWORD, r"(?P<name>word) (?=[a-z]{3,40}+\d)", _spoken),
    _rule("secret", _ANY_NAME, rf"(?:{_IN_FLAG}){_NAME} ", _flag),
    _rule("password", _PASSWORD, r"(?P<name>word)[ \t]{1,8}(?=\S)", _netrc),
    _rule("password", _PASSWORD, r"(?<=with pass)word (?=')", _argument),
    _rule(
        "password",
        _SHORT_FLAG,
        r"p(?!\s|\d+:\d|(?:rint0?|ath|erm|rune)\b)",
        _after(r"mysql\w*|mariadb", _argument),
    ),
    _rule("password", _PASSWORD, r"(?<=sshpass)(?: -v)? -p ?", _argument),
    _rule(
        "password",
        _SHORT_FLAG,
        r"p (?!\d+:\d)",
        _after(r"docker login|podman login|az login|mongo\w*", _argument),
    ),
    _rule("password", _SHORT_FLAG, r"a ", _after("redis-cli", _argument)),
    _rule(
        "password",
        _SHORT_FLAG,
        r"""(?:u ?|-user[ =])(?P<quote>["'])?[^\s:]{0,100}:"""
        r"""(?P<secret>(?(quote)[^\r\n"']|[^\s"'`]){1,2000})""",
        _after("curl", _group),
    ),
)
