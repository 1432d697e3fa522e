"""The sentences that a person typed, in a form by which their repeats can be found."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz import fuzz, process

from lorelog.extract.rules.claims import dangles, without_filler
from lorelog.extract.rules.conduct import ONE_OFF
from lorelog.extract.rules.pasted import SHOUTED, is_prose
from lorelog.extract.rules.patterns import pattern
from lorelog.extract.rules.prose import Prose
from lorelog.recall.words import FUNCTION_WORDS

_MOST_SENTENCES = 40
_MOST_REPEATS = 50
_ALIKE = 70
"""Of 100: how nearly the keys of a remark and of its repeat are spelt alike."""
_SHORTEST_KEY, _LONGEST_TEXT = 8, 220
_WORD = re.compile(r"[^\W\d_]+")
_OPENS_AS_PROSE = re.compile(r"[\w`@\"'(*-]")
_REPORT = pattern(r"""
      \b (?: errors? | fail\w* | bug | broken | still | shows ) \b | [:：]$ | ^i'?ve~
    | [錯错][誤误] | [還还]是
""")

# Each is a sign that a sentence says how things should be, and not only what to do now.
_SIGNS = [
    pattern(source)
    for source in (
        r"\b (?: always | never | whenever | every~time | must | by~default ) \b"
        r"| 一律|每次|必[須须]",
        r"\b (?: don'?t | do~not | no~need | shouldn'?t | no~longer | not ) \b"
        r"| 不要|不需要|不用|不能",
        r"\b (?: should | needs?~to | have~to | make~sure | ensure ) \b"
        r"| [應应][該该]|[確确]保|都要",
        r"\b (?: instead | rather~than | prefer | better ) \b | 而不是|改用|比[較较]好",
        r"\b (?: we | our ) \b | 我[們们]",
        r"\b (?: use | using | run ) \b | [用跑]",
        r"` | [a-z][_./][a-z]",
        r"""\b (?: tests? | lint\w* | change(?:log|set)s? | readme | docs? | documentation | review
                | verify | plan | release | install ) \b
            | [測测][試试] | 文[件档] | [驗验][證证]""",
        r"(?-i: \b [A-Z]{2,}~[A-Z]{2,} \b ) | !!",
    )
]
# And each of these, that it is about the task in hand.
_COUNTERSIGNS = [
    pattern(source)
    for source in (
        r"[?？]\W*$ | ^ (?: can | could | what | how | why | is | does ) \b",
        r"\d | https?:",
        r"\b (?: maybe | perhaps | wonder\w* | might | would ) \b | 也[許许] | 或[許许]",
    )
]


class Remark(NamedTuple):
    text: str
    key: str
    """Its telling words, in order. Repeats have keys that are spelt nearly alike."""
    signs: int
    """That it is a standing rule."""
    countersigns: int


@lru_cache(maxsize=2048)
def remarks_in(prompt: str) -> tuple[Remark, ...]:
    """None from what was pasted, and none that means nothing alone or is only for now."""
    found: list[Remark] = []
    prose = Prose(prompt, typed=True)
    lines = [number for number, line in enumerate(prose.lines) if line]
    own = [n for n in lines if _OPENS_AS_PROSE.match(prose.lines[n]) and is_prose(prose.lines[n])]
    if 3 * len(own) < 2 * len(lines):  # A log has sentences too. People type before or after it.
        own = [n for n in own if n in (lines[0], lines[-1]) or SHOUTED.search(prose.lines[n])]
    for sentence in (each for each in prose.sentences() if each.line in own):
        text = without_filler(sentence.text).rstrip(" .。\\")
        key = key_of(text)
        is_sized = len(key.encode()) >= _SHORTEST_KEY and len(text) <= _LONGEST_TEXT
        if is_sized and not (dangles(text) or ONE_OFF.search(text) or _REPORT.search(text)):
            found.append(Remark(text, key, _count(_SIGNS, text), _count(_COUNTERSIGNS, text)))
        if len(found) == _MOST_SENTENCES:
            break
    return tuple(found)


def key_of(text: str) -> str:
    return " ".join(word for word in _WORD.findall(text.lower()) if word not in FUNCTION_WORDS)


def closest(key: str, keys: Iterable[str]) -> str:
    """The key that this one repeats, if any."""
    found = process.extractOne(key, [*keys], scorer=fuzz.ratio, score_cutoff=_ALIKE)
    return found[0] if found else ""


def repeats_of(key: str, keys: Sequence[str]) -> list[int]:
    """The places of the keys that this one repeats."""
    found = process.extract(key, keys, scorer=fuzz.ratio, score_cutoff=_ALIKE, limit=_MOST_REPEATS)
    return [place for _, _, place in found]


def _count(patterns: list[re.Pattern[str]], text: str) -> int:
    return sum(bool(each.search(text)) for each in patterns)
