"""The worker that keeps knowledge bases level with their files, and then makes their vectors."""

import time
from contextlib import closing, suppress

from ledger.errors import LorelogError
from ledger.kinds import KnowledgeDefined
from lorelog.capture.sites import site_of
from lorelog.config.paths import Paths
from lorelog.service.live_settings import LiveSettings
from lorelog.service.supervision import Supervised
from lorelog.service.vectoriser import Vectoriser
from lorelog.store import Store
from projections import projects

_SECONDS_FOR_A_BASE = 2.0
_SOON = 0.5
_REST_FOR_EACH_SECOND = 50  # So that watching a huge tree takes a fiftieth of a core.


class Librarian(Supervised):
    def __init__(self, paths: Paths, settings: LiveSettings, vectoriser: Vectoriser) -> None:
        super().__init__("knowledge", paths, settings)
        self._vectoriser = vectoriser
        self._embedded: dict[str, object] = {}
        """For each base, the model and the state of the index when nothing was left to embed."""
        self.is_busy = False

    def step(self) -> float:
        settings, self.is_busy = self.settings.valid(), False
        with Store(self.paths, settings) as store:
            if not (store.ledger.count(KnowledgeDefined.KIND) or self.paths.knowledge.exists()):
                return settings.knowledge.refresh_seconds
            from lorelog.knowledge import bases, building

            bases.prune(store)
            started, unfinished = time.monotonic(), False
            wanted = [base for base in bases.every(store) if not _is_off(store, base.project)]
            for base in wanted:
                with suppress(LorelogError, OSError):  # `knowledge status` finds the same cause.
                    unfinished |= bool(
                        building.refresh(store, base, seconds=_SECONDS_FOR_A_BASE).remaining
                    )
            rest = max(
                settings.knowledge.refresh_seconds,
                _REST_FOR_EACH_SECOND * (time.monotonic() - started),
            )
        self.is_busy = True
        try:
            unfinished = unfinished or not self._embed(wanted, until=time.monotonic() + rest)
        finally:
            self.is_busy = unfinished
        return _SOON if unfinished else rest

    def _embed(self, wanted: list[KnowledgeDefined], until: float) -> bool:
        """Returns whether there is nothing more to do. Memories' vectors come first."""
        settings = self.settings.read()[0].recall_search
        if not (
            settings.provider and wanted and (model := self._vectoriser.model_for(settings, 10.0))
        ):
            return True
        from lorelog.knowledge import building, vectors

        def goes_on() -> bool:
            return (
                not (self.stopping.is_set() or self._vectoriser.is_busy)
                and time.monotonic() < until
            )

        for base in wanted:
            with (
                suppress(LorelogError, OSError),
                closing(building.index_of(self.paths, base.id)) as index,
            ):
                if self._embedded.get(base.id) != (model, index.about(), index.vectors.count()):
                    if vectors.embed(self.paths, base, model, goes_on):
                        return False
                    self._embedded[base.id] = (model, index.about(), index.vectors.count())
        return True


def _is_off(store: Store, project_id: str) -> bool:
    project = projects.get(store.index, project_id) if project_id else None
    return project is not None and site_of(store.index, store.settings, project).mode == "off"
