"""Decides which events sync may send, and indexes or erases the events that arrive."""

from collections.abc import Callable, Collection, Iterator, Sequence

from ledger.event import DEVICE, Draft, Event, is_team
from ledger.kinds import AboutAMemory, MemoryRestored, MemorySaved, PoolMoved
from ledger.labels import digest
from lorelog.erasure import erasing, notices
from lorelog.erasure.plan import ErasureTarget
from lorelog.policy import gate, permits
from lorelog.recall.memory_search import as_saved
from lorelog.store import Store
from projections import memory_queries, pools
from projections.projects import card_in
from relay.client.chain import Chain
from relay.client.outbox import Outbox


class EventHandling:
    def __init__(self, store: Store, chain: Chain) -> None:
        self._store, self._chain = store, chain

    def project(self, events: Sequence[Event]) -> None:
        self._store.index.catch_up(events)

    def erase(self, events: Sequence[Event], overruled: Collection[bytes] = ()) -> None:
        """Apply another device's erasure. That device also sent retractions for older versions."""
        saved = {e.id: e.body.id for e in events if isinstance(e.body, MemorySaved)}
        whole, along_with = frozenset(saved.values()), list[Draft]()
        if is_team(events[0].header.scope):
            self._store.index.refresh()
            ours = [
                saved[e.id]
                for e in events
                if e.id in saved and e.id in overruled and self._is_ours(e)
            ]
            whole = frozenset(filter(self._was_written_for_this_pool, ours))
            along_with = notices.of_overruling(self._store, ours) if ours else []
            events = [*events, *self._unsent_repetitions(events)]
        target = ErasureTarget(events=frozenset(event.id for event in events), memories=whole)
        if whole and along_with:  # The eraser's retractions miss our originals' older versions.
            along_with += erasing.preview(self._store, target).retractions
        erasing.erase(self._store, target, keep_hidden=False, along_with=along_with)

    def miss(self, events: Collection[bytes], scope: bytes, *, some_ours: bool) -> None:
        erasing.erase_missed(self._store, events, scope)
        if some_ours:  # Nothing says which memories they were copies of.
            self._store.append(notices.of_overruling(self._store, ()))

    def resend(self, events: Sequence[Event]) -> None:
        """Write ours afresh. A new retraction has another ID, so a cancelled one is left out."""
        restorations = (e.body for e in events if isinstance(e.body, MemoryRestored))
        cancelled = {id for restoration in restorations for id in restoration.retractions}
        self._store.index.refresh()
        self._store.append(
            [
                Draft(event.body, event.header.scope, event.header.at)
                for event in sorted(events, key=lambda event: event.position)
                if event.body and not isinstance(event.body, PoolMoved)
                if event.id not in cancelled
                if not is_team(event.header.scope) or self._is_ours(event)
            ]
        )

    def policy(self) -> tuple[bytes, Callable[[Event], bool]]:
        sink = gate.DEVICES if self._chain.roster.personal else gate.TEAM
        held = permits.withheld_projects(self._store, sink)

        def may_leave(event: Event) -> bool:
            body = event.body
            if is_team(event.header.scope):
                # After a fork, a teammate's events are outside the chain, and theirs to send again.
                return self._is_ours(event) and self._is_for_the_team(event, held)
            if body is None:  # A later version wrote it, and only that knows what it is about.
                return event.received
            if isinstance(body, AboutAMemory):
                return self._may_send_change(body.memory, held)
            card = card_in(event)
            return body.HANDLING.sync != "device" and not (card and card.id in held)

        return digest(b"policy", " ".join(sorted(held)).encode()), may_leave

    def _unsent_repetitions(self, erased: Sequence[Event]) -> Iterator[Event]:
        """Yield our unsent corrections for the pool that repeat an erased memory's words."""
        old = {event.body.id: event.body for event in erased if isinstance(event.body, MemorySaved)}
        repeating: dict[str, MemorySaved] = {}
        for event in Outbox(self._chain, self).events() if old else ():
            if isinstance(new := event.body, MemorySaved):
                before = filter(None, (old.get(id) or repeating.get(id) for id in new.supersedes))
                said = f"{new.title}\n{new.body}"
                if any(
                    part and part in said for each in before for part in (each.title, each.body)
                ):
                    repeating[new.id] = new
                    yield event

    def _may_send_change(self, id: str, held: set[str]) -> bool:
        """Whether a change to a memory may be sent, as it may unless the memory stays here.

        Devices that have a memory must learn that it is retracted, even if it is held now.
        """
        memory = memory_queries.get(self._store.index, id)
        if memory is None or (memory.project not in held and memory.scope != DEVICE):
            return True
        return self._chain.carrier_of(memory.event) is not None

    def _is_ours(self, event: Event) -> bool:
        return not event.received or pools.is_ours(self._store.index, event.id)

    def _is_for_the_team(self, event: Event, held: set[str]) -> bool:
        body = event.body
        if isinstance(body, AboutAMemory):
            # Once its memory is taken back it says nothing, and would hold up a reader for good.
            record = memory_queries.record_of(self._store.index, body.memory)
            return record.copy_in(event.header.scope) is not None
        return not (isinstance(body, MemorySaved) and body.project and body.project.id in held)

    def _was_written_for_this_pool(self, id: str) -> bool:
        """Whether a memory was saved for this pool alone, so its admins may erase the original."""
        memory, pool = memory_queries.get(self._store.index, id), self._chain.pool
        if memory is None or memory.pools != [pool]:
            return False
        return pool in as_saved(self._store, memory).written_for
