"""The application's side of sync: what may leave, and what to do with what arrives."""

from collections.abc import Callable, Collection, Mapping, Sequence

from ledger.event import DEVICE, Draft, Event, is_team
from ledger.kinds import (
    MemoryMarked,
    MemoryRestored,
    MemoryRetracted,
    MemorySaved,
    ProjectAliased,
    SessionCard,
)
from ledger.labels import digest
from lorelog.capture.modes import mode_of
from lorelog.memory import erasure, notices
from lorelog.memory.erasure_plan import Target
from lorelog.recall.memories import as_saved
from lorelog.store import Store
from projections import memory_queries, pools, projects
from relay.client.chain import Chain


class Local:
    def __init__(self, store: Store, chain: Chain) -> None:
        self._store, self._chain = store, chain

    def project(self, events: Sequence[Event]) -> None:
        self._store.index.catch_up(events)

    def erase(self, events: Sequence[Event], overruled: Collection[bytes] = ()) -> None:
        """The eraser has sent the retractions that keep older versions hidden."""
        saved = {e.id: e.body.id for e in events if isinstance(e.body, MemorySaved)}
        whole, along_with = frozenset(saved.values()), list[Draft]()
        if is_team(events[0].header.scope):
            ours = self._own_among({id: saved[id] for id in saved if id in overruled})
            whole = frozenset(filter(self._was_written_for_this_pool, ours))
            along_with = notices.of_overruling(self._store, ours)
        target = Target(events=frozenset(event.id for event in events), memories=whole)
        if whole and along_with:  # The eraser's do not bind the earlier versions of our originals.
            along_with += erasure.preview(self._store, target).retractions
        erasure.erase(self._store, target, keep_hidden=False, along_with=along_with)

    def policy(self) -> tuple[bytes, Callable[[Event], bool]]:
        held = held_projects(self._store)

        def may_leave(event: Event) -> bool:
            body = event.body
            if is_team(event.header.scope):
                # After a fork, a teammate's events are outside the chain, and theirs to send again.
                project = body.project if isinstance(body, MemorySaved) else None
                is_ours = not event.received or pools.is_ours(self._store.index, event.id)
                return is_ours and not (project and project.id in held)
            if isinstance(body, MemorySaved | ProjectAliased | SessionCard):
                return body.project is None or body.project.id not in held
            if isinstance(body, MemoryRetracted | MemoryRestored | MemoryMarked):
                # A remark follows its memory: devices that have one must learn it is retracted.
                memory = memory_queries.get(self._store.index, body.memory)
                stays = memory is not None and (memory.project in held or memory.scope == DEVICE)
                return not (memory and stays) or self._chain.carrier_of(memory.event) is not None
            return True

        return digest(b"policy", " ".join(sorted(held)).encode()), may_leave

    def _own_among(self, copies: Mapping[bytes, str]) -> list[str]:
        self._store.index.refresh()
        return [id for event, id in copies.items() if pools.is_ours(self._store.index, event)]

    def _was_written_for_this_pool(self, id: str) -> bool:
        """Only then has its author let the pool's admins reach the original."""
        memory, pool = memory_queries.get(self._store.index, id), self._chain.pool
        if memory is None or memory.pools != [pool]:
            return False
        return pool in as_saved(self._store, memory)[1].written_for


def held_projects(store: Store) -> set[str]:
    """The IDs of the projects that a rule keeps on this device, whenever it was made."""
    store.index.refresh()
    rules, held = projects.rules(store.index), set[str]()
    for project in projects.every(store.index) if rules else ():
        paths = [location.path for location in projects.locations(store.index, project.members)]
        if mode_of(project, paths, rules, opt_in=False) != "normal":
            held.update(project.members)
    return held
