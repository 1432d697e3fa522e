"""Judges how strongly a variable's name suggests that its value is a secret."""

import re
from enum import Enum, auto
from functools import lru_cache

from lorelog.redaction.secret_values import ID_WORD, WORD, words_of


class NameEvidence(Enum):
    NOTHING = auto()
    HINT = auto()  # `key`, `token_b`: only a value that looks generated is a secret.
    TOKEN = auto()  # `token`, `DEPLOY_KEY`: a plain word is not.
    PASSWORD = auto()  # `password`, `api_key`: any literal is.


NAME_TRIGGERS = [
    r"key(?:\b|[^bcfmnpw\W])",  # Not `keyboard`, `keyword` and the like.
    r"token(?:$|[^is ]| (?:[^c]|c[^o]|co[^u]))",  # Not `tokenizer`, `tokens` or "token count".
    r"(?:api|auth|access)_?tokens",
    # Not "passed", "the tests pass." or "pass it on".
    r"pass(?:[^ei.,)\n ]| (?:[^a-z]|[a-z]+(?:[^a-z\s.,]|\.\w)|is |for ))",
    r"[_bent]pass\b",
    r"auth\b",
    r"pw|psk|_pat\b",
    "secret",
    "cred|bearer|_cookie",
    "_salt|pepper|mnemonic|seed_?phrase|totp",
    "kennwort|senha|contrasena|wachtwoord|sifre|parola",
]
"""Each name that suggests a secret holds one of these. Their rules start at the name's end."""

_VARIANT = r"(?:_(?:\d+|prod|production|dev|staging|test|live|old|new|value|base|b|confirmation))*"
_NAMES = (
    (
        NameEvidence.NOTHING,
        r"(?:public|pub|publishable|site|cache|restore|foreign|sort|partition|idempotency|host|gpg"
        r"|kms|object|socket|dedupe?|s_3|row|lookup|lock|query|content|blob)_?key(?:_token)?$|^old_?pwd$|^(?:existing|error|err|hint|label|msg|title|invalid|forgot)_|(?:tls|pull|password|credentials?)_secret$"
        r"|(?:page|next|continuation|max|cancel|cancellation|[be]os|pad|unk|request|change"
        r"|creation|idempotency|design|sync)_?token$"
        r"|_(?:ids?|name|file|path|dir|ur[il]|hash|digest|sha(?:_\d+)?|type|arn|ref|length"
        r"|endpoint|fingerprint|address|prefix)$",
    ),
    (
        NameEvidence.PASSWORD,
        r"(?:pass_?(?:word|wd|phrase|code)|secret|(?:^|_|root|bind)pw|psk|pre_?shared_?key"
        r"|(?:^|_|db|require|store|key|admin|root|user|ssh|smtp)(?:pass|pwd)|masterauth"
        r"|passwort|kennwort|senha|contrasena|wachtwoord|sifre|parola|secret_string"
        r"|mnemonic|(?:seed|recovery)_?phrase"
        r"|(?:api|secret|secret_access|encryption|master|account|shared_access)_?key"
        rf"|(?:api|auth|access|refresh|bearer|bot)_?token){_VARIANT}$",
    ),
    (
        NameEvidence.TOKEN,
        r"(?:token|(?:^|_)auth|_pat|credentials?|creds|secrets|_salt|pepper|totp(?:_seed)?|bearer"
        r"|(?:erlang|session|auth|release)_cookie"
        r"|(?:access|private|priv|signing|auth|app|client|licen[sc]e|deploy|admin|service|session"
        r"|subscription|hmac|jwt|application|consumer|write|unseal|recovery|routing|integration"
        rf"|storage)_?key(?:_data)?|api_?keys){_VARIANT}$",
    ),
    (NameEvidence.HINT, r"(?:key|token|secret|password|passwd)s?(?:_|$)"),
)
_NAME_PATTERNS = [(evidence, re.compile(pattern)) for evidence, pattern in _NAMES]
_HAS_AN_ID = re.compile(
    r"\b(?:zone|account|tenant|project|database|db|release|rev|revision|ref|tag|image|data|client"
    r"|mint|program|wallet|contract|owner|sheet|folder|file|cert|expected|publishable)\b"
)
_NAME_REST = re.compile(r"[\w-]{0,60}", re.ASCII)
# A marker's kind, a part of an ARN, a URL's login, a reference to a vault, and a test's result.
_NOT_A_NAME = re.compile(r"(?:\[REDACTED:|:\d{12}:|://\w+:|vault:|--- )\Z")
_SCRAMBLED = re.compile(
    r"[A-Z\d](?:(?<=\d)[A-Za-z]{1,9}\d|(?<=[a-z][A-Z])[a-z]?[A-Z]|(?<=[A-Z]\d)[A-Z])"
)
_MIXED = re.compile(r"[\d!@#$%^&*](?:(?<=[A-Za-z].)|(?<=\d)[A-Za-z]{3}|(?<=[a-z][_-]\d))")
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789_-"


@lru_cache(maxsize=4096)
def evidence_of(name: str) -> NameEvidence:
    words = "_".join(WORD.findall(name)).lower()
    # The one ID that is a credential, and a flag that as often takes a secret's name.
    if name in ("secret_id", "VAULT_SECRET_ID", "--secret"):
        return NameEvidence.TOKEN
    evidence = next(
        (evidence for evidence, pattern in _NAME_PATTERNS if pattern.search(words)),
        NameEvidence.NOTHING,
    )
    if evidence is NameEvidence.HINT and name.isupper() and name.endswith("KEY"):
        return NameEvidence.TOKEN
    return NameEvidence.HINT if name in ("pass", "PASS", "Pass", "signingkey") else evidence


def names_an_id(name: str) -> bool:
    """Whether a name says that its random value is public."""
    words = words_of(name)
    return bool(ID_WORD.search(words) or _HAS_AN_ID.search(words))


def name_of(text: str, lead: re.Match[str]) -> tuple[int, str]:
    """Return where the name before a rule's lead begins, and the name."""
    start = _name_start(lead.string, lead.start())
    return start, text[start : lead.start()]


def _name_start(lowered: str, end: int) -> int:
    window = end - 96 if end > 96 else 0
    return window + len(lowered[window:end].rstrip(_NAME_CHARACTERS))


def qualified(name: str, start: int, lowered: str) -> str:
    """Return a bare "key" or "token" with the word that tells its kind, as in "API key"."""
    if name.lower() not in ("key", "token") or lowered[start - 1 : start] != " ":
        return name
    words = lowered[max(0, start - 32) : start].rpartition("\n")[2].split()
    return " ".join(["cache" if "cache" in words else "".join(words[-1:]), name])


def secret_name_end(text: str, lowered: str, position: int) -> int | None:
    """Return where the name around `position` ends, if the name suggests a secret."""
    rest = _NAME_REST.match(lowered, position)
    start, end = _name_start(lowered, position), rest.end() if rest else position
    name = text[start:end]
    evidence = evidence_of(qualified(name, start, lowered))
    if evidence is NameEvidence.NOTHING:
        return None
    # Vague names are frequent, so one search for a generated value spares them all the rules.
    if evidence is NameEvidence.HINT:
        sign = _MIXED if "pass" in name.lower() else _SCRAMBLED
        if not sign.search(text, max(0, start - 80), end + 320):
            return None
    return None if _NOT_A_NAME.search(text, max(0, start - 24), start) else end
