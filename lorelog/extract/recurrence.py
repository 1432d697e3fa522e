"""Saves a note that several sessions have shown, or records that a session showed it again."""

from collections.abc import Callable, Sequence

from ledger.event import Draft
from ledger.kinds import MemorySeen
from lorelog.extract.findings import Finding, Step
from lorelog.extract.persist import MemoryBatch
from lorelog.memory import sightings
from lorelog.policy.project_context import ProjectContext
from lorelog.store import Store
from projections import memory_queries
from projections.memory_queries import EVERY_STATE, Memory, MemoryFilter

ORIGIN = "rules"

_MOST_KNOWN = 500


class Recurrence:
    """Adds one project's recurring notes and sightings to a batch. It sees only committed notes."""

    def __init__(self, store: Store, batch: MemoryBatch, context: ProjectContext) -> None:
        self.store, self.context, self._batch = store, context, batch
        self._seen: set[tuple[str, str]] = set()
        self._known: dict[str, dict[str, Memory]] = {}

    def known(self, kind: str, keys_of: Callable[[Memory], list[str]]) -> dict[str, Memory]:
        """The project's notes of a kind, in every state, by key. The newest wins a shared key."""
        if kind not in self._known:
            only = MemoryFilter(
                projects=self.context.visible, states=EVERY_STATE, kinds=(kind,), trusted=()
            )
            notes = reversed(memory_queries.latest(self.store.index, only, _MOST_KNOWN))
            self._known[kind] = {key: note for note in notes for key in keys_of(note)}
        return self._known[kind]

    def add(self, finding: Finding, also_shown_by: Sequence[Step]) -> None:
        if memory := self._batch.add(finding, self.context, ORIGIN):
            self._batch.drafts += [self._sighting(memory.id, step) for step in also_shown_by]

    def see(self, memory: Memory, step: Step) -> None:
        """Record a sighting of the note or of its latest correction, unless that is retracted."""
        latest: Memory | None = memory
        for _ in range(_MOST_KNOWN):
            if not (latest and latest.state == "superseded"):
                break
            later = memory_queries.successors(self.store.index, latest.id)
            latest = memory_queries.get(self.store.index, later[0])
        session = step.capture.session
        if latest and latest.state == "current" and (latest.id, session) not in self._seen:
            self._seen.add((latest.id, session))
            if not sightings.was_seen_in(self.store, latest, session):
                seen = self._sighting(latest.id, step)
                self._batch.drafts += sightings.seen_again(self.store, latest, seen)

    def _sighting(self, id: str, step: Step) -> Draft:
        where = step.capture
        seen = MemorySeen(memory=id, agent=where.agent, session=where.session, sources=(step.id,))
        return Draft(seen, self.context.scope, step.at)
