"""The paragraphs and sentences that a person typed, and how much each sounds like a rule."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from rapidfuzz import fuzz, process

from lorelog.text.pasted import SHOUTED, is_prose
from lorelog.text.patterns import pattern
from lorelog.text.prose import Prose, Sentence
from lorelog.text.rule_wording import ONE_OFF
from lorelog.text.sentences import has_dangling_pronoun, without_filler
from lorelog.text.words import FUNCTION_WORDS

_MOST_REMARKS = 40
_MOST_REPEATS = 50
_ALIKE = 70
"""The least fuzzy-match score, out of 100, at which one remark's key repeats another's."""
_CONTAINED, _SHORTEST_PART = 80, 20
_SHORTEST_KEY, _LONGEST_TEXT, _LONGEST_STEP = 8, 300, 100
_TASK_SIGN_WEIGHT = 1.5
_WORD = re.compile(r"[^\W\d_]+")
_OPENS_AS_PROSE = re.compile(r"[\w`@\"'(*-]")

# People ask for a step that the agent left out in many ways, which share too few letters.
_STEP = pattern(r"""
    \b (?: add | write | create | generate | update ) ~ (?:\w+~){0,3}? @?
    (?: (?P<add_test> tests? ) | (?P<add_changeset> changesets? )
      | (?P<update_changelog> changelog ) | (?P<update_readme> readme )
      | (?P<update_docs> docs | documentation ) ) \b
""")
_NEGATION = pattern(r"\b (?: don'?t | not | never | no | shouldn'?t | avoid ) \b | 不[要需用能]")

_REPORT = pattern(r"""
    \b (?: fail(?:s|ed|ing) | warning | shows ) \b | error (?::|~is)
    | [:：]$ | ^i(?:'ve|~have|~just)~
""")

# Each is a sign that a remark says how things should be, and not only what to do now.
_RULE_SIGNS = [
    _NEGATION,
    pattern(r"""
        \b (?: always | never | whenever | every\w* | each | any(?:thing|time) | by~default
             | going~forward | in~the~future ) \b | 一律|每次|都要
    """),
    pattern(r"""
        \b (?: should | must | (?:needs?|have|want)~to | make~sure | ensure ) \b
        | [應应][該该]|[確确]保|必[須须]
    """),
    pattern(r"\b (?: instead | rather~than | prefer | better | only ) \b | 而不是|改用|比[較较]好"),
    pattern(r"\b (?: use | using | run | running ) \b | [用跑]"),
    pattern(r"""
        \b (?: tests? | lint\w* | change(?:log|set)s? | readme | docs? | documentation | review
             | verify | plan | release | build | commit | PR ) \b
        | [測测][試试]|文[件档]|[驗验][證证]
    """),
    pattern(r"\b (?: claude | agents ) \.md \b"),
    SHOUTED,
]
# Each is a sign that a remark is only about the task in hand.
_TASK_SIGNS = [
    pattern(r"""
        [?？嗎吗] | \b (?: what | how | why | (?:can|could|should|do|are)~(?:i|we|you) ) \b
    """),
    pattern(r"\d | https?:"),
    pattern(r"\b (?: maybe | perhaps | wonder\w* | might | would ) \b | 也[許许] | 或[許许]"),
    pattern(r"\b (?: this | these | those | here | now | still | currently ) \b | 目前|[這这]"),
    pattern(
        r"\b (?: bug | broken | fix | issues? | seems? | looks? | suggest\w* ) \b | [問问][題题]"
    ),
    pattern(r"\b (?: was | were | did | had | got | ran | tried ) \b"),
]


class Remark(NamedTuple):
    text: str
    key: str
    """The remark's distinctive words, in order. Repeats have keys that are spelt nearly alike."""
    is_whole: bool
    """Whether the remark is a whole paragraph, and not one sentence of several."""


@lru_cache(maxsize=2048)
def remarks_in(prompt: str) -> tuple[Remark, ...]:
    """Split a prompt's typed text into paragraphs, each followed by its sentences if several."""
    found = []
    for sentences in islice(_paragraphs(Prose(prompt, typed=True)), _MOST_REMARKS):
        whole = " ".join(sentences)
        for said in dict.fromkeys([whole, *sentences]):
            text = without_filler(said).rstrip(" .。\\")
            if len(key := key_of(text).encode()) >= _SHORTEST_KEY:
                found.append(Remark(text, key.decode(), said == whole))
    return tuple(found)


def is_quotable(text: str) -> bool:
    """Whether a remark can be understood alone, and is meant for more than the moment."""
    is_sized = len(text.encode()) <= _LONGEST_TEXT and (" " in text or not text.isascii())
    return is_sized and not (
        _REPORT.search(text) or has_dangling_pronoun(text) or ONE_OFF.search(text)
    )


def weight(text: str) -> float:
    """Score how much a remark sounds like a standing rule, by the signs for and against."""
    signs = sum(bool(sign.search(text)) for sign in _RULE_SIGNS)
    weighed = signs - _TASK_SIGN_WEIGHT * sum(bool(sign.search(text)) for sign in _TASK_SIGNS)
    return 1 if _step_in(text) else weighed


@lru_cache(maxsize=2048)
def key_of(text: str) -> str:
    words = (word for word in _WORD.findall(text.lower()) if word not in FUNCTION_WORDS)
    return _step_in(text) or " ".join(words)


def closest(key: str, keys: Collection[str]) -> str:
    """Return the one of `keys` that is spelt most like `key`, or "" if none is close."""
    found = process.extractOne(key, [*keys], scorer=fuzz.ratio, score_cutoff=_ALIKE)
    return found[0] if found else ""


def overlapping(key: str, keys: Collection[str]) -> str:
    """Return the one of `keys` whose words nearly include `key`'s, or the reverse, or else ""."""
    long = [other for other in keys if min(len(key), len(other)) >= _SHORTEST_PART]
    found = process.extractOne(key, long, scorer=fuzz.token_set_ratio, score_cutoff=_CONTAINED)
    return found[0] if found else ""


def repeats_of(key: str, keys: Sequence[str]) -> list[int]:
    """Return the indexes of the `keys` that are spelt nearly like `key`."""
    found = process.extract(key, keys, scorer=fuzz.ratio, score_cutoff=_ALIKE, limit=_MOST_REPEATS)
    return [place for _, _, place in found]


def _step_in(text: str) -> str:
    step = _STEP.search(text) if len(text) <= _LONGEST_STEP else None
    is_asked = step and not _NEGATION.search(text, 0, step.start())
    return (step.lastgroup or "").replace("_", " ") if step and is_asked else ""


def _paragraphs(prose: Prose) -> Iterator[list[str]]:
    """Yield each line's sentences in groups short enough to quote. A short list is one group."""
    lines = [number for number, line in enumerate(prose.lines) if line]
    own = [n for n in lines if _OPENS_AS_PROSE.match(prose.lines[n]) and is_prose(prose.lines[n])]
    listed = 0
    for number in lines:
        # A log has sentences too. People type before or after it.
        is_in_a_log = 3 * len(own) < 2 * len(lines) and number not in (lines[0], lines[-1])
        if number <= listed - 1 or not (sentences := prose.split(number)):
            continue
        if items := _short_list(Sentence(sentences[-1], prose, number, len(sentences) - 1)):
            listed = number + 1 + len(items)
            joined = "; ".join(item.rstrip(".") for item in items)
            yield [sentences[-1].rstrip("\\") + " " + joined]
        elif number in own and (not is_in_a_log or SHOUTED.search(prose.lines[number])):
            group: list[str] = []
            for sentence in sentences:
                if group and len(" ".join([*group, sentence]).encode()) > _LONGEST_TEXT:
                    yield group
                    group = []
                group.append(sentence)
            yield group


def _short_list(opening: Sentence) -> list[str]:
    following = Sentence("", opening.prose, min(opening.line + 1, len(opening.prose.lines) - 1), 0)
    if not (opening.text.rstrip("\\").endswith((":", "：")) and following.is_item):
        return []
    items = [item.rstrip(" \\") for item in opening.below()]
    return items if len(" ".join([opening.text, *items]).encode()) < _LONGEST_TEXT - 20 else []
