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
        r"(?:pass_?(?:word|wd|phrase|code)|secret|(?:^|_|db|require)(?:pass|pwd)|_pw"
        r"|(?:api|secret|secret_access|encryption|master|account|shared_access)_?key"
        rf"|(?:api|auth|access|refresh|bearer|bot)_?token){_VARIANT}$",
    ),
    (
        NameEvidence.TOKEN,
        r"(?:token|(?:^|_)auth|_pat|credentials?|secrets|(?:access|private|signing|auth|app|client"
        rf"|licen[sc]e|deploy|admin|service|session|subscription|hmac|jwt)_?key(?:_data)?){_VARIANT}$",
    ),
    (NameEvidence.HINT, r"(?:key|token|secret|password)s?(?:_|$)"),
)
_NAME_PATTERNS = [(evidence, re.compile(pattern)) for evidence, pattern in _NAMES]
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789_-"


@lru_cache(maxsize=4096)
def evidence_of(name: str) -> NameEvidence:
    words = "_".join(WORD.findall(name)).lower()
    evidence = next(
        (evidence for evidence, pattern in _NAME_PATTERNS if pattern.search(words)),
        NameEvidence.NOTHING,
    )
    if evidence is NameEvidence.HINT and name.isupper() and name.endswith("_KEY"):
        return NameEvidence.TOKEN
    return NameEvidence.HINT if name in ("pass", "PASS", "Pass") else evidence


def name_start(lead: re.Match[str]) -> int:
    """Return the position at which the name that contains the trigger begins."""
    window = max(0, lead.start() - 64)
    start = window + len(lead.string[window : lead.start()].rstrip(_NAME_CHARACTERS))
    return start + 1 if lead.string[start - 1 : start + 1] == "\\n" else start
