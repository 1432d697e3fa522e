"""Erases again what comes back from a device that had not yet heard of an erasure."""

from collections.abc import Iterable, Iterator

import msgspec

from ledger.database import pages
from ledger.event import DEVICE, PERSONAL, Draft, Event, is_team
from ledger.kinds import Body, MemoryRetracted, MemorySaved, Tombstone, ValueBanned
from ledger.store import Head, Ledger
from lorelog.erasure import erasing
from lorelog.erasure.plan import ErasurePlan, ErasureTarget
from lorelog.erasure.text_matching import strings_in
from lorelog.redaction import banned_values
from lorelog.store import Store
from projections import memory_queries

_IDS_IN_AN_EVENT = 500
_KINDS = [kind.KIND for kind in (MemorySaved, MemoryRetracted, Tombstone)]
_CHECKED = "tombstones checked"


def drafts_for(store: Store, plan: ErasurePlan, text: str | None = None) -> list[Draft]:
    """Draft the tombstones of an erasure that a person asked for."""
    hashed = banned_values.ban(text) if text else None
    travelled = sorted(plan.travelled_memories) if store.paths.identity.exists() else []
    ids = [*pages(travelled, _IDS_IN_AN_EVENT)] or ([[]] if text else [])
    return [Draft(Tombstone(memories=tuple(page), text=hashed), PERSONAL) for page in ids]


def enforce(store: Store) -> None:
    """Erase the memories that arrived, or were written here, in ignorance of a tombstone."""
    ledger, saved = store.ledger, store.state.milestone(_CHECKED)
    checked, head = msgspec.msgpack.decode(saved, type=Head) if saved else Head(), ledger.head()
    if not ledger.count(Tombstone.KIND) or not ledger.gained_any(_KINDS, checked):
        return
    store.forget_redactors()
    store.index.refresh()
    after, doomed = checked.position if ledger.has(checked) else 0, set[bytes]()
    for stone, body in _stones(ledger):
        # The erasure that a tombstone was made for has been through all that was here before it.
        start = 0 if stone.received and stone.position > after else max(after, stone.position)
        doomed.update(_returned(store, stone, body, ledger.read(start, _KINDS)))
    if doomed:
        erasing.erase(store, ErasureTarget(events=frozenset(doomed)))
    store.state.set_milestone(_CHECKED, msgspec.msgpack.encode(head))


def holding_erased_text(ledger: Ledger, events: Iterable[Event]) -> Iterator[bytes]:
    """Yield the IDs of the events that hold a text which this ledger erased after their time."""
    texts = {body.text: stone.header.at for stone, body in _stones(ledger) if body.text}
    for event in events if texts else ():
        if any(event.header.at <= at and _holds(event.body, text) for text, at in texts.items()):
            yield event.id


def _stones(ledger: Ledger) -> list[tuple[Event, Tombstone]]:
    events = ledger.read(kinds=[Tombstone.KIND])
    return [(event, event.body) for event in events if isinstance(event.body, Tombstone)]


def _returned(
    store: Store, stone: Event, body: Tombstone, events: Iterable[Event]
) -> Iterator[bytes]:
    erased = set(body.memories)
    for event in events:
        memory = event.body if isinstance(event.body, MemorySaved) else None
        replaced = erased.intersection(memory.supersedes) if memory else ()
        is_a_correction = any(not _was_saved_again(store, id, stone) for id in replaced)
        is_a_teammates = is_team(event.header.scope) and event.received
        if body.text is None:
            has_returned = is_a_correction and not is_a_teammates
        else:
            is_earlier = event.header.at <= stone.header.at or (
                not event.received and event.position < stone.position
            )
            # What stays on this device is left to its owner, who gets a notice.
            is_suspect = is_earlier and not is_a_teammates and event.header.scope != DEVICE
            has_returned = (is_a_correction or is_suspect) and _holds(event.body, body.text)
        if has_returned:
            erased.update([memory.id] if memory else ())
            yield event.id


def _was_saved_again(store: Store, id: str, stone: Event) -> bool:
    """Whether its owner has brought an erased memory back on purpose, as from an export."""
    memory = memory_queries.get(store.index, id)
    return memory is not None and memory.origin == "import" and memory.position > stone.position


def _holds(body: Body | None, text: ValueBanned) -> bool:
    fields = (getattr(body, field) for field in body.HANDLING.text) if body else ()
    return any(any(banned_values.places_of(text, part)) for part in strings_in((*fields,)))
