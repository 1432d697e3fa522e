"""Finds how far a private key's block reaches, however it is quoted or cut off."""

import re

from lorelog.redaction.secret_values import Span

_KEY_LABEL = r"[A-Z\d ]{0,30}(?:PRIVATE|SECRET) KEY(?: BLOCK)? ?-{4,5}"
_KEY_EDGE = re.compile(rf"-{{4,5}} ?(?:(?P<begin>BEGIN)|END) {_KEY_LABEL}$")
_KEY_END = re.compile(rf"-{{4,5}} ?END {_KEY_LABEL}")
# Between the lines of a key: breaks, quotes, line numbers, grep's file names and armour headers.
_KEY_GAP = (
    r"(?>(?:\\{1,8}[nrt]|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]{0,200}|\d{1,6}(?![\w+/=])"
    r"""|(?<=\n)[\w./][\w./-]{0,200}(?::|-\d+-)|b(?=["'])|//\s|(?!----)[^A-Za-z\d/]){0,120})"""
)
_BASE64 = "[A-Za-z0-9+/=]"
_KEY_LINE = re.compile(rf"{_KEY_GAP}{_BASE64}{{16,}}")
_KEY_LAST_LINES = re.compile(
    rf"(?:{_KEY_GAP}{_BASE64}{{1,80}}+){{0,4}}?{_KEY_GAP}-?{_KEY_END.pattern}"
    rf"""|(?:\r?\n|\\n)(?:[ \t]*\d+[\t→])?[ \t]*{_BASE64}{{1,15}}(?=$|\.\.\.|…|")"""
)
# Read backwards from an END line: up to two short lines, then the full ones.
_REVERSED_LINE = rf"(?>(?:\s|n\\|(?<=[\t→])\d+|→){{1,60}})(?:(?!n\\){_BASE64})"
_KEY_TAIL = re.compile(rf"(?:{_REVERSED_LINE}{{1,39}}){{0,2}}(?:{_REVERSED_LINE}{{40,}})+")
_LONGEST_KEY = 16384


def private_key(text: str, lead: re.Match[str]) -> Span | None:
    """Return the span of a private key's block, even a cut one. A lone BEGIN or END is none."""
    edge = _KEY_EDGE.search(text, max(0, lead.start() - 60), lead.end())
    if not edge:
        return None
    if not edge["begin"]:
        window = max(0, edge.start() - _LONGEST_KEY)
        window = max(window, text.rfind("-----", window, edge.start()))
        tail = _KEY_TAIL.match(text[window : edge.start()][::-1])
        return (edge.start() - tail.end(), edge.end()) if tail else None
    end = edge.end()
    while line := _KEY_LINE.match(text, end):
        end = line.end()
    has_body = end > edge.end()
    if last := _KEY_LAST_LINES.match(text, end):
        end = last.end()
        has_body = has_body or bool(re.search(r"MII|[A-Za-z]\d|\d[A-Za-z]|\w=", last[0]))
    return (edge.start(), end) if has_body else None
