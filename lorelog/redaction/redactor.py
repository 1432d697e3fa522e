"""Finds the secrets in a text, and replaces them before anything is signed.

Every captured byte passes through here. One RE2 scan tells which token shapes and triggers a text
holds, and only the rules for those run.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import count

import re2

from ledger.errors import LorelogError
from ledger.kinds import ValueBanned
from lorelog.redaction import calls, commands, context_patterns, mentions, sentences
from lorelog.redaction.banned_values import places_of
from lorelog.redaction.lines import normalised
from lorelog.redaction.random_strings import SCRAMBLED, has_long_run, random_strings
from lorelog.redaction.rule import Rule
from lorelog.redaction.secret_names import NAME_TRIGGERS, secret_name_end
from lorelog.redaction.secret_values import FILLER
from lorelog.redaction.vendor_tokens import ANY_SIGN, SHAPES, SIGNS, tokens_in
from lorelog.text.patterns import users_pattern
from lorelog.text.private_tags import without_private

Finding = tuple[int, int, str]
"""Where a secret starts, where it ends, and its kind."""

_MARKER = re.compile(r"\[REDACTED:([a-z0-9-]{1,40})\]")
_LINE_CONTENT = re.compile(r"\S[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]*")
_MOST_PASSES = 8
_SCANNER_MEMORY = 64 << 20  # A ceiling. With too little, RE2 keeps rebuilding its automaton.

_RULES = (*context_patterns.RULES, *commands.RULES, *calls.RULES, *mentions.RULES, *sentences.RULES)
_ALL_TRIGGERS = dict.fromkeys(trigger for rule in _RULES for trigger in rule.triggers)
_TRIGGERS = [trigger for trigger in _ALL_TRIGGERS if trigger.isascii()]
_FOREIGN_TRIGGERS = [trigger for trigger in _ALL_TRIGGERS if not trigger.isascii()]
_CLOSING_TAG = "(?:<|&lt;)/pr"
_FOREIGN_LETTER = r"[\xc3-\xe1\xe3-\xed]"  # Its first byte in UTF-8.
_TOKEN, _LONG_RUN, _FOREIGN, _PRIVATE, _FIRST_TRIGGER = range(5)  # Places in the first scanner.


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
        """Replace secrets and private passages, line for line. A second run changes nothing."""
        signs = _scan(text)
        if not (signs or self._patterns or self._banned):
            return text
        if _PRIVATE in signs or self._banned:
            text = without_private(text, to_the_end=False)
            for value in self._banned:
                text = _replace(text, [(*span, "erased") for span in places_of(value, text)])
            signs = _scan(text)
        # A replacement can lay bare a neighbour, such as a second token glued to the first.
        for number in count():
            findings = _find_built_in(text, signs)
            for pattern in self._patterns:
                findings += _find_custom(pattern, text)
            if not findings:
                break
            secrets = [found for found in findings if not self._allows(text[found[0] : found[1]])]
            if (redacted := _replace(text, secrets)) == text:
                break
            # Where that goes on and on, the whole line goes, and at last the whole text.
            if number >= 2 * _MOST_PASSES:
                return _replace(text, [(0, len(text), "secret")])
            if number >= _MOST_PASSES:
                redacted = _replace(text, [_widened(text, secret) for secret in secrets])
            text, signs = redacted, _scan(redacted)
        return text

    def _allows(self, secret: str) -> bool:
        return secret in self._allowed_values or any(
            pattern.fullmatch(secret) for pattern in self._allowed_patterns
        )


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return users_pattern(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise LorelogError(
            "invalid_config",
            f"`{pattern}` in redaction.patterns is not a regular expression: {error}.",
            "Correct or remove it in config.json.",
        ) from error


def _scanner(patterns: Sequence[str]) -> re2.Set:
    options = re2.Options()
    options.max_mem = _SCANNER_MEMORY
    if all(map(str.isascii, patterns)):
        options.encoding = re2.Options.Encoding.LATIN1  # Plain bytes make a smaller automaton.
    scanner = re2.Set.SearchSet(options)
    for pattern in patterns:
        scanner.Add(pattern)
    scanner.Compile()
    return scanner


@cache
def _first_scanner() -> re2.Set:
    triggers = [f"(?i:{trigger})" for trigger in (_CLOSING_TAG, *_TRIGGERS)]
    return _scanner([ANY_SIGN, SCRAMBLED, _FOREIGN_LETTER, *triggers])


@cache
def _token_scanner() -> re2.Set:
    return _scanner(SIGNS)


@cache
def _foreign_scanner() -> re2.Set:
    return _scanner([f"(?i:{trigger})" for trigger in _FOREIGN_TRIGGERS])


def _matches(scanner: re2.Set, text: str) -> list[int]:
    return sorted(scanner.Match(text.encode(errors="replace")) or ())


def _scan(text: str) -> list[int]:
    data = text.encode(errors="replace")
    signs = _first_scanner().Match(data) or []
    if _LONG_RUN in signs and not has_long_run(data):
        signs.remove(_LONG_RUN)
    return signs


@cache
def _compiled(trigger: str) -> tuple[re.Pattern[str], list[tuple[re.Pattern[str], Rule]]]:
    """Compile a trigger, and the lead of each of its rules."""
    rules = [(re.compile(rule.lead, re.ASCII), rule) for rule in _RULES if trigger in rule.triggers]
    return re.compile(trigger, re.ASCII if trigger.isascii() else re.IGNORECASE), rules


def _find_built_in(text: str, signs: list[int]) -> list[Finding]:
    findings: list[Finding] = []
    if _TOKEN in signs:
        for index in _matches(_token_scanner(), text):
            findings += [(*span, SHAPES[index].kind) for span in tokens_in(text, SHAPES[index])]
    triggers = [
        _TRIGGERS[sign - _FIRST_TRIGGER] for sign in sorted(signs) if sign >= _FIRST_TRIGGER
    ]
    if _FOREIGN in signs:
        triggers += [_FOREIGN_TRIGGERS[index] for index in _matches(_foreign_scanner(), text)]
    lowered = normalised(text) if triggers else ""
    for trigger in triggers:
        findings += _find_at(trigger, text, lowered)
    if _LONG_RUN in signs:
        findings += [(*span, "api-key") for span in random_strings(text)]
    return [found for found in findings if not _is_filler(text, *found)]


def _is_filler(text: str, start: int, end: int, kind: str) -> bool:
    """Whether a finding is masked or an example. A long one may hold a secret all the same."""
    is_single = kind not in ("private-key", "cookie") and end - start < 120
    return is_single and bool(FILLER.search(text[start:end]))


def _find_at(trigger: str, text: str, lowered: str) -> list[Finding]:
    """Apply a trigger's rules wherever it occurs, except inside a secret that they found."""
    pattern, rules = _compiled(trigger)
    findings = []
    is_name = trigger in NAME_TRIGGERS
    resume = 0
    while place := pattern.search(lowered, resume):
        end = secret_name_end(text, lowered, place.start()) if is_name else place.end()
        resume = max(place.end(), end or 0)
        if end is None:
            continue
        for lead, rule in rules:
            if (match := lead.match(lowered, end)) and (found := rule.read(text, match)):
                if isinstance(found, list):
                    findings += [(*span, rule.kind) for span in found]
                else:
                    findings.append((*found, rule.kind))
                    resume = max(resume, found[1])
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


def _widened(text: str, secret: Finding) -> Finding:
    start, end, kind = secret
    line_end = text.find("\n", end)
    return text.rfind("\n", 0, start) + 1, len(text) if line_end < 0 else line_end, kind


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
