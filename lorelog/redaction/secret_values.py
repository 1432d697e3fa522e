"""Judges whether a value looks like a secret, or like a placeholder, a name or code."""

import re

Span = tuple[int, int]

FILLER = re.compile(
    r"[xX]{8}|[\W_](?:x{4,}|X{4,})(?:$|\.)|\*{4}|[\w-]\.\.\.|…|[-_]0{10}|EXAMPLE|<[a-z_ -]{3,40}>"
    r"|_<|\$\{|^REDACTED|(?i:(?:^|[_-])your[_-]?(?:\w+[_-])?(?:api|key|token|secret|pass))"
)
"""Found anywhere in a value, this shows that it was masked or is yet to be filled in."""
PLACEHOLDER = re.compile(
    r"""(?x) [\W_]* | \[REDACTED:[\w-]*\]?\W* | (?i:x{3,}|[\w-]{0,12}(?:x{6,}|\*{3,}|\.\.\.|…))
    | \$(?:[A-Z_][A-Z\d_]*|[a-z_][A-Za-z_.:]*|\d|[{(].*) | %[\w():.]+% | (?:%(?:\(\w+\))?[srvq]\W?)+
    | [\w:-]{0,20}(?:[$\#]?\{[\w.\[\]()'"!:\ ]*\}[\w:-]{0,20}+)+ | \{[{%].* | <[^<>]*>? | `.*
    | \#\{\w+\}\# | \[[A-Za-z_ -]+\] | __\w+__ | [\^~<>=v]{0,2}\d+\.\d+\.[\dx]+(?:[-+][\w.]+)?
    # Where a secret is kept
    | (?:~|\.\.?|\$\w+)/.* | (?:/[a-z\d_.-]+){2,}/? | /[a-z-]+ | [A-Z]:\\.* | \w+://.*
    | /(?:Users|home|root|etc|run|var|tmp|opt|usr|mnt)(?:/.*)?
    | (?:arn:|vault:|env:|file:|workspace:|npm:|projects/|(?:id|type|src)=|[\w-]+:latest$
        |ENC[\[(]|@Microsoft\.).*
    | (?i: (?:your|insert|generate|replace|enter|example|placeholder|dummy)(?:[ _-][a-z]+)+
         | change[_-]?me | [a-z_-]+[_-]here
         | (?:my|your|the)?[_-]?(?:api[_-]?key|password|token|secret)
         | pass | passwd | pwd | key | value | none | null | nil | undefined | true | false | yes
         | no | on | off | redacted | hidden | masked | required | optional | placeholder | todo
         | str | string | bytes | bool | boolean | int | any | text | inherit | unknown | object
         | incorrect | invalid | missing | expired | empty | unset | changed | include | write
         | latest | hashed | bcrypt | always | never | enabled | disabled )
    """
)
DIGEST = re.compile(
    r"(?i)sha\d+[:-].*|(?:[\w.]{1,20}[:/-]){0,8}(?:0x)?"
    r"(?:[\da-f]{7,128}|[\da-f]{8}(?:-[\da-f]{4}){4}[\da-f]{8})"
)
PUBLIC_ID = re.compile(
    r"(?:pk|pub|public|phc|cs|cus|id|sha\d+|org|user|acct|price|req|msg|evt|toolu)_"
    r"|org-|\w*_(?:id|hash)_|0x[\da-fA-F]{40}$"
)
ID_WORD = re.compile(
    r"(?<![a-z])(?:u?u?ids?|sha\d*(?:sum)?|md5\w*|md 5|hash\w*|digest|checksum|fingerprint|git|cid"
    r"|commit(?! [it])|docker run|cache\w*|public|pub|nonce|etag|address|integrity|request|trace"
    r"|version|named?|cursor|signature|gpg|guid|(?<!-)base ?64(?! -)|site ?key|page|build"
    r"|session)(?![a-z])"
)
"""A word that, in lower case before a random value, says that the value is no secret."""
EXPRESSION = re.compile(
    r"""(?x) [&*!@]?(?:[A-Za-z_$][\w$]{0,40}(?:\??\.|::|->))*[A-Za-z_$][A-Za-z_$]{0,40}\d{0,3}
             (?:[a-z_]{3,30})?!?[(\[<][^!@\#%^]*                             # a call or an index
    | [&*!@]?[A-Za-z_$][\w$]{0,30}(?:(?:\??\.|::|->)[A-Za-z_]{1,40}(?:\d[A-Za-z_]*)?)+[!?.:]?
    | [\w.]{0,80}(?:[a-z\d]Key|[a-z\d]Token|_key|_token)[A-Za-z_]*       # a type or a variable
    | &?[(\[{].* | /.{0,15} | [&*!@:-]{1,2}[A-Za-z_-]+ | 0x\w\w
    """
)
NAME = re.compile(
    r"""(?x) [a-z]{1,14}+\d{0,5}+[a-z]?(?:[._:/-]{1,2}(?:[a-z]{1,14}+\d{0,5}+|\d{1,4}+[a-z]{0,3}))+
    | [A-Z]+\d?(?:_[A-Z]+\d{0,3})+ | [A-Z]?[a-z]{2,}\d?(?:\$?[A-Z][a-z]{2,}\d?|[A-Z][a-z]){1,9}
    """
)
"""Several words, as in `gray.100`, `app-settings-v2`, `NO_AUTH` or `hashedPassword2`."""
CALL = re.compile(r"[A-Za-z_.]{3,60}(?:[(\[][A-Za-z_.]*\]?)+")
WORDS = re.compile(r"[A-Za-z_-]+[.:?]?")
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_OPAQUE = re.compile(r"[\w+/.~:|%-]+=*", re.ASCII)
DIGIT = re.compile(r"\d")
_FILE_NAME = re.compile(r"\.(?:pem|key|pub|p12|json|ya?ml|txt|py|[jt]s|md|csv|png|jpg)$")
_NOT_A_TOKEN = re.compile(r"[ \[(\\]|^\d+\.[\d.]+$|^\d{4}-\d\d-\d\d|^[A-Z]+(?:[_-][A-Z]+\d?)+$")
SECRET_WORD = re.compile(r"(?i)pass|pw|secret|token|key|auth|cred")


def words_of(name: str) -> str:
    """Return the words of a name in any style, in lower case and with spaces between them."""
    return " ".join(WORD.findall(name)).lower()


def is_random(value: str) -> bool:
    """Whether a value looks generated: it splits into short pieces, and not into words."""
    if len(value) < 16 or not _OPAQUE.fullmatch(value) or _FILE_NAME.search(value):
        return False
    pieces = WORD.findall(value)
    in_words = sum(len(piece) for piece in pieces if len(piece) > 3 and piece.isalpha())
    is_broken_up = len(pieces) > 5 and in_words < 0.65 * sum(map(len, pieces))
    is_base32 = re.fullmatch(r"(?=.*\d)[A-Z2-7]+", value)
    return bool(is_broken_up or is_base32 or is_generated(value)) and not NAME.fullmatch(value)


def is_token(value: str) -> bool:
    """Whether a value could be a token: long, unbroken, and no name, version or file name."""
    if len(value) < 8 or _NOT_A_TOKEN.search(value) or _FILE_NAME.search(value):
        return False
    if NAME.fullmatch(value) or PUBLIC_ID.match(value):
        return False
    is_long_word = value.isalpha() and len(value) > 23
    return bool(DIGIT.search(value)) or is_random(value) or is_long_word or _is_scrambled(value)


def _is_scrambled(value: str) -> bool:
    """Whether a short run of letters changes case more often than a name does."""
    has_changes = re.fullmatch(r"(?=.*[a-z][A-Z][a-z]?[A-Z])[A-Za-z]{10,}", value)
    return bool(has_changes) and not is_wordy(value) and not NAME.fullmatch(value)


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


def is_key(value: str) -> bool:
    """Whether a value is a secret even under a vague name: random, and no digest or public ID."""
    if not is_random(value) or DIGEST.fullmatch(value) or PUBLIC_ID.match(value):
        return False
    if "/" in value and re.search("[._:-]", value):  # A path, where Base64 has none of these.
        return False
    if not value.islower() and is_wordy(value):
        return False
    is_long = re.search(
        r"[A-Za-z\d]{12}|^[A-Z\d]{4,}(?:-[A-Z\d]{4,}){3,}$|[a-z][A-Z].*[a-z][A-Z]", value
    )
    return bool(is_long) and (is_generated(value) or value.isupper()) and "bcdef" not in value


def is_wordy(value: str) -> bool:
    """Whether a value is mostly words and abbreviations, as `resolveAwsSigV4Config` is."""
    lengths = [
        len(word) for word in re.findall(r"[A-Z]?[a-z]{2,}|(?<=_)[A-Z]{3,8}\d*(?=_|$)", value)
    ]
    return sum(lengths) > 0.8 * len(value) or sum(n for n in lengths if n > 4) > 0.6 * len(value)


_TECHNICAL_TERM = re.compile(
    r"""(?ix) (?:base|n?varchar|bcrypt|pbkdf|sha|utf|aes|md|argon|rsa|ed|oauth|pkcs|rfc|cve|hs|rs
              |tls|\#)-?\d[\w.+/()-]*
    | v-?\d+(?:[.-].*|[a-z]?\d*|(?:alpha|beta|rc)\d*)
    | \d+[+-]?(?:bit|byte|char|digit|day|hour|min|sec|ms|px|[kmg]i?b)[a-z]* | [\d.:/-]+[tz\d:.]*
    | [a-z]+@ | [^@]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,} | [\w./-]+\.[a-z]{1,4}(?::\d+)* | scram-.*
    | (?-i:[A-Z]{2,6}-\d+) | [\w.-]+(?:/[\w.-]+){2,} | [\w-]+=.* | -.* | \*.*\* | 1password.*
    | \S*@(?:\d+\.[\d.]+|\d\d?) | (?:issue|pr|bug|gh|ticket|build)\#\d+ | 0x[\da-f]{1,16}[ul]*
    | [?&+].*[=(].* | .*\( | \w+,\d\w* | \^[\[(].* | .*(?:\\[dsw]|\{\d+,?\d*\}).*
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
    return bool(has_symbol or _PASSPHRASE.fullmatch(value)) or _is_scrambled(value)


_UNLIKE_A_NAME = re.compile(
    r"""(?x) [!@\#$%^&*] | ^[a-z]{4,}\d\d+$ | ^[A-Z][a-z][\w-]*\d\d$ | ^[A-Z].*\d$
    | ^(?=\w*\d[A-Za-z]+\d)[^\W_]+$ | [A-Za-z](?:00|33|[0137](?<![sv].)|4(?!j))[a-z]  # l33t
    """
)
_TYPE_OR_HASH = re.compile(
    r"^\D{0,8}(?:16|32|64|128|256|512|25519)$|\]\(|^[\da-f]+$|^[A-Z\d_-]+$|[/:]|^[#@$]|^[a-z]+@[A-Za-z]"
)


_STRONG_PASSWORD = re.compile(
    r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*\w[!#$@%&*])[A-Za-z\d][\w!#$@%^&*+-]{7,39}"
)
# An escape, an object's address, a line's link, a sheet's cell, `user@host`, and an inner class.
_NOTATION = re.compile(
    r"%[\dA-Fa-f]{2}|@[\da-f]{7,8}$|#L\d|![$A-Z]{1,3}\d+$|^[a-z]+@[A-Za-z][\w-]*$|^[^!#@]*\$[\w$]+$"
)


def is_strong_password(value: str) -> bool:
    """Whether a word mixes cases, digits and symbols, and is no technical notation."""
    return bool(_STRONG_PASSWORD.fullmatch(value)) and not (
        _NOTATION.search(value) or _TECHNICAL_TERM.fullmatch(value)
    )


def is_clear_password(value: str) -> bool:
    """Whether a word looks like a password even with no "is" or colon to say so."""
    if len(value) < 8 or not is_password(value) or _TYPE_OR_HASH.search(value):
        return False
    return bool(_UNLIKE_A_NAME.search(value) and DIGIT.search(value)) or is_key(value)
