"""Chooses the current notes that go to a model beside a session's digest."""

from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest

from ledger.event import DEVICE
from lorelog.extract.digest import DigestLine
from lorelog.extract.retire_rule_notes import awaits_a_model
from lorelog.memory.consolidation.retraction_reasons import UNWANTED
from lorelog.policy.project_context import ProjectContext
from lorelog.recall.memory_search import as_saved
from lorelog.recall.note_ranking import KINDS, Note, about, notes_of, ranked_notes
from lorelog.store import Store
from projections import memory_queries
from projections.memory_queries import Memory, MemoryFilter

_MOST_MATCHES = 80
_MOST_UNWANTED = 12


def current_notes(
    store: Store, context: ProjectContext, entries: Sequence[DigestLine]
) -> list[Note]:
    """The project's notes to send with a digest, most important first.

    The session's own come first. Then those that share most of its words alternate with those that
    sessions start with.
    """
    index = store.index
    only = MemoryFilter(projects=context.visible, kinds=KINDS, unfinished=True, trusted=())
    found = about(index, only, "\n".join(entry.text for entry in entries), _MOST_MATCHES)
    leading = [note.memory for note in ranked_notes(index, only)]
    session = entries[0].steps[0].capture.session
    by_turns = chain.from_iterable(zip_longest(found, leading))
    own = (memory for memory in leading if memory.session == session)
    memories = dict.fromkeys([*own, *filter(None, by_turns)])
    lasting = (memory for memory in memories if not awaits_a_model(store, memory))
    return notes_of(index, shareable(store, context, lasting))


def unwanted_notes(store: Store, context: ProjectContext) -> list[str]:
    """The titles of the inferred notes that the person dropped last, as examples for a model."""
    only = MemoryFilter(projects=context.visible, states=("retracted",), kinds=KINDS, trusted=())
    dropped = memory_queries.last_retracted(store.index, only, UNWANTED, _MOST_UNWANTED)
    return [memory.title for memory in shareable(store, context, dropped) if memory.inferred]


def shareable(store: Store, context: ProjectContext, memories: Iterable[Memory]) -> list[Memory]:
    """Keep only the memories that a model may read, and so repeat to the project's readers."""
    return [
        memory
        for memory in memories
        if (memory.scope != DEVICE or (context.scope == DEVICE and memory.project))
        and not as_saved(store, memory).private
    ]
