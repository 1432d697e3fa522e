"""Saves a note that several sessions have shown, or records that a session showed it again."""

from collections.abc import Sequence

from ledger.event import Draft
from ledger.kinds import MemorySeen
from lorelog.capture.sites import Site
from lorelog.extract.findings import Finding, Step
from lorelog.extract.harvest import Harvest
from lorelog.memory import sightings
from lorelog.store import Store
from projections import memory_queries
from projections.memory_queries import EVERY_STATE, Filter, Memory

ORIGIN = "rules"

_MOST_KNOWN = 500


class Recurrence:
    """For one window of one session. It adds to a harvest, and sees only what is committed."""

    def __init__(self, store: Store, harvest: Harvest, site: Site) -> None:
        self.store, self.site, self._harvest = store, site, harvest
        self._seen: set[str] = set()

    def known(self, kind: str) -> list[Memory]:
        """The project's notes of a kind, oldest first and in every state."""
        only = Filter(projects=self.site.visible, states=EVERY_STATE, kinds=(kind,), trusted=())
        return memory_queries.latest(self.store.index, only, _MOST_KNOWN)[::-1]

    def add(self, finding: Finding, also_shown_by: Sequence[Step]) -> None:
        if memory := self._harvest.add(finding, self.site, ORIGIN):
            self._harvest.drafts += [self._sighting(memory.id, step) for step in also_shown_by]

    def see(self, memory: Memory, step: Step) -> None:
        """A correction of the note is seen in its place. What was retracted stays so."""
        latest: Memory | None = memory
        for _ in range(_MOST_KNOWN):
            if not (latest and latest.state == "superseded"):
                break
            later = memory_queries.successors(self.store.index, latest.id)
            latest = memory_queries.get(self.store.index, later[0])
        if latest and latest.state == "current" and latest.id not in self._seen:
            self._seen.add(latest.id)
            if not sightings.was_seen_in(self.store, latest, step.capture.session):
                seen = self._sighting(latest.id, step)
                self._harvest.drafts += sightings.seen_again(self.store, latest, seen)

    def _sighting(self, id: str, step: Step) -> Draft:
        where = step.capture
        seen = MemorySeen(memory=id, agent=where.agent, session=where.session, sources=(step.id,))
        return Draft(seen, self.site.scope, step.at)
