"""Tells a password that is made of words from a label, a message or a sentence about one."""

import re

from lorelog.redaction.secret_values import SECRET_WORD, WORD, Span, is_token

PASSWORD_WORDS = (
    "passwort|kennwort|contraseña|contrasena|mi clave|su clave|tu clave|la clave es|mot de passe"
    "|mdp[ :]|senha|palavra-passe|wachtwoord|hasło|haslo|lösenord|passord|salasana|adgangskode"
    "|heslo|jelsz[óa]|şifre|sifre|parola|parolă|lozinka|mật khẩu|kata sandi|парол[ьеяюі]|κωδικ[όο]ς"
    "|密码|密碼|口令|パスワード|비밀번호|비번|암호|पासवर्ड|รหัสผ่าน"
    "|סיסמ[הא]|كلمة المرور|كلمة السر|رمز عبور"
)
KEY_WORDS = (
    "schlüssel|clave|chave|chiave|clé|jeton|sleutel|klucz|anahtar|nyckel|ключ|токен"
    "|密钥|密鑰|秘钥|金鑰|令牌|トークン|apiキー|토큰|api 키"
)
_MESSAGE = re.compile(
    r"\b(?:must|should|cannot|please|enter|required|optional|invalid|incorrect|characters?"
    rf"|least|your|match|provided?|{PASSWORD_WORDS})\b"
)
_ENDS_AS_NAME = re.compile(r"(?i)(?:pass(?:word)?|secret|key|token|auth|cred(?:ential)?)s?")


def is_literal(value: str, name: str = "") -> bool:
    """Whether a value is a password, and not a label, a message or a name such as its own."""
    if len(value) < 3 or value[0] in " ,)+" or value.endswith((": ", ":")):
        return False
    lower = value.lower()
    if _MESSAGE.fullmatch(lower) or (re.search(r"\w[ |]\w", value) and _MESSAGE.search(lower)):
        return False
    if re.fullmatch(r"[A-Z][a-z']*(?: [A-Za-z',.]+){2,}[.?]", value):  # A sentence.
        return False
    if re.fullmatch(r"[A-Za-z_./:-]+", value) and (words := WORD.findall(value)):
        named = "".join(WORD.findall(name)).lower()
        repeats_name = "".join(words).lower() in (named, named.removesuffix("token"))
        is_name = (len(words) > 1 and _ENDS_AS_NAME.fullmatch(words[-1])) or (
            len(WORD.findall(name)) > 1 and "".join(words).startswith(named)
        )
        if repeats_name or (is_name and "super" not in value.lower()):
            return False
    names_a_secret = SECRET_WORD.search(value) and not is_token(value.replace(" ", ""))
    return not (names_a_secret and (value.isupper() or (" " in value and value[0].isupper())))


_GRAMMAR = (
    "an?|the|is|are|was|be|been|being|not|no|in|on|of|to|for|from|and|or|but|so|with|as|at|by|if"
    "|it|its|this|that|when|then|now|only|too|very|same|see|also|still|just|has|have|will|can|my"
    "|our|you|we|use|uses|set|sent|kept|null|none|true|false|text|string|str|user|value|default"
    "|name|file|new|await|via|per|than|here|there|never|always|pass|passwords?|secret|key|token|thanks"
    "|wrong|fine|good|bad|weak|blank|short|again"
)
_PLAIN_WORD = rf"(?!(?i:{_GRAMMAR})\b)(?:[A-Za-z][a-z]{{1,24}}+|\d{{1,4}}+)(?![\w(/'=])"
_PHRASE = re.compile(rf"{_PLAIN_WORD}(?:[ -]{_PLAIN_WORD}){{0,23}}")
_VERB_FORM = re.compile(r"(?i)\w*(?:[^e]ed|ing|ly|tten|own|where)\b")
_ADJECTIVE = re.compile(
    r"(?i)\w*(?:[ai]ble|ive|al|[ae]nt|ect|ous|[ao]ry|less|ful|ic|id|ure|ty|case|text|space|tion|ate"
    r"|lete)\b"
)
_CLAUSE_END = re.compile(r"""[.,;!)]?(?:[\r\n"]|\\n|$)|[.,;] | [#(—-]""")


def passphrase_at(text: str, start: int, shortest: int) -> Span | None:
    """Return the span of unquoted words that have no grammar, as a passphrase has none."""
    phrase = _PHRASE.match(text, start)
    if not phrase or _MESSAGE.search(phrase[0].lower()):
        return None
    count = len(re.split("[ -]", phrase[0]))
    if (count < 5 and _VERB_FORM.match(phrase[0])) or (count < 4 and _ADJECTIVE.match(phrase[0])):
        return None
    is_whole = count >= shortest and count != 2 and _CLAUSE_END.match(text, phrase.end())
    return phrase.span() if count > 3 or (is_whole and len(phrase[0]) > 7) else None
