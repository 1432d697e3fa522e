"""The current notes that go to a model beside a session's digest."""

from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest

from ledger.event import DEVICE
from lorelog.capture.sites import Site
from lorelog.extract.digest import Entry
from lorelog.extract.retiring import awaits_a_model
from lorelog.recall.memories import as_saved
from lorelog.recall.notes import KINDS, Note, about, notes_of, ranked_notes
from lorelog.store import Store
from projections.memory_queries import Filter, Memory

_MOST_MATCHES = 80


def current_notes(store: Store, site: Site, entries: Sequence[Entry]) -> list[Note]:
    """In the order in which they deserve room: the session's own first, and then by turns those
    that share most of its words and those that sessions start with.
    """
    index = store.index
    only = Filter(projects=site.visible, kinds=KINDS, unfinished=True, trusted=())
    found = about(index, only, "\n".join(entry.text for entry in entries), _MOST_MATCHES)
    leading = [note.memory for note in ranked_notes(index, only)]
    session = entries[0].steps[0].capture.session
    by_turns = chain.from_iterable(zip_longest(found, leading))
    memories = dict.fromkeys(
        [*(m for m in leading if m.session == session), *filter(None, by_turns)]
    )
    lasting = (memory for memory in memories if not awaits_a_model(store, memory))
    return notes_of(index, shareable(store, site, lasting))


def shareable(store: Store, site: Site, memories: Iterable[Memory]) -> list[Memory]:
    """What a model reads may come back in a new memory, and so reach whoever gets the project's."""
    return [
        memory
        for memory in memories
        if (memory.scope != DEVICE or (site.scope == DEVICE and memory.project))
        and not as_saved(store, memory)[1].private
    ]
