"""Judges whether a value looks like a secret, or like a placeholder or code."""

import re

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
