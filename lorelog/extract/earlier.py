"""The memories that go to a model beside a session, so that it corrects and does not repeat."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ledger.event import DEVICE
from lorelog.capture.sites import Site
from lorelog.extract.findings import Step
from lorelog.extract.replies import KINDS
from lorelog.recall.memories import as_saved
from lorelog.recall.words import FUNCTION_WORDS
from lorelog.store import Store
from projections import match, memory_queries
from projections.memory_queries import Filter, Memory

_WORD = re.compile(r"[^\W_]{3,40}")
_MOST_WORDS = 48
_MOST_MATCHES = 30
_MOST_RECENT = 10


def earlier_memories(store: Store, site: Site, steps: Sequence[Step]) -> list[Memory]:
    """The session's own first, then those that share its words, open work, and the newest."""
    index = store.index
    only = Filter(projects=site.visible, kinds=KINDS, unfinished=True, trusted=())
    spoken = (step.capture.text[:2_000].lower() for step in steps)
    counts = Counter(word for text in spoken for word in set(_WORD.findall(text)))
    telling = sorted(counts.keys() - FUNCTION_WORDS, key=lambda w: (-counts[w] * len(w), w))
    expression = match.any_of(map(match.phrase, telling[:_MOST_WORDS])) if telling else ""
    matches = memory_queries.search(index, expression, only, _MOST_MATCHES) if expression else []
    ours = replace(only, session=steps[0].capture.session)
    found = [
        *memory_queries.newest(index, ours, _MOST_MATCHES),
        *(memory for memory, _ in matches),
        *memory_queries.newest(index, replace(only, kinds=("todo",)), _MOST_RECENT),
        *memory_queries.newest(index, only, _MOST_RECENT),
    ]
    return shareable(store, site, dict.fromkeys(found))


def shareable(store: Store, site: Site, memories: Iterable[Memory]) -> list[Memory]:
    """What a model reads may come back in a new memory, and so reach whoever gets the project's."""
    return [
        memory
        for memory in memories
        if (memory.scope != DEVICE or (site.scope == DEVICE and memory.project))
        and not as_saved(store, memory)[1].private
    ]
