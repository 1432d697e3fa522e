"""Finds out whether the person writes a language other than English, in any project."""

import re
from collections import defaultdict
from collections.abc import Iterable

from ledger.event import Event
from ledger.kinds import MemorySaved, Prompt
from ledger.store import Ledger
from lorelog.config.paths import Paths
from lorelog.config.settings import RecallSearch
from lorelog.embedding import choice
from lorelog.recall.search_terms import ends_of
from lorelog.text import stopwords
from lorelog.text.pasted import own_lines
from lorelog.text.words import OF_ENGLISH
from projections import recent_texts
from projections.index import Index
from projections.tokens import UNSPACED, find_all, unmarked

_LATEST, _LATEST_OF_A_PROJECT = 500, 40
_FEWEST, _LEAST_SHARE = 5, 0.2

_QUOTED = re.compile(r'`[^`\n]*`|"[^"\n]*"|“[^”\n]*”|(?<!\w)\'[^\'\n]*\'')
_WORD = rf"([{UNSPACED}]{{1,2}})|(?<![A-Za-z0-9_./-])([^\W\d_{UNSPACED}]+)(?![\w/-]|\.\w)"
_ALSO_ELSEWHERE = "a also am an as d do had i in is m me no on per s so t to was we will"
_ONLY_ENGLISH = OF_ENGLISH - set(_ALSO_ELSEWHERE.split())
_NOT_ENGLISH = stopwords.LATIN | {"com", "con", "de", "del", "den", "des", "di", "die", "en", "mit"}


def is_foreign(text: str) -> bool:
    """Whether more of the writer's own words are another language's than English function words.

    Pastes, quotations and identifiers do not count, and neither do names such as Müller.
    """
    prose = _QUOTED.sub(" ", "\n".join(own_lines(ends_of(text), typed=True)))
    foreign = english = 0
    for pair, word in find_all(_WORD, unmarked(prose)):
        lower = word.lower()
        is_spelt_so = not word.isascii() and (word == lower or max(word) > "\u036f")
        foreign += bool(pair) or lower in _NOT_ENGLISH or (is_spelt_so and len(word) > 1)
        english += lower in _ONLY_ENGLISH
    return foreign > max(1, english)


class LanguageDetector:
    """Decides from recent texts whether to use the multilingual model. It is not thread-safe."""

    def __init__(self, paths: Paths, ledger: Ledger, index: Index) -> None:
        self._paths, self._ledger, self._index = paths, ledger, index
        self._judged: dict[int, int | None] = {}
        """By position, the hash of each foreign text, so that repeats count once, or None."""

    def wants_download(self, settings: RecallSearch) -> bool:
        """Whether the multilingual model is to be fetched now. Begins the switch if it is due."""
        if not choice.may_switch(self._paths, settings):
            return False
        if not choice.is_switching(self._paths, settings) and self._finds_another_language():
            choice.begin_switch(self._paths)
        return choice.is_switching(self._paths, settings)

    def _finds_another_language(self) -> bool:
        samples = [
            *_by_project(recent_texts.prompts(self._index, _LATEST)),
            *_by_project(recent_texts.own_memories(self._index, _LATEST)),
        ]
        wanted = {position for sample in samples for position in sample}
        self._judged = {at: verdict for at, verdict in self._judged.items() if at in wanted}
        for event in self._ledger.at(sorted(wanted - self._judged.keys())):
            text = _text_of(event)
            self._judged[event.position] = hash(text) if is_foreign(text) else None
        return any(
            len({*map(self._judged.get, sample)} - {None})
            >= max(_FEWEST, _LEAST_SHARE * len(sample))
            for sample in samples
        )


def _by_project(rows: Iterable[tuple[str, int]]) -> list[list[int]]:
    positions = defaultdict(list)
    for project, position in rows:
        positions[project].append(position)
    return [newest_first[:_LATEST_OF_A_PROJECT] for newest_first in positions.values()]


def _text_of(event: Event) -> str:
    if isinstance(event.body, MemorySaved):
        return f"{event.body.title}\n{event.body.body}"
    return event.body.text if isinstance(event.body, Prompt) else ""
