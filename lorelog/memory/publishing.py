"""Lets memories that were kept to this device, such as imported ones, go to one's other devices."""

from collections.abc import Sequence

from ledger.errors import LorelogError
from ledger.event import DEVICE, PERSONAL, Draft
from ledger.kinds import MemoryMarked
from lorelog.memory.drafting import vetted
from lorelog.recall.memories import as_saved
from lorelog.store import Store
from projections import memory_queries
from projections.memory_queries import Filter, Memory

_BATCH = 2_000


def unpublished(store: Store, projects: tuple[str, ...] | None, held: set[str]) -> list[Memory]:
    found = memory_queries.newest(store.index, Filter(projects=projects), -1)
    return [m for m in reversed(found) if m.scope == DEVICE and m.project not in held]


def require_publishable(memory: Memory, held: set[str]) -> None:
    if memory.project in held:
        message = f"{memory.id} is in a project that never leaves this device."
        raise LorelogError("project_local", message, "`lorelog project set normal` changes that.")
    if memory.state != "current":
        raise LorelogError("hidden", f"{memory.id} is {memory.state}.", "Nothing was published.")


def publish(store: Store, memories: Sequence[Memory]) -> None:
    """Each becomes a new event with the same ID. It is redacted again, by today's patterns."""
    for start in range(0, len(memories), _BATCH):
        with store.writing():
            drafts = []
            for chosen in memories[start : start + _BATCH]:
                memory = memory_queries.get(store.index, chosen.id)
                if memory and memory.scope == DEVICE and memory.state == "current":
                    drafts += _drafts(store, memory)
            store.append(drafts)


def _drafts(store: Store, memory: Memory) -> list[Draft]:
    drafts = [Draft(vetted(as_saved(store, memory)[1], store.redactor), PERSONAL, memory.at)]
    for flag in ("pinned", "done"):
        if getattr(memory, flag):
            revision = memory_queries.mark_revision(store.index, memory.id, flag)
            mark = MemoryMarked(memory=memory.id, flag=flag, value=True, revision=revision)
            drafts.append(Draft(mark, PERSONAL))
    return drafts
