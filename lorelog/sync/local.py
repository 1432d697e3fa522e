"""The application's side of sync: what may leave, and what to do with what arrives."""

from collections.abc import Callable, Sequence

from ledger.event import DEVICE, Event
from ledger.kinds import MemoryMarked, MemoryRestored, MemoryRetracted, MemorySaved, ProjectAliased
from ledger.labels import digest
from lorelog.capture.modes import mode_of
from lorelog.memory import erasure
from lorelog.memory.erasure_plan import Target
from lorelog.store import Store
from projections import memory_queries, projects
from relay.client.chain import Chain


class Local:
    def __init__(self, store: Store, chain: Chain) -> None:
        self._store, self._chain = store, chain

    def project(self, events: Sequence[Event]) -> None:
        self._store.index.catch_up(events)

    def erase(self, events: Sequence[Event]) -> None:
        """The eraser has sent the retractions that keep older versions hidden."""
        memories = (event.body.id for event in events if isinstance(event.body, MemorySaved))
        target = Target(
            events=frozenset(event.id for event in events), memories=frozenset(memories)
        )
        erasure.erase(self._store, target, keep_hidden=False)

    def policy(self) -> tuple[bytes, Callable[[Event], bool]]:
        held = held_projects(self._store)

        def may_leave(event: Event) -> bool:
            body = event.body
            if isinstance(body, MemorySaved | ProjectAliased):
                return body.project is None or body.project.id not in held
            if isinstance(body, MemoryRetracted | MemoryRestored | MemoryMarked):
                # A remark follows its memory: devices that have one must learn it is retracted.
                memory = memory_queries.get(self._store.index, body.memory)
                stays = memory is not None and (memory.project in held or memory.scope == DEVICE)
                return not (memory and stays) or self._chain.carrier_of(memory.event) is not None
            return True

        return digest(b"policy", " ".join(sorted(held)).encode()), may_leave


def held_projects(store: Store) -> set[str]:
    """The IDs of the projects that a rule keeps on this device, whenever it was made."""
    store.index.refresh()
    rules, held = projects.rules(store.index), set[str]()
    for project in projects.every(store.index) if rules else ():
        paths = [location.path for location in projects.locations(store.index, project.members)]
        if mode_of(project, paths, rules, opt_in=False) != "normal":
            held.update(project.members)
    return held
