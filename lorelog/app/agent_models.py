"""Finds the models that the user's own agents can run, and the sessions that they have not read."""

import shutil

import msgspec
from msgspec.structs import replace

from ledger.errors import LorelogError
from lorelog.agents.registry import AGENTS
from lorelog.config.paths import Paths
from lorelog.config.providers import OWN_PROGRAMS, Provider
from lorelog.extract import jobs
from lorelog.llm.provider import LanguageModel, ModelFailure
from lorelog.llm.provider_choice import model_of
from lorelog.llm.routing import Router
from lorelog.store import Store
from projections import extraction, session_queries
from projections.extraction import Stretch
from projections.session_queries import Session, SessionFilter


class AgentModels(msgspec.Struct):
    """By agent, the installed programs that the service can call, and why it cannot call others."""

    usable: dict[str, LanguageModel] = {}
    failures: dict[str, ModelFailure] = {}

    @property
    def problems(self) -> str:
        failures = self.failures.items()
        return " ".join(f"{AGENTS[a]} cannot keep notes yet. {f.message}" for a, f in failures)

    def require_one(self) -> None:
        if self.failures and not self.usable:
            code = next(iter(self.failures.values())).code
            hint = "Mend that, or use --learn-with rules. Nothing was changed."
            raise LorelogError(code, self.problems, hint)
        if not self.usable:
            raise LorelogError(
                "no_model",
                f"No agent that can keep the notes is on the PATH: {', '.join(OWN_PROGRAMS)}.",
                "Install one, or use --learn-with rules. Nothing was changed.",
            )


def installed(paths: Paths, configured: Provider, variables: dict[str, str]) -> AgentModels:
    """Check each agent's program that is on the PATH, under the service's `variables`."""
    found = AgentModels()
    for agent, kind in OWN_PROGRAMS.items():
        own = getattr(configured, kind)
        if shutil.which(own.binary):
            provider = Provider(kind, **{str(kind): replace(own, env=variables | own.env)})
            try:
                (model := model_of(provider, paths)).parties()
                found.usable[agent] = model
            except ModelFailure as failure:
                found.failures[agent] = failure
    return found


def unread_sessions(
    store: Store, provider: Provider, models: AgentModels, since: int | None
) -> list[tuple[Session, Stretch]]:
    """List the sessions that no model has read, and that `provider` may and can send to one."""
    router, unusable = Router(store, provider), {*provider.agents} - models.usable.keys()
    return [
        (session, Stretch(0))
        for session in session_queries.newest(store.index, SessionFilter(since=since), -1)
        if (session.agent not in unusable or router.is_foreign(session))
        and jobs.context_for_model(store, session, router.provider_of(session))
        and not extraction.was_read_by_a_model(store.index, session.key)
    ]
