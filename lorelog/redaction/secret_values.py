"""Judges whether a value looks like a secret, or like a placeholder or code."""

import re

Span = tuple[int, int]

PLACEHOLDER = re.compile(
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
DIGEST = re.compile(r"(?i)(?:sha\d+[:-].*|[\da-f]{7,128}|[\da-f]{8}(?:-[\da-f]{4}){4}[\da-f]{8})")
EXPRESSION = re.compile(
    r"""(?x) [&*!@]?(?:[A-Za-z_$][\w$]{0,40}(?:\??\.|::|->))*[A-Za-z_$][A-Za-z_$]{0,40}\d{0,3}
             (?:[a-z_]{3,30})?!?[(\[<][^!@\#%^]*                             # a call or an index
    | [&*!@]?[A-Za-z_$][\w$]{0,30}(?:(?:\??\.|::|->)[A-Za-z_]{1,40}\d?)+[!?.:]?   # an attribute
    | [\w.]{0,80}(?:[a-z\d]Key|[a-z\d]Token|_key|_token)[A-Za-z_]*       # a type or a variable
    | [(\[{].* | /.{0,15} | [&*!@:-]{1,2}[A-Za-z_-]+
    """
)
CALL = re.compile(r"[A-Za-z_.]{3,60}(?:[(\[][A-Za-z_.]*\]?)+")
WORDS = re.compile(r"[A-Za-z_-]+[.:?]?")
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_OPAQUE = re.compile(r"[\w+/.~:|%-]+=*", re.ASCII)
DIGIT = re.compile(r"\d")
_FILE_NAME = re.compile(r"\.(?:pem|key|pub|p12|json|ya?ml|txt|py|[jt]s|md|csv|png|jpg)$")
_NOT_A_TOKEN = re.compile(r"[ \[(\\]|^\d+\.[\d.]+$|^\d{4}-\d\d-\d\d|^[A-Z]+(?:[_-][A-Z]+\d?)+$")
SECRET_WORD = re.compile(r"(?i)pass|pw|secret|token|key|auth|cred")


def is_random(value: str) -> bool:
    """Whether a value looks generated: it splits into short pieces, and not into words."""
    if len(value) < 16 or not _OPAQUE.fullmatch(value) or _FILE_NAME.search(value):
        return False
    pieces = WORD.findall(value)
    in_words = sum(len(piece) for piece in pieces if len(piece) > 3 and piece.isalpha())
    return len(pieces) > 5 and in_words < 0.65 * sum(map(len, pieces))


def is_token(value: str) -> bool:
    """Whether a value could be a token: long, unbroken, and no word, version or file name."""
    if len(value) < 8 or _NOT_A_TOKEN.search(value) or _FILE_NAME.search(value):
        return False
    return bool(DIGIT.search(value)) or is_random(value) or (value.isalpha() and len(value) > 23)


_SEGMENT = re.compile(r"[A-Za-z\d]+")
_UNPRONOUNCEABLE = re.compile(r"[b-df-hj-np-tv-xz]{7}|[a-z]{26}")


def is_generated(value: str) -> bool:
    """Whether a long value is scrambled: its letter case and digits alternate as no name's do."""
    segments = _SEGMENT.findall(value)
    if sum(map(len, segments)) < 14:
        return False
    changes = len(WORD.findall(value)) - len(segments)
    return (
        changes >= 0.24 * sum(map(len, segments))
        or (changes > 2 and len(re.findall(r"[a-z][A-Z]{2}|\d[a-z]|[a-z]\d", value)) > 3)
        or bool(_UNPRONOUNCEABLE.search(value))
    )


_TECHNICAL_TERM = re.compile(
    r"""(?ix) (?:base|pbkdf|sha|utf|aes|md|argon|rsa|ed|oauth|pkcs|rfc|cve|hs|rs|tls|v|\#)-?\d.*
    | \d+[+-]?(?:bit|byte|char|digit|day|hour|min|sec|ms|px)[a-z]* | [\d.:/-]+[tz\d:.]* | scram-.*
    | [a-z]+@ | [^@]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,} | [\w./-]+\.[a-z]{1,4}(?::\d+)*
    | (?-i:[A-Z]{2,6}-\d+) | [\w.-]+(?:/[\w.-]+){2,} | [\w-]+=.* | -.* | \*.*\*
    """
)
_PASSPHRASE = re.compile(r"(?:[A-Za-z]{3,}-){3,}[A-Za-z]{3,}")


def is_password(value: str) -> bool:
    """Whether a word that may as well be prose or code looks like a password."""
    if not 6 <= len(value) <= 200 or " " in value or PLACEHOLDER.fullmatch(value):
        return False
    if is_random(value) and not re.search("[./:]|(?:Key|Token)$", value):
        return True
    if EXPRESSION.fullmatch(value) or _TECHNICAL_TERM.fullmatch(value.rstrip("=")):
        return False
    has_symbol = re.search(r"[0-9]|[A-Za-z][!@#$%^&*]", value) and re.search("[A-Za-z]", value)
    return bool(has_symbol or _PASSPHRASE.fullmatch(value))
