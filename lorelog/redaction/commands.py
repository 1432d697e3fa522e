"""Finds the secrets that a command takes by a short flag, by position or on standard input."""

import re
from itertools import islice

from lorelog.redaction.lines import LINE_NUMBER, line_start
from lorelog.redaction.rule import Reader, Rule
from lorelog.redaction.secret_values import PLACEHOLDER, Span, is_generated, is_password
from lorelog.redaction.value_readers import argument_at

_CONTINUATION = rf"(?:[\\^`]\r?\n|\\\\\\n){LINE_NUMBER}?"
_ARGUMENTS = re.compile(
    rf"""(?:{_CONTINUATION}|(?<=\s)(?:"[^"\n]{{0,200}}"|'[^'\n]{{0,200}}')"""
    r"|\\[^n\n]|[^\n|;&\\]|[;&](?=\w)){0,400}+"
)
_GAP = rf"""(?:(?:[ \t]|{_CONTINUATION})++|\\?["'], ?(?=\\?["']))"""
_WORD = r"""(?:\\?"[^"\n]{0,100}"|'[^'\n]{0,100}'|[^\s"'-][^\s"']*+)"""
_FLAGS = rf"(?:{_GAP}[-/][\w-]++(?!/))*+"
_FLAG_START = r"""(?<![^\s"'])"""
_NOT_A_PASSWORD = re.compile(r"\d{1,5}|[\d.]+(?::[\d.]+)+(?:/\w+)?|ort|rint0?|ath|erm|rune|[<>|].*")


def _flag(flags: str) -> str:
    """Match a flag up to its value, which may be joined to a flag of one letter."""
    return rf"{_FLAG_START}(?:{flags})(?:{_GAP}|=|(?<=\s-\w))"


def _position(skipped: int, subcommand: str = "") -> str:
    """Match up to the argument that follows `skipped` others."""
    return rf"\A{subcommand}{_FLAGS}(?:{_GAP}{_WORD}{_FLAGS}){{{skipped}}}{_GAP}"


def _after_user(flags: str, separator: str) -> str:
    """Match a flag and a user's name, up to the password that is joined to the name."""
    return (
        rf"""{_flag(flags)}(?:\\?(?P<quote>["']))?[^\s{separator}"'\[]{{0,100}}{separator}"""
        r"""(?P<secret>(?(quote)[^\r\n"'\\]|[^\s"'`\\])+)"""
    )


# Programs, and what stands before the secret among their arguments.
_PROGRAMS = (
    (r"mysql\w*|mariadb(?:-\w+)?|7z[arz]?|unrar|rar", rf"{_FLAG_START}-p(?!\s)"),
    (r"sqlcmd|bcp|osql|isql|tsql|mssql-cli|ipmitool|zip|mosquitto_[ps]ub", _flag("-P")),
    (r"mongo(?:sh|dump|restore|export|import|stat)?|cqlsh|cypher-shell|useradd", _flag("-p")),
    (r"sshpass", rf"\A(?: -v)?(?:{_GAP}\\?\"?)?{_flag('-p')}"),
    (r"(?:redis|valkey|keydb)-(?:cli|benchmark)", _flag("-a")),
    (r"ldap(?:search|add|modify|delete|whoami)|-(?:generic|internet)-password", _flag("-w")),
    (r"ldappasswd", _flag("-[was]")),
    (r"slappasswd", _flag("-s")),
    (r"ssh-keygen", _flag("-[NP]")),
    (r"plink|pscp|psftp|putty", _flag("-pw")),
    (r"openssl", r" -[kK] |\bpass:"),
    (r"security (?:unlock|create)-keychain", _flag("-p")),
    (r"security import", _flag("-P")),
    (r"freerdp|cmdkey|schtasks|signtool", rf"{_FLAG_START}(?:/p[: ]|/[rR][pP] )"),
    (r"secrets? (?:set|put|create|add)", _flag("-b|--body|--value|--data")),
    (r"secretsmanager", _flag("--secret-string")),
    (r"nuget (?:push|delete)", _flag("-k")),
    (r"curl", _after_user("-[a-zA-Z]{0,4}[uU]|--user|--proxy-user", ":")),
    (
        r"curl",
        rf"""{_flag("-u|--user")}\\?["']?(?P<secret>[\w-]{{20,200}}):(?:[xX]|api_token)?(?![\w$])""",
    ),
    (r"https?|xh", _after_user("-a|--auth", ":")),
    (r"etcdctl", _after_user("--user", ":")),
    (r"smbclient|rpcclient|smbcacls", _after_user("-U|--user", "%")),
    (r"lftp", _after_user("-u", ",")),
    (r"sqlplus|expdp|impdp|rman", r"""\A(?: -\w+)* ["']?\w+/(?P<secret>[^\s@'\\]+)"""),
    (r"htpasswd", rf"\A(?= (?:-\w+ )*-(?:\w*n\w*b|\w*b\w*n)){_position(1)[2:]}"),
    (r"htpasswd", rf"\A(?= (?:-\w+ )*-\w*b){_position(2)[2:]}"),
    (r"mosquitto_passwd", rf"\A(?= (?:-\w+ )*-b){_position(2)[2:]}"),
    (r"rabbitmqctl", _position(1, " (?:add_user|change_password|authenticate_user)")),
    (r"mysqladmin", r" password "),
    (r"encrypt_string", _position(0)),
    (r"wpa_passphrase", _position(1)),
    (r"snmp(?:walk|get|set|bulkwalk)", _flag("-[cAX]")),
    (r"snmp-server community|r[ow]community", _position(0)),
    (r"(?:password|secret|key|key-string) [05789]", r"\A (?=\S*[^a-z\s]\S{5}|\S{5}\S*[^a-z\s])"),
    (r"acl setuser", " >"),
    (r"mc (?:alias set|config host add)", _position(3)),
    (r"convertto-securestring", rf"{_position(0)}(?=\\?[\"'])"),
)
# Here the place alone does not tell, so the value must look like a password or a token.
_LOOSE_PROGRAMS = (
    (r"net user", _position(1)),
    (r"netsh", r"\bkey="),
    (r"net use", r"/user:\S+ "),
    (r"openssl passwd|mkpasswd", r"\s(?=\S+\s*\Z)"),
    (r"login|signin|authenticate|auth init", _flag("-[pPtk]")),
    (r"create secret", r"""--from-literal[= ]\\?["']?[\w.-]+="""),
    (r"user-secrets set", _position(1)),
)


def _reader(before_secret: str, loose: bool = False) -> Reader:
    def read(text: str, lead: re.Match[str]) -> list[Span]:
        start = lead.end() - (1 if text[lead.end() - 1] == " " else 2)  # Where the name ends.
        arguments = _ARGUMENTS.match(text, start)
        spans = []
        for match in islice(re.finditer(before_secret, arguments[0] if arguments else ""), 3):
            if match.groupdict().get("secret"):
                span: Span | None = (start + match.start("secret"), start + match.end("secret"))
            else:
                span = argument_at(text, start + match.end())
            if span and _may_be_secret(text[span[0] : span[1]], loose):
                spans.append(span)
        return spans

    return read


def _may_be_secret(value: str, loose: bool) -> bool:
    if PLACEHOLDER.fullmatch(value[:120]) or _NOT_A_PASSWORD.fullmatch(value):
        return False
    return not loose or is_password(value)


_USER_FLAG = re.compile(r"\s(?:-u|--user(?:name)?)[ =]?[^\s-]")
_PROMPTS_AT_BARE_FLAG = re.compile(r"mysql|mariadb|psql|pg_|docker (?!login)|compose")


def _beside_user(text: str, lead: re.Match[str]) -> Span | None:
    """Find the value of `-p` in any command that logs in, or that also names a user."""
    before = lead.string[line_start(lead.string, lead.start()) : lead.start()]
    if not re.search("-u|login", before + lead.string[lead.end() : lead.end() + 200]):
        return None
    before = re.split(r"[|;&] ", before)[-1]
    span = argument_at(text, lead.end())
    if not span or _PROMPTS_AT_BARE_FLAG.search(before):
        return None
    has_user = _USER_FLAG.search(before) or _USER_FLAG.match(lead.string, span[1])
    logs_in = " login " in before
    value = text[span[0] : span[1]]
    return span if (logs_in or has_user) and _may_be_secret(value, not logs_in) else None


def _generated_argument(text: str, lead: re.Match[str]) -> Span | None:
    """Find a token that a subcommand such as `login` takes by position."""
    span = argument_at(text, lead.end())
    value = text[span[0] : span[1]] if span else ""
    return span if re.fullmatch(r"[\w+=.-]{20,}", value) and is_generated(value) else None


def _redis_auth(text: str, lead: re.Match[str]) -> Span | None:
    before = text[line_start(lead.string, lead.start()) : lead.start()].strip()
    is_command = before == "AUTH" or before.lower().endswith("> auth")
    span = argument_at(text, lead.end()) if is_command else None
    return span if span and is_password(text[span[0] : span[1]]) else None


_ECHO = re.compile(
    r"""(?:echo(?: -\w+)?|printf(?: \\?["']?%s\\*n?\\?["']?)?) (?=[^|\n]{1,300}\|[^|\n]*\Z)"""
)


def _standard_input(text: str, lead: re.Match[str]) -> Span | None:
    """Find what is echoed into a command that reads a secret, or given to it after `<<<`."""
    if lead["here"]:
        span = argument_at(text, lead.end())
    else:
        echoes = list(_ECHO.finditer(text, max(0, lead.start() - 400), lead.start()))
        span = argument_at(text, echoes[-1].end()) if echoes else None
    if span and lead.string.endswith("chpasswd", 0, lead.start()):
        span = (max(span[0], text.find(":", *span) + 1), span[1])
    return span if span and _may_be_secret(text[span[0] : span[1]], loose=False) else None


_READS_SECRET = (
    r"sudo (?:-\w )?-k?s\b|chpasswd|(?:password|token)-stdin|passwd --stdin|with-token|kinit"
    r"|secrets? (?:set|put|create|add|versions add)"
)
RULES = (
    *(
        Rule("password", [rf"""(?:{names})(?:\.exe)?(?: |\\?["'],)"""], "", _reader(before, loose))
        for loose, programs in ((False, _PROGRAMS), (True, _LOOSE_PROGRAMS))
        for names, before in programs
    ),
    Rule("password", ["auth "], r"(?:[a-z]{1,30} )?(?=\S+(?:[\r\n]|$)|\S+\x22)", _redis_auth),
    Rule("password", [" -p "], "(?<!mkdir -p )", _beside_user),
    Rule(
        "secret",
        [r"[ .-](?:login|auth|authtoken|set-token|set-key)\b"],
        r"(?: --?[\w-]{1,30}(?:[ =]http\S{1,100})?){0,4}[ =]",
        _generated_argument,
    ),
    Rule("password", [_READS_SECRET], r"(?P<here>[^\n|<]{0,200}<<< ?)?", _standard_input),
)
