"""Searches and filters memories for a command, in the command's process or in the service."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from ledger.errors import LorelogError
from lorelog.policy.project_context import ProjectContext, context_chosen
from lorelog.recall import memory_search
from lorelog.recall.backends import Backend
from lorelog.recall.pools import pool_named
from lorelog.recall.projects import former_project_hint
from lorelog.recall.ranking_context import NO_CONTEXT, ProjectRankingContext, RankingContext
from lorelog.recall.views import Detail, MemoryHit
from lorelog.store import Store
from lorelog.text import times
from projections import past_memories
from projections.memory_queries import EVERY_STATE, MemoryFilter


class MemorySelection(msgspec.Struct, frozen=True, kw_only=True):
    """The memories that a command is about, in the terms of its options."""

    directory: str | None = None
    """Where the command runs, if that is not this process's directory."""
    project: str | None = None
    all_projects: bool = False
    kinds: tuple[str, ...] = ()
    since: str | None = None
    until: str | None = None
    as_of: str | None = None
    agent: str | None = None
    session: str | None = None
    pinned: bool = False
    unfinished: bool = False
    hidden: bool = False
    pool: str | None = None

    def filter(self, store: Store) -> MemoryFilter:
        is_named = self.pool and self.pool != "private"
        only = MemoryFilter(
            projects=None if self.all_projects else self._context(store).visible,
            states=EVERY_STATE if self.hidden else ("current",),
            kinds=self.kinds,
            since=times.parse_option(self.since),
            until=times.parse_option(self.until),
            agent=self.agent,
            session=self.session,
            pinned=self.pinned,
            unfinished=self.unfinished,
            pool=pool_named(store.index, self.pool or "").pool if is_named else None,
            unshared=self.pool == "private",
            archived_too=True,
        )
        if self.as_of is None:
            return only
        return past_memories.as_of(store.index, only, times.end_of(self.as_of))

    def ranking(self, store: Store) -> RankingContext:
        with suppress(LorelogError):  # A command about every project needs no directory.
            is_past = self.as_of is not None
            return ProjectRankingContext(
                store.index, store.settings, self._context(store), past=is_past
            )
        return NO_CONTEXT

    def hints(self, store: Store) -> list[str]:
        """Say where the memories are that a person may miss here."""
        with suppress(LorelogError):
            return [*filter(None, [former_project_hint(store.index, self._context(store))])]
        return []

    def _context(self, store: Store) -> ProjectContext:
        return context_chosen(store.index, store.settings, self.project, self.directory)


def search_memories(
    backend: Backend,
    store: Store,
    query: str,
    selection: MemorySelection,
    limit: int = 10,
    offset: int = 0,
    *,
    explain: bool = False,
) -> memory_search.MemoryResults:
    """Search the selected memories, and related projects' too unless projects are named."""
    only, ranking = selection.filter(store), selection.ranking(store)
    if not (selection.all_projects or selection.project):
        only = msgspec.structs.replace(only, projects=ranking.projects)
    asked = (query, only, limit, offset)
    if explain:
        from lorelog.recall import explanations

        return explanations.search(store, *asked, ranking, backend)
    return memory_search.search(store.index, *asked, ranking=ranking, backend=backend)


def notes_on(
    store: Store, results: memory_search.MemoryResults, selection: MemorySelection
) -> Iterator[str]:
    """Yield the remarks to print beside search results, such as that nothing was found."""
    if why := results.fallback:
        yield f"Searched by words alone. {why['message']} {why['hint']}"
    if not results.hits:
        yield "Nothing found." + ("" if selection.all_projects else " --all-projects looks wider.")
        yield from selection.hints(store)
    elif results.match == "any":
        yield "No memory has every word. These come closest."


def describe(hit: MemoryHit) -> str:
    snippet = "" if hit.snippet.rstrip(".") in hit.title else f"\n  {hit.snippet}"
    return f"{hit.id}  {times.shown(hit.time)}  {labels_of(hit)}\n  {hit.title}{snippet}"


def labels_of(memory: MemoryHit | Detail) -> str:
    labels = {
        memory.kind: True,
        "global": memory.project is None,
        f"shared by {memory.shared_by}" if memory.shared_by else "shared": memory.shared,
        "pinned": memory.pinned,
        "done": memory.done,
        "archived": memory.archived,
        memory.state: memory.state != "current",
        **dict.fromkeys(memory.caveats, True),
    }
    return ", ".join(label for label, applies in labels.items() if applies)
