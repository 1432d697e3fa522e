"""Which topic of the wiki a memory is filed under. A correction stays where its original was."""

from ledger.event import DEVICE, Draft
from ledger.kinds import MemoryFiled
from lorelog.memory.sharing import private_scope
from lorelog.policy import gate, permits
from lorelog.redaction.redactor import Redactor
from lorelog.store import Store
from lorelog.text.jsonl import well_formed
from projections import filings
from projections.memory_queries import Memory

INBOX = ""
LONGEST_TOPIC = 100

_OF_KIND = {
    "decision": "Decisions",
    "preference": "Preferences",
    "todo": "Open work",
    "summary": "Sessions",
}
"""The topics of memories that nobody has filed. Lessons and attempts wait in the inbox."""


class Topics:
    """A snapshot of the memories' wiki topics, which also follows filings made through it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._latest = filings.latest(store.index)
        self._superseded = filings.corrections(store.index)
        self._private = filings.private_ids(store.index)

    def topic_of(self, memory: Memory) -> str:
        waiting, seen = [memory.id], set[str]()
        while waiting:
            if (id := waiting.pop(0)) in self._latest:
                return self._latest[id][1]
            seen.add(id)
            waiting += [older for older in self._superseded.get(id, ()) if older not in seen]
        return _OF_KIND.get(memory.kind, INBOX)

    def is_correction(self, memory: Memory) -> bool:
        return memory.id in self._superseded

    def is_private(self, memory: Memory) -> bool:
        return memory.id in self._private

    def file(self, memory: Memory, topic: str) -> None:
        store = self._store
        revision = self._latest.get(memory.id, (0, INBOX))[0] + 1
        filed = MemoryFiled(
            memory=memory.id, topic=topic_name(topic, store.redactor), revision=revision
        )
        is_local = not permits.allows(store, memory.project, gate.DEVICES)
        store.append([Draft(filed, DEVICE if is_local else private_scope(memory))])
        self._latest[memory.id] = (revision, filed.topic)


def kind_filed_under(topic: str) -> str | None:
    return next((kind for kind in _OF_KIND if _OF_KIND[kind] == topic), None)


def topic_name(text: str, redactor: Redactor) -> str:
    return redactor.redact(" ".join(well_formed(text).split()))[:LONGEST_TOPIC].strip()
