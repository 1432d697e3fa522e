"""Finds the secrets that a sentence states, in English and other common languages."""

import re
from functools import partial

from lorelog.redaction.rule import Rule
from lorelog.redaction.secret_names import (
    NAME_REST,
    NAME_TRIGGERS,
    NameEvidence,
    evidence_of,
    name_start,
)
from lorelog.redaction.secret_values import DIGEST, Span, is_password, is_random
from lorelog.redaction.value_readers import is_literal, value_at

_PASSWORD_WORDS = (
    "passwort|kennwort|contrase[ñn]a|mot de passe|senha|palavra-passe|wachtwoord|has[łl]o"
    "|lösenord|salasana|adgangskode|heslo|jelszó|şifre|parola|mật khẩu|kata sandi"
    "|парол[ьея]м?|密码|密碼|口令|パスワード|비밀번호|비번|암호|पासवर्ड|كلمة المرور"
)
_KEY_WORDS = (
    "schlüssel|clave|chave|chiave|clé|jeton|sleutel|klucz|ключ|токен"
    "|密钥|密鑰|秘钥|金鑰|令牌|トークン|apiキー|토큰|api 키"
)
_VERB = "is|was|to|be|as|ist|lautet|auf|es|est|é|è|jest|är|er|on|je|là|adalah|это|на|[—–→-]|->|=>"
_ADVERB = "now|still|just|currently|actually|jetzt|ahora|agora|maintenant|теперь"
_PARTICLE = r"[是为為成はをが는은:=]"
_UNLIKE_A_WORD = r"""(?=[^\s\d!@#$%^&*]{0,40}+[\d!@#$%^&*]|\\?["'`“„«‘「]|[\w-]{16})"""
# What stands between the name and the value: "… for the staging database is now …".
_LINK = (
    rf"""(?:(?: [^\s,;:=(){{}}]{{1,60}}(?<![.?!])){{0,7}}?"""
    rf"(?:(?: (?:{_VERB})|'s)(?: (?:{_ADVERB}))?:? | ?: )"
    rf"|[^\x00-\x7f]{{0,12}} ?{_PARTICLE}[ 、]?(?!\d+:)){_UNLIKE_A_WORD}"
)
_NO_LINK = rf"(?P<unlinked> ?){_UNLIKE_A_WORD}"


def _stated(evidence: NameEvidence, text: str, lead: re.Match[str]) -> Span | None:
    is_linked = lead.groupdict().get("unlinked") is None
    is_verb = is_linked and lead[0].endswith(" ") and not lead[0].endswith(": ")

    def accept(match: re.Match[str], value: str) -> bool:
        is_quoted = match.lastgroup not in ("bare", "ticked")
        if is_quoted and is_verb and evidence is NameEvidence.PASSWORD and len(lead[0]) < 12:
            return is_literal(value)
        value = value if is_quoted else value.rstrip(".:?")
        if evidence is NameEvidence.PASSWORD:
            return is_password(value)
        is_token = is_random(value) and is_password(value)
        return is_token and (evidence is NameEvidence.TOKEN or not DIGEST.fullmatch(value))

    span = value_at(text, lead.end(), accept)
    return span and (span[0], span[0] + len(text[span[0] : span[1]].rstrip(".")))


def _after_name(text: str, lead: re.Match[str]) -> Span | None:
    """Find the secret after an English name, which may be two words, as "API key" is."""
    start = name_start(lead)
    name = text[start : lead.end("name")]
    if name.lower() == "key" and text[start - 1 : start] == " ":
        name = " ".join([*text[max(0, start - 16) : start].split()[-1:], name])
    evidence = evidence_of(name)
    if evidence is NameEvidence.NOTHING or name.startswith("-") or lead.end() == lead.end("name"):
        return None
    # After "secret" and "API key" come names and references as often as values.
    if evidence is NameEvidence.PASSWORD and not re.search(r"(?i)pass|pw|secret$", name):
        evidence = NameEvidence.TOKEN
    if name.lower().endswith("secret") and lead.groupdict().get("unlinked") is not None:
        evidence = NameEvidence.TOKEN
    return _stated(evidence, text, lead)


_BEFORE_NAME = re.compile(r"""(?<![^\s"'`])(\S{6,200}?)["'`]? (?:as|is|for) (?:[\w-]+ ){0,3}\Z""")


def _before_name(text: str, lead: re.Match[str]) -> Span | None:
    """Find the secret in "use … as the password"."""
    name = lead.start() - len("password")
    window = max(0, name - 120)
    if not re.search(r" (?:as|is|for) (?:the|my|your|our|a|its) ", lead.string[window:name]):
        return None
    match = _BEFORE_NAME.search(text, window, name)
    value = match[1].lstrip("\"'`") if match else ""
    # So many names of products hold a digit that this takes a symbol or a second digit too.
    if match and is_password(value) and re.search(r"\d.*[!@#$%&*]|[!@#$%&*].*\d|[a-z]\d\d", value):
        return match.end(1) - len(value), match.end(1)
    return None


_as_password = partial(_stated, NameEvidence.PASSWORD)
_as_token = partial(_stated, NameEvidence.TOKEN)
RULES = (
    Rule("secret", NAME_TRIGGERS, NAME_REST + _LINK, _after_name),
    Rule("secret", NAME_TRIGGERS, NAME_REST + _NO_LINK, _after_name),
    Rule("secret", [_PASSWORD_WORDS], rf"(?:\\?[\"'])?{_LINK}", _as_password),
    Rule("secret", [_PASSWORD_WORDS], _NO_LINK, _as_password),
    Rule("secret", [_KEY_WORDS], _LINK, _as_token),
    Rule("secret", [_KEY_WORDS], _NO_LINK, _as_token),
    Rule("secret", ["password"], r"(?![\w-]| (?!for|to|on|and|when|in)[a-z])", _before_name),
    # "user ana pass …"
    Rule("secret", [r"user(?:name)?:? [\w.@-]+,? (?:and )?(?:pass|pw)\b"], _NO_LINK, _as_password),
    Rule("secret", [r"pw\b"], rf"(?<!\wpw)(?:{_LINK}|{_NO_LINK})", _as_password),
    # "log in as admin / …", "credentials: admin:…"
    Rule(
        "secret",
        ["log ?in|sign in|cred"],
        r"(?:s|entials)?(?: [a-z]{1,20}){0,4}?(?::| is| are| as| with) "
        r"[\w.@-]{2,60}+(?P<unlinked> ?/ ?|:(?!//))",
        _as_password,
    ),
)
