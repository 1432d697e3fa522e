"""Lists the patterns that recognise a secret by the text around it."""

from lorelog.redaction.lines import LINE_BREAK
from lorelog.redaction.named_values import (
    after_space,
    assigned,
    named,
    next_literal,
    paired,
    value_first,
)
from lorelog.redaction.private_keys import private_key
from lorelog.redaction.rule import Rule
from lorelog.redaction.secret_names import NAME_TRIGGERS as _ANY_NAME
from lorelog.redaction.structured_files import (
    kubernetes_secret,
    netrc_entry,
    pgpass_entry,
    table_column,
)
from lorelog.redaction.value_readers import (
    argument,
    before_address,
    credentials,
    in_path,
    key_of_32_bytes,
    of_sql_user,
    session_cookie,
)

_URL = ["://"]
_QUOTE = r"""\\{0,7}["'`]"""
_ON_THE_NEXT_LINE = (
    rf"[|>]-?{LINE_BREAK} {{1,40}}|<<-?[a-z]{{3,8}}{LINE_BREAK} {{0,40}}"
    rf"""|{LINE_BREAK}[ \t]{{1,40}}(?=\\?["'][^\s"']{{8,2000}}+["'](?!:))"""
)
_CONVERSION = r"""(?:new )?[\w.:\[\]]{0,30}?(?:bytes?|str|string|from|secret|some)\((?=\\?["'])"""
# The fields between a name and its value, which end where the next name begins.
_OTHER_FIELDS = (
    r"""(?:(?!(?<![/-])(?:name|key)\\?["']?\s?[:=>]|--name|[}(]|- \w+:)[\s\S]){0,300}?"""
)
_VALUE_FIELD = (
    r"""(?:(?:(?<![\w.-])|(?<=parameter)|(?<=\d-))(?:value|default)"""
    r"""(?:\\?["'])? {0,20}(?::|=>?) {0,20}"""
    r"|--value[ =]|<(?:(?:\w{1,20}-)?value|string)>)"
)
_UP_TO_NAME = (
    rf"""(?P<gap> ?)[^\r\n{{}}]{{1,300}}?(?:{LINE_BREAK}|,)[\s"\\]{{0,40}}(?:name|key)"""
    rf"""(?:{_QUOTE})?: ?(?:{_QUOTE})?(?P<name>[\w./-]{{1,100}})"""
)
_ANNOTATION = r"(?:\[\d{0,3}\]|:? [\w&\[\]]{1,20}(?: \| none)?(?= = \\?[\"']))?"
_IN_URL = r"""(?:[^\s"':]|:(?!//))"""
# A key follows the API's version or a word such as `hooks`. On an API's host or an RPC node, it
# follows anything but a collection, such as `users/`.
_BEFORE_KEY_IN_PATH = (
    r"(?:[\w.:/-]{1,200}?/(?:v\d|[\w-]{0,20}hooks?|key|token|secret|(?:reset-)?password|reset|invite)"
    r"|(?=[\w.:-]{0,60}(?:/?api|rpc|mainnet|node|ping|hook|packages|repo))[\w.-]{1,100}+"
    r"(?:/(?!tx|block)[\w-]{1,19}+(?<!s)){0,3})/"
)

RULES = (
    Rule("private-key", ["key(?: block)? ?----"], "-?", private_key),
    Rule(
        "url-password",
        _URL,
        r"""[^\s:/"'<>\[]{0,100}+:(?!\d{1,5}[/?,])"""
        r"""(?P<secret>(?>(?:[^\s"'@:]|:(?!//)){1,2000})"""
        # A further `@` is the password's own, unless a host's name comes before it.
        r"""(?:@(?:[^\s"'@/,]{0,100}+|[^\s"'@/,.:]{0,40}+/[^\s"'@,]{1,60}+)(?=@)){0,8})"""
        r"@(?=[\w\[${/])",
    ),
    Rule("url-password", _URL, r"(?=[a-z]*\d)(?P<secret>[a-z\d]{32,200}+)@"),
    Rule(
        "url-secret",
        _URL,
        r"""[\w.:-]{1,260}+[^\s"':?]{0,2000}+(?=\?)"""
        rf"{_IN_URL}{{0,2000}}?[?&](?:sig|(?:x-amz-|x-goog-)?signature|code|jwt|appid|sid)="
        r"(?=[a-z_-]{0,40}[\d%])(?P<secret>[\w%+/=.~-]{16,})",
    ),
    Rule("url-secret", _URL, _BEFORE_KEY_IN_PATH + r"(?P<secret>[\w-]{20,200}+)(?!\.\w)", in_path),
    Rule("url-secret", ["/private-"], r"(?P<secret>[\da-f]{32})/"),
    Rule(
        "url-secret", ["rtmps?://"], r"[\w.:-]{1,100}/\w{1,20}/(?P<secret>(?=[a-z_-]*\d)[\w-]{16,})"
    ),
    Rule(
        "webhook",
        _URL,
        r"(?:hooks\.slack\.com/\w{1,20}|(?:\w{1,9}\.)?discord(?:app)?\.com/api/webhooks"
        r"|[\w-]{1,60}\.webhook\.office\.com/\w{1,20}|hooks\.zapier\.com/hooks/catch)/"
        r"(?P<secret>[\w/@-]{20,})",
    ),
    Rule(
        "authorization",
        ["authorization"],
        rf"(?:(?:{_QUOTE}\]?)? ?[:=][ \t]{{0,8}}(?:{_QUOTE})?"
        rf"|{_QUOTE}, ?{_QUOTE}(?=\w+ ))"
        r"(?P<scheme>(?:bearer|basic|token|bot|api-?key|negotiate|ntlm) {1,4})?"
        r"(?P<secret>[\w+/.~|-]{6,8192}+(?::[\w+/.~|-]++)?=*+)(?![(\[])",
        credentials,
    ),
    Rule(
        "cookie",
        ["cookie"],
        rf"(?:(?:{_QUOTE})?: ?(?:{_QUOTE})?| {_QUOTE})"
        r"""(?P<secret>[\w.-]{1,80}=(?![\s;"'$<{%\[])[^\s;"'`\\]*(?:; ?[\w.-]+=[^\s;"'`\\]*)*)""",
    ),
    Rule(
        "cookie",
        [r"(?:session(?:_?id)?|sessid|\.sid)=[\w%]"],
        r"(?P<secret>[\w%.+/-]{19,2000}+)",
        session_cookie,
    ),
    # name = value
    Rule(
        "secret",
        _ANY_NAME,
        rf"(?:{_QUOTE}\]?|\*\*)?{_ANNOTATION}[ \t]{{0,40}}"
        r"(?::=|%3d|=>|\?=|=(?![=~])|:(?![:?+-]|\d+:)(?:\*\*(?= ))?)[ \t]{0,40}"
        rf"(?:{_ON_THE_NEXT_LINE}|{_CONVERSION})?",
        assigned,
    ),
    # A fallback, a comparison or a typed-in value: `NAME || "value"`, `${NAME:-value}`
    Rule(
        "secret",
        _ANY_NAME,
        rf"(?:(?:(?:{_QUOTE})?\]?{_QUOTE}[\])]{{1,2}})?"
        r"(?: ?(?:\|\||\?[?:]|or|<-|===?|as string =|\{) ?"
        rf"|\.(?:fill|type|send_?keys|unwrap_or)\()(?=\\*[\"'])|:-)",
        assigned,
    ),
    # getenv("NAME", "value"), ["--name", "value"]
    Rule(
        "secret",
        _ANY_NAME,
        rf"\]?\\*[\"'],(?:{LINE_BREAK})? {{0,40}}(?:with: |default=)?(?={_QUOTE})",
        next_literal,
    ),
    # <name>value</name>, <string name="name">value</string>
    Rule(
        "secret",
        _ANY_NAME,
        rf"""(?:(?:{_QUOTE})?(?: [\w:]{{1,20}}=\\?"[^"]{{0,200}}"){{0,3}})>"""
        r"(?:<!\[cdata\[)?(?=[^<\n]{1,2000}+</)"
        r"""(?P<secret>(?:[^<\r\n\]]|\](?!\]>)){1,2000})""",
        named,
    ),
    # A name in one field and the value in another: Kubernetes, ECS, SSM, Terraform, XML
    Rule(
        "secret",
        _ANY_NAME,
        rf"""(?=\\?["']|[\r\n]|, ?(?:parameter)?value| +(?:--|\\)|</|:[\r\n])"""
        rf"{_OTHER_FIELDS}{_VALUE_FIELD}",
        paired,
    ),
    Rule("secret", [r"""(?:- |\{\s*\\?")value\\?"?:"""], _UP_TO_NAME, value_first),
    Rule(
        "password", [r"""type=\\?["']password"""], rf"[^<>]{{0,200}}? value=(?={_QUOTE})", argument
    ),
    Rule("secret", ["securestring"], rf"{_OTHER_FIELDS}{_VALUE_FIELD}", argument),
    # Flags, directives and the rows of a table
    Rule(
        "secret",
        _ANY_NAME,
        r"""(?:\\?["'`]|\*\*)?(?P<gap>[ \t]{0,60}+[|│][ \t]{0,60}+|[ \t]{1,60}+)"""
        r"(?![=:{(]|[a-z]{1,12}+ [a-z])",
        after_space,
    ),
    Rule(
        "secret",
        _ANY_NAME,
        r"""[ "`*\\]{0,60}+"""
        r"""(?:[|│,;\t][\w |│,;\t"`*\\/#-]{0,300}+|(?<=  )[\w ]{1,300}+)?"""
        r"(?=[\r\n])",
        table_column,
    ),
    Rule("secret", [r"""kind\\?"?: ?\\?["']?secret\b"""], "", kubernetes_secret),
    Rule("password", ["password"], r"[ \t]{1,8}(?=\S)", netrc_entry),
    Rule(
        "password",
        [r":(?:\d{4,5}|\*):[\w*-]+:[\w*.@-]+:"],
        r"""(?P<secret>[^\s"'`]{3,200}+)(?![^\r\n"'`]{0,2}\w)""",
        pgpass_entry,
    ),
    # The hashes of htpasswd and shadow files, which a guess can be tested against.
    Rule(
        "password",
        [r":(?:\$(?:apr1|2[aby]|[156y]|argon2id?)\$|\{s?sha\})"],
        r"(?P<secret>[\w./$+=,]{20,300})",
    ),
    # Postfix's sasl_passwd
    Rule(
        "password", [r"\]:(?:25|465|587)\b"], r"""[ \t]+[^\s:]{1,100}:(?P<secret>[^\s"']{4,200})"""
    ),
    Rule("password", ["password"], r"(?<=with password) (?=')", argument),
    Rule("password", ["password"], r"(?: for \S{1,100})? (?:= n?)?(?=')", of_sql_user),
    Rule("password", ["identified "], r"(?:with \w{1,40} )?by ", of_sql_user),
    Rule("private-key", [r"accounts: \["], rf"{_QUOTE}(?P<secret>(?:0x)?[\da-f]{{64}})\b"),
    Rule("secret", [r"""= ?\\?["']?[a-z\d+/]+=(?:["'\s\\]|$)"""], "", key_of_32_bytes),
    # The private members of a JSON Web Key
    Rule("private-key", [r'"(?:[kdpq]|d[pq]|qi)\\?": ?\\?"'], r"(?P<secret>[\w-]{40,}+)"),
    Rule("password", [r"@tcp\("], "", before_address),
    Rule("password", [r"jdbc:oracle:\w+:"], r"\w{1,60}/(?P<secret>[^\s@]{1,200})@"),
)
