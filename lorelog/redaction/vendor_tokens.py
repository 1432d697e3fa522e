"""Lists the shapes of vendors' tokens: a kind, its prefixes, and what follows a prefix."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import groupby

_ALNUM = "[A-Za-z0-9]"
_AWS_SECRET = r"[\s,:;|]{1,4}(?![a-f\d]{40})[A-Za-z\d/+]{40}(?![\w/+])"  # Unlabelled, as in a CSV.
_SHAPES = (
    ("github-token", "ghp_ gho_ ghu_ ghs_ ghr_", _ALNUM + r"{16}\w*"),
    ("github-token", "github_pat_", r"(?=\w{0,40}[A-Z\d])\w{20,}"),
    ("gitlab-token", "glpat- gldt- glrt- glptt- glcbt- gloas- glsoat-", r"[\w-]{16,}(?:\.\w+)*"),
    ("anthropic-key", "sk-ant-", r"[\w-]{16,}"),
    ("openai-key", "sk-proj- sk-svcacct- sk-admin-", r"[\w-]{16,}"),
    ("api-key", "sk-", rf"(?:[a-z\d]{{1,8}}-){{0,2}}{_ALNUM}{{20}}[\w-]*"),
    ("aws-key-id", "AKIA ASIA ABIA ACCA", rf"[A-Z\d]{{16,20}}(?!{_ALNUM})(?:{_AWS_SECRET})?"),
    ("google-key", "AIza", r"[\w-]{30,}"),
    ("google-token", "ya29. GOCSPX- 1//0", r"[\w-][\w.-]{19,}"),
    ("slack-token", "xoxa- xoxb- xoxc- xoxd- xoxe- xoxp- xoxr- xoxs- xapp-", r"\d[\w%-]{10,}"),
    ("stripe-key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", _ALNUM + r"{12}[\w+/=]*"),
    ("npm-token", "npm_", _ALNUM + "{30,}"),
    ("pypi-token", "pypi-Ag", r"[\w-]{30,}"),
    ("huggingface-token", "hf_", _ALNUM + "{28,}"),
    ("sendgrid-key", "SG.", r"[\w-]{16,40}\.[\w-]{16,}"),
    ("twilio-key", "SK", r"[a-f\d]{32}\b"),
    ("vault-token", "hvs. hvb. hvr.", r"(?=[\w-]{0,40}[A-Z\d])[\w-]{20,}"),
    ("age-key", "AGE-SECRET-KEY-", r"[A-Z\d-]{20,}"),
    ("jwt", "eyJ", r"[\w-]{8,4096}+\.[\w-]{2,}(?:\.[\w-]*[\w-])*"),
    ("discord-token", "MT Mj Mz ND NT Nj Nz OD OT", r"[\w-]{21,26}\.[\w-]{6}\.[\w-]{25,}"),
    ("telegram-token", "AA", r"(?<=\d{6}:AA)[\w-]{30,}"),
    ("bearer-token", "Bearer", r" (?=[\w-]{0,40}\d)(?P<secret>[\w.~+/-]{19,}\w=*)"),
    ("private-key", "LS0tLS1CRUdJTi", r"[A-Za-z\d]{0,16}(?:UklWQVRF|VkFURSBL|SVZBVEUg)[\w+/=]+"),
    ("lorelog-code", "lorelog-", r"[a-z]{2,16}(?:-[a-z]{2,16})?-(?i:[a-z2-7]{32,})=*"),
    ("api-key", "dop_v1_ doo_v1_ dor_v1_ shpat_ shpss_ shpca_ dapi sbp_", r"[a-f\d]{30,}"),
    ("api-key", "gsk_ xai- pplx- r8_ lin_api_ ntn_ nfp_ rubygems_ glsa_", _ALNUM + r"{28}\w*"),
    (
        "api-key",
        "dckr_pat_ tskey- sntrys_ sntryu_ ATATT PMAK- figd_ sq0atp- sq0csp- sb_secret_ dp.pt. "
        "lsv2_ nvapi- glc_ pscale_tkn_ pscale_pw_",
        r"(?=[\w-]{0,40}\d)[\w=+/-]{20,}",
    ),
)
# A token starts a word, or follows an escape: `\n`, `%3D`, `\u003d` or a terminal colour.
_WORD_START = (
    r"(?:(?<![A-Za-z\d])|(?<=\\[nrt])|(?<=%[\dA-F]{2})|(?<=\\u00\w\w)|(?<=[\[;\d]\dm)|(?<=\[[mK]))"
)
_SHAPE_BY_PREFIX = {
    prefix: (kind, rest) for kind, prefixes, rest in _SHAPES for prefix in prefixes.split()
}


@cache
def token_shape(prefix: str) -> tuple[str, re.Pattern[str]]:
    """Return the kind and the regular expression of the tokens that begin with `prefix`."""
    kind, rest = _SHAPE_BY_PREFIX[prefix]
    return kind, re.compile(_WORD_START + re.escape(prefix) + rest, re.ASCII)


def _any_of(words: Iterable[str]) -> str:
    """Build a regex alternation, longest first, grouped by initial so that `re` tries few."""
    branches = []
    for initial, group in groupby(sorted(words, reverse=True), key=lambda word: word[0]):
        rests = "|".join(re.escape(word[1:]) for word in group)
        branches.append(f"{initial}(?:{rests})")
    return "|".join(branches)


TOKEN_PREFIX = re.compile(_any_of(_SHAPE_BY_PREFIX))
TOKEN_JOINTS = (".", ":", "/", "Bearer ")  # What can stand between a prefix and the long run.
