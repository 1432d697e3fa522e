"""Which topic of the wiki a memory is filed under. A correction stays where its original was."""

from ledger.event import DEVICE, Draft
from ledger.kinds import MemoryFiled, MemorySaved
from lorelog.memory.sharing import private_scope
from lorelog.policy.project_context import stays_on_device
from lorelog.redaction.redactor import Redactor
from lorelog.store import Store
from lorelog.text.jsonl import well_formed
from projections.memory_queries import Memory

INBOX = ""
LONGEST_TOPIC = 100

_OF_KIND = {
    "decision": "Decisions",
    "preference": "Preferences",
    "todo": "Open work",
    "summary": "Sessions",
}
"""Until someone files them. Lessons and attempts can be about anything, and wait in the inbox."""


class Topics:
    """As the ledger had them when this was made, with those made through it since."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._latest: dict[str, tuple[int, str]] = {}
        for event in store.ledger.read(kinds=[MemoryFiled.KIND]):
            if isinstance(filed := event.body, MemoryFiled):
                said = (filed.revision, filed.topic)
                self._latest[filed.memory] = max(said, self._latest.get(filed.memory, said))
        self._forebears: dict[str, tuple[str, ...]] = {}
        self._private: set[str] = set()
        for event in store.ledger.read(kinds=[MemorySaved.KIND]):
            if isinstance(saved := event.body, MemorySaved):
                if saved.supersedes:
                    self._forebears[saved.id] = saved.supersedes
                if saved.private:
                    self._private.add(saved.id)

    def topic_of(self, memory: Memory) -> str:
        waiting, seen = [memory.id], set[str]()
        while waiting:
            if (id := waiting.pop(0)) in self._latest:
                return self._latest[id][1]
            seen.add(id)
            waiting += [older for older in self._forebears.get(id, ()) if older not in seen]
        return _OF_KIND.get(memory.kind, INBOX)

    def is_correction(self, memory: Memory) -> bool:
        return memory.id in self._forebears

    def is_private(self, memory: Memory) -> bool:
        return memory.id in self._private

    def file(self, memory: Memory, topic: str) -> None:
        store = self._store
        revision = self._latest.get(memory.id, (0, INBOX))[0] + 1
        filed = MemoryFiled(
            memory=memory.id, topic=topic_name(topic, store.redactor), revision=revision
        )
        is_local = stays_on_device(store.index, store.settings, memory.project)
        store.append([Draft(filed, DEVICE if is_local else private_scope(memory))])
        self._latest[memory.id] = (revision, filed.topic)


def kind_filed_under(topic: str) -> str | None:
    return next((kind for kind in _OF_KIND if _OF_KIND[kind] == topic), None)


def topic_name(text: str, redactor: Redactor) -> str:
    return redactor.redact(" ".join(well_formed(text).split()))[:LONGEST_TOPIC].strip()
