"""Telling a writer's own lines from what they pasted or quoted."""

import re
from collections.abc import Iterator

from lorelog.text.patterns import pattern
from lorelog.text.words import FUNCTION_WORDS
from projections.tokens import UNSPACED

GAP = "\x00"
"""The placeholder for pasted lines, which keeps a sentence from being read across them."""
SHOUTED = re.compile(r"\b[A-Z]{2,}(?: [A-Z]{2,}){2}|!!")

_UNSPACED_PROSE = re.compile(f"[{UNSPACED}]{{4}}")
_FENCES = ("```", "~~~", '"""', "'''")
_TAG = re.compile(r"<([A-Za-z][\w-]*)(?: [^<>]*)?>")
_LIST_ITEM = re.compile(r"(?:[-*•]|\d{1,2}[.)]) ")
_MACHINE_LINE = re.compile(
    r"""
      [>|] | \$\  | // | /\* | <!-- | --\  | \+ | -[^\s-] | -\ \ +\S       # quote, comment, diff
    | \[? \d{4}-\d\d-\d\d | \[? \d\d:\d\d:\d\d | \d+ [→\t]                 # time, line number
    | \[ \d\d/\d\d/\d\d                                                   # date
    | \[? (?:ERROR|WARN(?:ING)?|INFO|DEBUG|TRACE|FATAL|FAIL(?:ED)?) \b     # log level
    | (?:npm\ (?:ERR!|WARN|warn|error)|error:|warning:|hint:|fatal:|remote:|E\ {3})
    | [\w.]+ (?:Error|Exception|Warning): | [\w./-]+ \.\w+ : \d+ : | Traceback\ \(
    """,
    re.VERBOSE,
)
_DIFF_START = ("diff --git ", "@@ -", "--- a/")
_INTRODUCTION = pattern(r"""
    \b (?: says? | said | wrote | writes | reads | sent (?:~me|~us|~this)? | replied | prints?
         | (?:got|get|getting|see|seeing|found) ~this (?:~\w+){0,3}
         | (?:translate|summari[sz]e|proofread|rewrite|reword|review|explain|paste[ds]?) \b [^.:]*
         | (?:readme|docs?|e-?mail|message|issue|ticket|comment|logs?|output|error|trace|article
             |page|text|prompt|contents?|transcript|thread|post|guide|snippet|file|\w+\.(?:md|txt))
           (?: ~ (?:below|from|of|in|is|i|we|they) \b [^:]{0,50} )? )
    :$
""")
_POINTS_AT_TEXT = pattern(r"""
    \b (?: this | the~following | here(?:'s|~is)~(?:the|an?|their|his|her) ) ~ (?:\w+~)?
    (?: e-?mail | message | issue | ticket | comment | article | text | thread | post ) \.?$
""")
_OWN_REQUEST = pattern(r"\b (?:remember|keep~in~mind|future~reference) \b")


def own_lines(text: str, *, typed: bool) -> list[str]:
    """The stripped lines of the text, with a `GAP` for each part that is not the writer's prose.

    In what a person `typed`, a line such as "the README says:" gives away all that follows, unless
    a fence, quote marks or a blank line after a log show where the paste ends.
    """
    own: list[str] = []
    lines = iter(text.lstrip().splitlines())
    introduced = False
    for raw in lines:
        line = raw.strip()
        if not line:
            introduced = introduced and own[-1] != GAP
            own.append("")
        elif _skip_block(line, lines) or _is_machine_line(raw, line):
            own.append(GAP)
            introduced = introduced and not line.startswith((*_FENCES, ">", "<", '"', "“"))
        elif introduced:
            break
        else:
            own.append(line)
            introduced = typed and _introduces_paste(line[-120:])
    return own


def is_prose(text: str) -> bool:
    """Whether text reads as prose rather than a log, which has more symbols and few small words."""
    if _UNSPACED_PROSE.search(text) or SHOUTED.search(text):
        return True
    words = text.lower().split()
    plain = sum(word.strip(".,;:!?\"'").isalpha() for word in words)
    small = sum(word in FUNCTION_WORDS for word in words)
    return 5 * small >= len(words) > 2 or (plain >= 3 and 4 * plain >= 3 * len(words))


def _introduces_paste(line: str) -> bool:
    introduction = _INTRODUCTION if line[-1] == ":" else _POINTS_AT_TEXT
    return bool(introduction.search(line)) and not _OWN_REQUEST.search(line)


def _is_machine_line(raw: str, line: str) -> bool:
    if raw.startswith(("    ", "\t")) and not _LIST_ITEM.match(line):
        return True
    return bool(_MACHINE_LINE.match(line[:200]))


def _skip_block(line: str, following: Iterator[str]) -> bool:
    """If the line opens a block, consume the block's other lines."""
    if line.startswith(_DIFF_START):
        for inner in following:
            if not inner:
                break
        return True
    if end := _block_end(line):
        for inner in following:
            if end in inner:
                break
    return bool(end)


def _block_end(line: str) -> str:
    first = line[0]
    if first in "`~\"'" and line.startswith(_FENCES):
        fence = line[: len(line) - len(line.lstrip(first))]
        return "" if fence in line[len(fence) :] else fence
    if first == "<" and (tag := _TAG.fullmatch(line[:200])):
        return f"</{tag[1]}>"
    if first == '"' and line.count('"') == 1:
        return '"'
    if first == "“" and "”" not in line:
        return "”"
    return "```" if line.count("```") == 1 else ""
