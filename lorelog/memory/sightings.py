"""Marks a memory as seen again, by a later session or by its owner."""

from msgspec.structs import replace

from ledger.event import DEVICE, Draft
from ledger.kinds import MemorySeen
from lorelog.memory import sharing, status
from lorelog.policy import gate, permits
from lorelog.recall.memory_search import as_saved
from lorelog.store import Store
from projections import memory_queries, sightings
from projections.memory_queries import Memory


def confirm(store: Store, memory: Memory) -> bool:
    """Confirm a tentative memory. Returns False if it was not tentative."""
    with store.writing():
        status.require_latest(store, memory)
        present = memory_queries.get(store.index, memory.id)
        if present is None or not present.tentative:
            return False
        store.append(seen_again(store, present, Draft(MemorySeen(memory=memory.id), memory.scope)))
    return True


def was_seen_in(store: Store, memory: Memory, session: str) -> bool:
    seen = sightings.of(store.index, [memory.id]).get(memory.id, [])
    return any(sighting.session == session for sighting in seen)


def seen_again(store: Store, memory: Memory, sighting: Draft) -> list[Draft]:
    """Return a sighting's draft, with the team copies if it confirms a tentative memory."""
    assert isinstance(sighting.body, MemorySeen)
    confirms = not sighting.body.session or sighting.body.session != memory.session
    is_local = sighting.scope == DEVICE or not permits.allows(store, memory.project, gate.DEVICES)
    if is_local or not (memory.tentative and confirms and memory.state == "current"):
        return [sighting]
    certain = Draft(replace(as_saved(store, memory), tentative=False), memory.scope, memory.at)
    _, *for_teams = sharing.route(store, certain, sharing.SharingIntent("new")).drafts
    return [sighting, *for_teams]
