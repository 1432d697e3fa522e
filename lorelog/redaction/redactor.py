"""Finds the secrets in a text, and replaces them before anything is signed.

Every captured byte passes through here, and `re` scans quickly only for a literal. So a few such
scans find the places worth a look, and the expressions of `context_patterns` run only at those.
"""

import re
import string
from collections.abc import Sequence
from contextlib import suppress

from ledger.errors import LorelogError
from ledger.kinds import ValueBanned
from lorelog.redaction.banned_values import places_of
from lorelog.redaction.context_patterns import RULES, ContextPattern
from lorelog.redaction.vendor_tokens import TOKEN_JOINTS, TOKEN_PREFIX, token_shape

Finding = tuple[int, int, str]
"""Where a secret starts, where it ends, and its kind."""

_MARKER = re.compile(r"\[REDACTED:([a-z0-9-]{1,40})\]")
_LINE_CONTENT = re.compile(r"\S[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]*")
_MOST_PASSES = 8

_TOKEN_BYTES = (string.ascii_letters + string.digits + "_-").encode()
_RUN_MAP = bytes(ord("x" if byte in _TOKEN_BYTES else " ") for byte in range(256))
_LONG_RUN = b"x" * 20
_IDENTIFIER = re.compile(r"(?:[A-Z]?[a-z]{2,15}+|[_-]++)*+|(?:[A-Z]{0,12}+_)++[A-Z]{0,12}")
_REACH_BEFORE = 24  # A prefix such as `SG.`, or a JWT's short header, lies before the long run.
_REACH_INTO = 64  # Further into a run, a prefix is an accident of encoded data.

_TRIGGERS = [
    (re.compile(trigger).search, [rule for rule in RULES if trigger in rule.triggers])
    for trigger in dict.fromkeys(trigger for rule in RULES for trigger in rule.triggers)
]


class Redactor:
    """Replaces secrets with `[REDACTED:kind]`.

    `patterns` are further regular expressions: the whole match goes, or only the group named
    `secret`. A would-be secret that equals or fully matches an entry of `allow` is kept,
    unless it was erased and `banned`.
    """

    def __init__(
        self,
        patterns: Sequence[str] = (),
        allow: Sequence[str] = (),
        banned: Sequence[ValueBanned] = (),
    ) -> None:
        self._banned = banned
        self._patterns = [_compile(pattern) for pattern in patterns]
        self._allowed_values = frozenset(allow)
        self._allowed_patterns: list[re.Pattern[str]] = []
        for entry in allow:
            with suppress(LorelogError):  # An exact value need not be a valid expression.
                self._allowed_patterns.append(_compile(entry))

    def redact(self, text: str) -> str:
        """Replace the secrets in a text, and keep its line count. A second run changes nothing."""
        for value in self._banned:
            text = _replace(text, [(*span, "erased") for span in places_of(value, text)])
        # A replacement can lay bare a neighbour, such as a second token glued to the first.
        for _ in range(_MOST_PASSES):
            findings = _find_built_in(text)
            for pattern in self._patterns:
                findings += _find_custom(pattern, text)
            if not findings:
                break
            secrets = [found for found in findings if not self._allows(text[found[0] : found[1]])]
            text, before = _replace(text, secrets), text
            if text == before:
                break
        return text

    def _allows(self, secret: str) -> bool:
        return secret in self._allowed_values or any(
            pattern.fullmatch(secret) for pattern in self._allowed_patterns
        )


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise LorelogError(
            "invalid_config",
            f"`{pattern}` in redaction.patterns is not a regular expression: {error}.",
            "Correct or remove it in config.json.",
        ) from error


def _find_built_in(text: str) -> list[Finding]:
    # One byte for each character, so that offsets hold: `"İ".lower()` is two characters long.
    narrow = text.replace("\xa0", " ").encode("ascii", "replace")
    lowered = narrow.lower().decode()
    runs = narrow.translate(_RUN_MAP)
    findings = _find_tokens(text, runs) if runs.find(_LONG_RUN) >= 0 else []
    for search, rules in _TRIGGERS:
        trigger = search(lowered)
        while trigger:
            trigger = search(lowered, _apply(rules, text, trigger, findings))
    return findings


def _apply(
    rules: list[ContextPattern], text: str, trigger: re.Match[str], findings: list[Finding]
) -> int:
    """Add what the rules find at a trigger to `findings`, and return where the search resumes."""
    lowered = trigger.string
    resume = place = trigger.end()
    for kind, _, lead, read in rules:
        if (match := lead.match(lowered, place)) and (span := read(text, match)):
            findings.append((*span, kind))
            resume = max(resume, span[1])
    return resume


def _find_tokens(text: str, runs: bytes) -> list[Finding]:
    """Find vendors' tokens, by a known prefix in or just before a long run of token characters."""
    findings = []
    position = 0
    while (run := runs.find(_LONG_RUN, position)) >= 0:
        run_end = runs.find(b" ", run)
        if run_end < 0:
            run_end = len(runs)
        limit = min(run_end, run + _REACH_INTO)
        if _IDENTIFIER.fullmatch(text, run, limit) and not TOKEN_PREFIX.match(text, run):
            position = run_end
            continue
        jointed = text.endswith(TOKEN_JOINTS, 0, run)
        position = max(position, run - _REACH_BEFORE) if jointed else run
        while prefix := TOKEN_PREFIX.search(text, position, limit):
            kind, shape = token_shape(prefix.group())
            if token := shape.match(text, prefix.start()):
                findings.append((*token.span(token.lastgroup or 0), kind))
                position = token.end()
                limit = min(run_end, position + _REACH_INTO)
            else:
                position = prefix.start() + 1
        position = max(position, run_end)
    return findings


def _find_custom(pattern: re.Pattern[str], text: str) -> list[Finding]:
    """Find the matches of a user's pattern, outside the existing `[REDACTED]` markers."""
    group = "secret" if "secret" in pattern.groupindex else 0
    findings = []
    start = 0
    for end, resume in [*(marker.span() for marker in _MARKER.finditer(text)), (len(text), 0)]:
        for match in pattern.finditer(text, start, end):
            if match.group(group):
                findings.append((*match.span(group), "custom"))
        start = resume
    return findings


def _replace(text: str, secrets: list[Finding]) -> str:
    """Put a marker on each line of each secret. Findings that overlap become one."""
    if not secrets:
        return text
    markers = [(*marker.span(), marker[1]) for marker in _MARKER.finditer(text)]
    merged: list[Finding] = []
    for start, end, kind in sorted(markers + secrets, key=lambda found: found[0]):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]), merged[-1][2])
        else:
            merged.append((start, end, kind))
    pieces = []
    position = 0
    for start, end, kind in merged:
        pieces += [text[position:start], _LINE_CONTENT.sub(f"[REDACTED:{kind}]", text[start:end])]
        position = end
    return "".join(pieces) + text[position:]
