"""Finds vendors' tokens by their shape alone. The tests compare the shapes with Kingfisher's."""

import base64
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from lorelog.redaction.secret_names import NameEvidence, evidence_of
from lorelog.redaction.secret_values import Span, is_generated, is_key


class TokenShape(NamedTuple):
    """A token's format, in the syntax that `re` and RE2 share.

    The group `secret` is the part to replace, if not all. A group in `_CHECKS` must pass its check.
    A shape that could start at any word has a `sign` to scan for, since RE2 would have to follow
    too many partial matches at once.
    """

    kind: str
    pattern: str
    sign: str = ""


def _prefixed(kind: str, prefixes: str, rest: str) -> TokenShape:
    return TokenShape(kind, f"(?:{'|'.join(map(re.escape, prefixes.split()))}){rest}")


_ALNUM = "[A-Za-z0-9]"
_AWS_SECRET = r"[\s,:;|]{1,4}[A-Za-z\d/+]{40}"  # Unlabelled, as in a CSV.
_URL_SAFE_PREFIXES = """
    AIK_CI_ AIK_SECRET_ AQ.Ab8 AstraCS: CCDB1_ CCIPAT_ CCIPRJ_ CFPAT- CLOJARS_ FLWSECK- FLWSECK_
    GR1348941 HRKU- NRAK- NRII- NRJS- PMAK- PMAT- SWMTKN-1- aio_ api_live. api_live_ca.
    api_live_us. api_org_ apify_api_ bkaa_ bkaj_ bkar_ bkct_ bkpat_ bkps_ bkpt_ bkua_ cfat_ cfut_
    cog_ csa_ csk- dckr_oat_ dckr_pat_ ddo_ ddp_ doo_v1_ dop_v1_ dor_v1_ dvc_client_ dvc_mobile_
    dvc_server_ figd_ fo1_ gcntfy- glsa_ gsk_ ico- ion_ lin_api_ lip_ llx- lsv2_ mdb_sa_sk_
    mercury_production_ mergify_application_key_ mlsn. napi_ nfp_ ntn_ nvapi- nyk_ os_v2_ p8e-
    packagist_acs_ packagist_ort_ packagist_out_ pat-eu1- pat-na1- pcsk_ pdl_live_ pdl_sdbx_
    persona_production_ phx_ pina_ pnu_ polar_at_ polar_oat_ polar_pat_ pplx- prf_ pul- r8_
    ramp_sec_ rdme_ re_ rnd_ rootly_ rpa_ rubygems_ s-s4t2af- s-s4t2ud- samsara_api_ sb_secret_
    sbp_ sgp_ sha256~ shippo_live_ shippo_test_ shpat_ shpca_ shppa_ shpss_ sk_ sm_aat_ sm_pat_
    sm_sat_ sntryu_ sq0atp- sq0csp- sqa_ sqp_ squ_ tgp_v1_ tk-us- tskey- tss_ ucat_ unkey_ vca_
    vci_ vck_ vcp_ vcr_ vtwn_ waka_ wandb_v1_ xai- xkeysib- xnd_development_ xnd_production_
    xsmtpsib- zpka_ $aact_
"""
# These have dots, or the characters of standard Base64, in the token.
_BASE64_PREFIXES = """
    ABSK ATAT ATBB ATCTT BBDC- SWMKEY-1- ZXlK apk_ bedrock-api-key- configcat-sdk-1/
    dp.ct. dp.pt. dp.sa. dp.st. dt0c01. duffel_live_ duffel_test_ essu_ eyJrIjoi eyJtaXJv fio-u-
    fm1a_ fm1r_ fm2_ glc_ ops_eyJ pscale_oauth_ pscale_pw_ pscale_tkn_ sk.eyJ sl.u.
    sntrys_ xoxd-
"""
SHAPES = (
    _prefixed("github-token", "ghp_ gho_ ghu_ ghs_ ghr_", _ALNUM + r"{16}\w*"),
    _prefixed("github-token", "github_pat_", r"(?P<body>\w{20,})"),
    _prefixed(
        "gitlab-token",
        "glpat- gldt- glrt- glptt- glcbt- gloas- glsoat- glffct- glft- glimt- glagent-",
        r"[\w-]{16,}(?:\.\w+)*",
    ),
    _prefixed("anthropic-key", "sk-ant-", r"[\w-]{16,}"),
    _prefixed("openai-key", "sk-proj- sk-svcacct- sk-admin-", r"[\w-]{16,}"),
    _prefixed("api-key", "sk- SK- Sk- sK-", r"(?P<body>[\w-]{20,})"),
    _prefixed("aws-key-id", "AKIA ASIA ABIA ACCA A3T", rf"[A-Z\d]{{16,20}}(?:{_AWS_SECRET})?"),
    _prefixed("google-key", "AIza", r"[\w-]{30,}"),
    _prefixed("google-token", "ya29. GOCSPX- 1//0", r"[\w-][\w.-]{19,}"),
    TokenShape("slack-token", r"(?:(?:xoxe\.)?xox[abceprso]|xapp)-(?:\d[\w%-]{10,}|\w{16,})"),
    TokenShape("stripe-key", rf"(?:[sr]k_(?:live|test|prod)|whsec)_{_ALNUM}{{10}}[\w+=]*"),
    _prefixed("npm-token", "npm_", _ALNUM + "{30,}"),
    _prefixed("pypi-token", "pypi-Ag", r"[\w-]{30,}"),
    _prefixed("huggingface-token", "hf_", _ALNUM + "{28,}"),
    _prefixed("sendgrid-key", "SG.", r"(?P<body>[\w.=-]{32,}[\w=-])"),
    _prefixed("twilio-key", "SK", r"[a-fA-F\d]{32}"),
    TokenShape("twilio-key", r"""AC[a-f\d]{32}[\s,:"'\\]{1,8}(?P<secret>[a-f\d]{32})\b"""),
    _prefixed("vault-token", "hvs. hvb. hvr.", r"(?P<body>[\w-]{20,})"),
    _prefixed("age-key", "AGE-SECRET-KEY-", r"[A-Z\d-]{20,}"),
    TokenShape("jwt", r"eyJ[\w-]{8,}\.[\w-]{2,}(?:\.[\w-]+)*"),
    TokenShape("encoded-secret", r"(?P<json>eyJ[\w+/-]{40,})=*"),
    TokenShape("discord-token", r"[MNO][DTjz][\w-]{21,26}\.[\w-]{6}\.[\w-]{25,}"),
    TokenShape("telegram-token", r"(?:bot)?\d{6,12}:(?P<secret>AA[\w-]{30,})", r"\d:AA"),
    TokenShape("bearer-token", r"Bearer (?P<secret>(?P<body>[\w.~+/-]{19,}\w)=*)"),
    _prefixed(
        "private-key", "LS0tLS1CRUdJTi", r"[A-Za-z\d]{0,16}(?:UklWQVRF|VkFURSBL|SVZBVEUg)[\w+/=]+"
    ),
    _prefixed("lorelog-code", "lorelog-", r"[a-z]{2,16}(?:-[a-z]{2,16})?-[A-Za-z2-7]{32,}=*"),
    _prefixed("api-key", _URL_SAFE_PREFIXES, r"(?P<body>[\w-]{16,})"),
    _prefixed("api-key", _BASE64_PREFIXES, r"(?P<body>[\w+/=%.-]{21,}[\w+/=-])"),
    _prefixed("api-key", "4b1d AKCp EXO EZAK EZTK LTAI cmVmd dapi API-", r"(?P<body>\w{20,})"),
    _prefixed("api-key", "BSA EAAA EAAC EAAM cnvca", r"(?P<body>[\w-]{22,})"),
    _prefixed("api-key", "pa- al-", r"(?P<body>[\w-]{43,})"),
    _prefixed("api-key", "key- ck_ cs_", r"[a-f\d]{32,40}\b"),
    TokenShape("api-key", r"FlyV1 (?P<secret>[\w+/=,-]{40,})"),
    TokenShape("api-key", r"A3-[A-Z\d]{6}(?:-[A-Z\d]{5,11}){4,5}"),  # 1Password
    TokenShape("api-key", rf"pat{_ALNUM}{{14}}\.[a-f\d]{{64}}"),  # Airtable
    TokenShape("api-key", r"[ps]at\.[\w-]{22}\.[a-f\d]{24}\.\w{20}"),  # Harness
    TokenShape(
        "api-key",
        r"(?:sc|ext|scauth|authress)_\w{5,30}\.\w{4,6}\.acc[_-][\w-]{10,32}\.[\w+/=-]{30,}",
        r"\.acc[_-]",
    ),
    TokenShape("api-key", r"v1\.0-[a-f\d]{24}-[a-f\d]{100,}"),  # Cloudflare
    TokenShape("api-key", rf"{_ALNUM}{{14}}\.atlasv1\.[\w=-]{{40,}}", r"\.atlasv1\."),  # Terraform
    TokenShape("api-key", r"[\w~.]{3}\dQ~[\w~.-]{31,}", r"\dQ~"),  # Microsoft Entra
    TokenShape("api-key", rf"00D{_ALNUM}{{12}}![\w.-]{{60,}}"),  # Salesforce
    TokenShape("api-key", r"[a-f\d]{32}-us\d\d?\b", r"-us\d"),  # Mailchimp
)
# A token starts a word, or follows an escape: `\n`, `%3D`, `\u003d` or a terminal colour.
_BEFORE_TOKEN = (r"[^A-Za-z\d]", r"\\[nrt]", r"%[\dA-F]{2}", r"\\u00\w\w", r"[\[;\d]\dm", r"\[[mK]")
_WORD_START = f"(?:^|{'|'.join(_BEFORE_TOKEN)})"
SIGNS = [shape.sign or f"{_WORD_START}(?:{shape.pattern})" for shape in SHAPES]
ANY_SIGN = "|".join(
    [
        f"{_WORD_START}(?:{'|'.join(shape.pattern for shape in SHAPES if not shape.sign)})",
        *(shape.sign for shape in SHAPES if shape.sign),
    ]
)
"""Matches where any of `SIGNS` does. RE2 builds its automaton in a fraction of the time."""
_AFTER_WORD_START = "(?:^|" + "|".join(f"(?<={before})" for before in _BEFORE_TOKEN) + ")"


@cache
def _compiled(shape: TokenShape) -> re.Pattern[str]:
    # A JWT's first part has no upper bound, so a failed match skips it to stay linear.
    skip = r"|(?P<skipped>eyJ[\w-]*)" if shape.kind == "jwt" else ""
    return re.compile(f"{_AFTER_WORD_START}(?:{shape.pattern}{skip})", re.ASCII)


def tokens_in(text: str, shape: TokenShape) -> Iterator[Span]:
    """Yield the spans of the tokens of one shape."""
    search = _compiled(shape).search
    position = 0
    while match := search(text, position):
        parts = match.groupdict()
        position = match.end()
        if all(_CHECKS[name](match) for name in parts if parts[name] and name in _CHECKS):
            yield match.span("secret" if "secret" in parts else 0)


def _holds_secret(match: re.Match[str]) -> bool:
    """Whether JSON in Base64 holds a secret, and is not just a page's cursor or a source map."""
    encoded = match["json"]
    decoded = base64.urlsafe_b64decode(encoded[: min(2000, len(encoded) // 4 * 4)])
    fields = re.findall(r'"(\w+)": ?"([^"]{6,})', decoded.decode(errors="replace"))
    return any(
        is_key(value)
        or "private" in name
        or evidence_of(name) in (NameEvidence.TOKEN, NameEvidence.PASSWORD)
        for name, value in fields
    )


_CHECKS: dict[str, Callable[[re.Match[str]], bool]] = {
    "body": lambda match: is_generated(match["body"]),
    "json": _holds_secret,
    "skipped": lambda _: False,
}
