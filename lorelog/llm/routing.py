"""Chooses the provider that reads a session, so that with `agent` no new party sees it."""

from functools import cache
from pathlib import Path

from lorelog.config.providers import Provider
from lorelog.llm.provider import ModelFailure
from lorelog.llm.provider_choice import model_of
from lorelog.store import Store
from projections import extraction, projects
from projections.session_queries import Session


class Router:
    """Chooses each session's provider. It caches agents' settings, so make one for each round."""

    def __init__(self, store: Store, chosen: Provider | None = None) -> None:
        self._store, self._chosen = store, chosen or store.settings.provider
        self._reached, self._redirected = cache(self._parties_reached), cache(self._is_redirected)

    def provider_of(self, session: Session) -> Provider:
        return self._chosen.for_agent("" if self.is_foreign(session) else session.agent)

    def is_foreign(self, session: Session) -> bool:
        """Whether the session's own program would call a party that may not have seen all of it."""
        if not self._applies_to(session):
            return False
        if not (parties := extraction.parties_of(self._store.index, session.key)):
            return True
        if (reached := self._reached(session.agent)) is None:
            return False
        return self._redirected(session.agent, session.project) or not parties <= reached

    def is_undecided(self, session: Session) -> bool:
        """Whether the session has no reply yet that shows which vendor's model it uses."""
        index = self._store.index
        return self._applies_to(session) and not extraction.parties_of(index, session.key)

    def _applies_to(self, session: Session) -> bool:
        return self._chosen.kind == "agent" and session.agent in self._chosen.agents

    def _is_redirected(self, agent: str, project: str) -> bool:
        index, model = self._store.index, model_of(self._chosen.for_agent(agent), self._store.paths)
        locations = projects.locations(index, projects.members_of(index, project))
        return any(model.is_redirected_in(Path(location.path)) for location in locations)

    def _parties_reached(self, agent: str) -> set[str] | None:
        """The vendors that an agent's program calls, or None if it fails, so its jobs wait."""
        try:
            return model_of(self._chosen.for_agent(agent), self._store.paths).parties()
        except ModelFailure:
            return None
