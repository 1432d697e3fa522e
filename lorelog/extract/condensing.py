"""Shortens a prompt or a reply by leaving out its least informative sentences."""

import re
from collections.abc import Callable

from lorelog.text.pasted import GAP, SHOUTED, is_prose, own_lines

OMISSION = "…"

_LONG_FENCE = re.compile(r"^ *```[^`]{160,}?^ *```", re.MULTILINE)
_MARKUP = re.compile(r"\*\*|^#+ |^[ |:─=-]{4,}$", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])\s+(?=[^a-z])|(?<=[。！？])|\n")
_EXPLAINS = re.compile(
    r"""\b(?: (?:root\ )?cause[ds]? | because | turns\ out | due\ to | that's\ why | culprit
            | (?:issue|problem|bug|reason|fix)\ (?:is|was) | actually | instead | stale | gotcha
            | (?:does|do|is|are|was|wo|ca)n't | (?:does|do|is|are)\ not | cannot | requires? | must
            | only\ (?:works?|runs?|when) | false\ (?:alarm|positive)s? | pre-existing | workaround
            | you're\ right | got\ it | understood | from\ now\ on | my\ mistake | revert(?:ed|ing)
            | decided | deferred | follow-up )\b
        | 因[為为] | 原因 | 根因 | [問问][題题](?:是|在|出在) | [導导]致 | 所以
        | 其[實实] | 原[來来] | 必[須须] | 不支[援持] | [無无]法 | 不[會会能]
        | 改用 | [誤误][報报] | ため | ので | 必要""",
    re.VERBOSE | re.IGNORECASE,
)
_INTENTION = re.compile(
    r"(?!.*(?:because|caused))(?:now,? |next,? )?(?:let me|let's|i['’](?:ll|m)|i will)\b",
    re.IGNORECASE,
)
_LONGEST_SENTENCE = 400
_SHORTEST_FINDING = 70


def of_prompt(text: str, room: int) -> str:
    """Shorten a prompt to about `room` characters, keeping typed text before pasted text."""
    if len(flat := " ".join(text.split())) <= min(room, _LONGEST_SENTENCE):
        return flat
    own = {line for line in own_lines(text, typed=False) if line != GAP}
    typed = {part for line in own for part in _sentences(line) if is_prose(part)}
    is_mostly_pasted = 2 * sum(map(len, typed)) < len(flat)
    room = min(room, sum(map(len, typed)) + _LONGEST_SENTENCE) if is_mostly_pasted else room
    parts = _sentences(text)
    typed.update(parts[:1], parts[-1:])
    return _best(parts, room, lambda part: (part in typed) * (1 + bool(SHOUTED.search(part))))


def of_reply(text: str, room: int) -> str:
    """Shorten a reply to about `room` characters, keeping its ends and explanations first."""
    parts = _sentences(_plain(text))
    ends = {*parts[:1], *parts[-1:]}
    return _best(parts, room, lambda part: 2 if part in ends else bool(_EXPLAINS.search(part)))


def of_commentary(text: str, room: int, *, generous: bool) -> str:
    """Shorten what an agent says as it works to the sentences that give a cause or a limit.

    The keywords cover few languages, so when `generous`, any sentence of some length will do.
    """
    parts = [part for part in _sentences(_plain(text)) if not _INTENTION.match(part)]
    explaining = [part for part in parts if _EXPLAINS.search(part)]
    if generous and not explaining:
        findings = [part for part in parts if len(part.encode()) >= _SHORTEST_FINDING]
        return _best(findings[:1], room, lambda _: 0)
    return _best(explaining, room, lambda _: 0)


def clipped(text: str, room: int) -> str:
    """Put a text on one line, and cut out its middle if it is longer than `room`."""
    text = " ".join(text.split())
    tail = room // 4
    return text if len(text) <= room else f"{text[: room - tail]}{OMISSION}{text[-tail:]}"


def _plain(text: str) -> str:
    return _MARKUP.sub("", _LONG_FENCE.sub("[code]", text))


def _sentences(text: str) -> list[str]:
    parts = (clipped(part, _LONGEST_SENTENCE) for part in _SENTENCE_END.split(text))
    return [*dict.fromkeys(filter(None, parts))]


def _best(parts: list[str], room: int, score: Callable[[str], int]) -> str:
    """Join the best-scoring parts that fit, in order. Ties go to the parts nearest an end."""
    last, kept = len(parts) - 1, set[int]()
    ranked = sorted(range(len(parts)), key=lambda at: (-score(parts[at]), min(at, 2 * (last - at))))
    for at in ranked:
        if len(parts[at]) < room:
            kept.add(at)
            room -= len(parts[at]) + 1
    if parts and not kept:
        return clipped(parts[0], room) if room else ""
    shown = (
        parts[at] if at in kept else OMISSION for at in range(len(parts)) if kept & {at, at - 1}
    )
    return " ".join(shown)
