"""A cause that the agent tells without calling it one.

"A did B, so C" is only a cause by its place: someone reported a fault, files were changed, and the
reply gives this sentence first and the change after it.
"""

from collections.abc import Sequence
from itertools import islice

from ledger.kinds import ToolUse
from lorelog.extract.findings import Step
from lorelog.extract.rules.causes import is_established, is_its_fix
from lorelog.extract.rules.claims import Claim, as_sentence, has_dangling_subject, without_filler
from lorelog.extract.rules.patterns import pattern
from lorelog.extract.rules.prose import Prose, unquoted
from lorelog.extract.rules.turns import is_mid_work, opens_turn

_OPENING = 1200
_MOST_SENTENCES = 6
_LINKS = (", so ", " because ", "comes from ", "came from ", ", which meant", ", which caused")

_LINK = pattern(r"""
    ,~so~ (?! that | far ) | ~because~ | ~(?:comes|came)~from~ | ,~which~(?:meant|caused)~
""")
_FAULT = pattern(r"""
    \b (?: bug | broken? | breaks | fail\w* | crash\w* | errors? | exception | flak\w+ | hangs?
         | freez\w+ | leak\w* | slow | wrong | duplicat\w+ | mismatch\w* | regress\w+ | stuck | dies
         | segfault\w* | panics? | tim(?:es|ing)~out | flicker\w* | jitter\w* | glitch\w*
         | stopped~working | not~working | (?:does|is|wo)n'?t~(?:work|load|start|show)\w*
         | (?:find|figure)~out~why | ^why ) \b
""")
_NEW_WORK = pattern(r"""
    (?: (?: please | (?:can|could)~you ) ~ )*
    (?: add | implement | create | write | refactor | rename | document | improve | handle | log ) ~
""")
_CHANGE = pattern(r"""
    \b now \b | ^ (?: (?:the~)?fix(?:ed)?~\w | i(?:'ve|~have)?~(?:\w+ed|set|made|put|rewrote) \b )
    | ^ (?: added | changed | moved | replaced | switched | removed | updated ) ~
""")
_THIS_IS_WHY = pattern(r"""
    (?: this | that | it ) (?: 's | ~is | ~was | ~happen(?:s|ed) | ~was~happening ) ~because~
""")
_ALL_IS_WELL = pattern(r"""
    \b (?: pass(?:es|ed)? | green | fine | unchanged | unaffected | untouched | already | safe
         | you | nothing ) \b
""")


def may_diagnose(reply: str) -> bool:
    """The cheap test that spares most replies from the rest."""
    return any(map(reply[:_OPENING].__contains__, _LINKS))


def diagnosis(reply: Prose, turn: Sequence[Step]) -> list[Claim]:
    if not _is_repair(turn) or is_mid_work(reply):
        return []
    opening = islice(reply.sentences(), _MOST_SENTENCES)
    texts = [without_filler(sentence.text) for sentence in opening if not sentence.is_heading]
    change = next((at for at, text in enumerate(texts) if _CHANGE.search(unquoted(text))), 0)
    for text in texts[:change]:
        if not _tells_a_cause(text):
            continue
        if pointer := _THIS_IS_WHY.match(text):
            text = f"Root cause: {text[pointer.end() :]}"
        if not has_dangling_subject(text.removeprefix("Root cause: ")):
            fix = texts[change]
            return [Claim("lesson", text, as_sentence(fix) if is_its_fix(fix) else "")]
    return []


def _tells_a_cause(text: str) -> bool:
    bare = unquoted(text)
    if not (link := _LINK.search(bare)) or _ALL_IS_WELL.search(bare):
        return False
    # In "…, so two writers could collide", the "could" is what the fault allowed, and no guess.
    effect = text[link.end() :].replace(" could ", " ") if "so" in link[0] else text[link.end() :]
    return is_established(text[: link.end()] + effect)


def _is_repair(turn: Sequence[Step]) -> bool:
    if not (turn and opens_turn(turn[0].capture)):
        return False
    if not any(isinstance(step.capture, ToolUse) and step.capture.changed for step in turn):
        return False
    report = without_filler(turn[0].capture.text[:400])
    return bool(_FAULT.search(report)) and not _NEW_WORK.match(report)
