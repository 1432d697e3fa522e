"""Judges how strongly a variable's name suggests that its value is a secret."""

import re
from enum import Enum, auto
from functools import lru_cache

from lorelog.redaction.secret_values import WORD


class NameEvidence(Enum):
    NOTHING = auto()
    HINT = auto()  # `key`, `token_b`: only a value that looks generated is a secret.
    TOKEN = auto()  # `token`, `DEPLOY_KEY`: a plain word is not.
    PASSWORD = auto()  # `password`, `api_key`: any literal is.


NAME_TRIGGERS = [
    r"key(?:\b|[^bcfmnpw\W])",  # Not `keyboard`, `keyword` and the like.
    r"token(?:\b|[^is\W])",
    r"(?:api|auth|access)_?tokens",
    r"pass(?:\b|[^ei\W])",
    r"auth\b",
    r"pw|psk|_pat\b",
    "secret",
    "cred",
    "kennwort|senha|contrasena|wachtwoord",
]
"""Each name that suggests a secret holds one of these."""
NAME_REST = r"(?P<name>[\w-]{0,48}+)"

_VARIANT = r"(?:_(?:\d+|prod|production|dev|staging|test|live|old|new|value|base|b|confirmation))*"
_NAMES = (
    (
        NameEvidence.NOTHING,
        r"(?:public|pub|publishable|cache|foreign|sort|partition|idempotency|host|gpg)_?key$"
        r"|(?:page|next|continuation|max|cancel|cancellation|[be]os|pad|unk)_?token$|^old_?pwd$"
        r"|_(?:ids?|name|file|path|dir|ur[il]|hash|digest|sha(?:_\d+)?|type|arn|ref|length|endpoint|fingerprint)$",
    ),
    (
        NameEvidence.PASSWORD,
        r"(?:pass_?(?:word|wd|phrase|code)|secret|(?:^|_|root|bind)pw|psk|pre_?shared_?key"
        r"|(?:^|_|db|require|store|key|admin|root|user|ssh|smtp)(?:pass|pwd)|masterauth"
        r"|passwort|kennwort|senha|contrasena|wachtwoord|secret_string"
        r"|(?:api|secret|secret_access|encryption|master|account|shared_access)_?key"
        rf"|(?:api|auth|access|refresh|bearer|bot)_?token){_VARIANT}$",
    ),
    (
        NameEvidence.TOKEN,
        r"(?:token|(?:^|_)auth|_pat|credentials?|creds|secrets|(?:access|private|signing|auth|app|client"
        rf"|licen[sc]e|deploy|admin|service|session|subscription|hmac|jwt|application|consumer|write|unseal|recovery"
        rf"|routing|integration|storage|primary_access|secondary_access)_?key(?:_data)?){_VARIANT}$",
    ),
    (NameEvidence.HINT, r"(?:key|token|secret|password)s?(?:_|$)"),
)
_NAME_PATTERNS = [(evidence, re.compile(pattern)) for evidence, pattern in _NAMES]
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789_-"


@lru_cache(maxsize=4096)
def evidence_of(name: str) -> NameEvidence:
    words = "_".join(WORD.findall(name)).lower()
    if name in ("secret_id", "VAULT_SECRET_ID"):  # The one ID that is a credential.
        return NameEvidence.TOKEN
    evidence = next(
        (evidence for evidence, pattern in _NAME_PATTERNS if pattern.search(words)),
        NameEvidence.NOTHING,
    )
    if evidence is NameEvidence.HINT and name.isupper() and name.endswith("_KEY"):
        return NameEvidence.TOKEN
    return NameEvidence.HINT if name in ("pass", "PASS", "Pass", "pw") else evidence


_NAME = re.compile(NAME_REST, re.ASCII)
# After a weak name: syntax, or else something like a token among the next words.
_WORTH_READING = re.compile(
    r"""[\r\n"'`\\|│,;\t>(=]|  |:\s*[\r\n|>]| +[-\\|│]|</"""
    r"|(?:[^\r\n\w]{1,40}+\w{0,15}+){0,10}?[^\r\n\w]{1,40}+(?:[a-z_]{0,15}+\d{1,15}+[a-z]|[a-z_]{1,15}+\d|\d{8}|\w{16})",
    re.ASCII,
)


def may_name_secret(text: str, lowered: str, position: int) -> bool:
    """Whether the name around a trigger's end is worth any rule's time. Most are not."""
    name = _NAME.match(lowered, position)
    if not name:
        return False
    end = name.end()
    evidence = evidence_of(text[name_start(name) : end])
    if evidence is NameEvidence.NOTHING:
        return False
    return evidence is NameEvidence.PASSWORD or bool(_WORTH_READING.match(lowered, end))


def name_start(lead: re.Match[str]) -> int:
    """Return the position at which the name that contains the trigger begins."""
    window = max(0, lead.start() - 64)
    return window + len(lead.string[window : lead.start()].rstrip(_NAME_CHARACTERS))
