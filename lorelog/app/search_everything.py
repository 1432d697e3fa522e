"""Searches memories, past sessions and knowledge bases at once, and finds a pasted ID."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

import msgspec

from ledger.errors import LorelogError
from lorelog.app.search import MemorySelection, labels_of, search_memories
from lorelog.knowledge import bases, document_search
from lorelog.recall import memory_search
from lorelog.recall.backends import Backend
from lorelog.recall.query_syntax import parse, snippet
from lorelog.recall.views import MemoryHit
from lorelog.sessions import catalogue, session_search
from lorelog.store import Store
from lorelog.text import times
from lorelog.text.jsonl import well_formed
from lorelog.text.similarity import keywords
from projections.session_queries import SessionFilter

Source = Literal["memory", "session", "knowledge"]

_AN_ID = re.compile(r"#[0-9]+|(?=.*[0-9_])[\w-]{8,}")
_HEAD_START: dict[Source, int] = {"memory": 0, "knowledge": 1, "session": 2}
"""How many places later each source's best hit starts. A note says most in the fewest words."""


class Hit(msgspec.Struct, frozen=True, kw_only=True):
    source: Source
    id: str
    """A memory's or a session's ID, or a passage's file and line."""
    time: str | None = None
    about: str
    """A memory's labels, a turn's agent and role, or a passage's base and heading."""
    text: str


class Results(msgspec.Struct, frozen=True):
    hits: list[Hit]
    notes: list[str]
    """Remarks for the person, such as that a source could be searched by words alone."""

    def __str__(self) -> str:
        return "".join(f"{_heading(hit)}\n  {hit.text}\n" for hit in self.hits)


def search(
    backend: Backend, store: Store, query: str, selection: MemorySelection, limit: int
) -> Results:
    """Rank hits by the share of the query's words that they show, and then by their own rank.

    Each source has scores on a scale of its own, so those cannot be compared.
    """
    query = well_formed(query)
    projects = selection.filter(store).projects
    if named := [*_with_id(store, query.strip().strip("[]`"), projects)]:
        return Results(named, [])
    memories = search_memories(backend, store, query, selection, limit)
    turns = session_search.search(
        store, query, SessionFilter(projects=projects), limit, True, backend
    )
    budget = store.settings.knowledge.budget_tokens
    passages = document_search.search(
        store, bases.among(store, projects, ()), query, limit, budget, backend
    )
    parsed = parse(query)
    rankings = [
        [_of_memory(hit) for hit in memories.hits],
        [
            Hit(
                source="session",
                id=t.session,
                time=t.time,
                about=f"{t.agent}, {t.role}",
                text=t.snippet,
            )
            for t in turns.hits
        ],
        [
            Hit(
                source="knowledge",
                id=f"{hit.path}:{hit.start_line}",
                about=", ".join(filter(None, (hit.base, hit.heading))),
                text=snippet(hit.text, parsed),
            )
            for hit in sorted(passages.hits, key=lambda hit: -hit.score)
        ],
    ]
    wanted = keywords(" ".join(parsed.words))

    def place(ranked: tuple[int, Hit]) -> float:
        rank, hit = ranked
        missing = len(wanted - keywords(f"{hit.about} {hit.text}")) / max(1, len(wanted))
        return rank + _HEAD_START[hit.source] / 2 + missing * limit

    hits = sorted((each for ranking in rankings for each in enumerate(ranking)), key=place)
    troubles = [
        memories.fallback,
        turns.fallback,
        *(b.problem or b.fallback for b in passages.bases),
    ]
    notes = [*{f"{why['message']} {why['hint']}".strip(): None for why in troubles if why}]
    if not hits:
        wider = "" if selection.all_projects else " --all-projects looks wider."
        notes += [f"Nothing found.{wider}", *selection.hints(store)]
    return Results([hit for _, hit in hits[:limit]], notes)


def _with_id(store: Store, id: str, projects: tuple[str, ...] | None) -> Iterator[Hit]:
    if not _AN_ID.fullmatch(id):
        return
    with suppress(LorelogError):
        yield from map(_of_memory, memory_search.as_hits([memory_search.find(store.index, id)]))
    with suppress(LorelogError):
        part = catalogue.find(store.index, id, projects)[0]
        only = SessionFilter(projects=(part.project,), agent=part.agent, id=part.id)
        for each in catalogue.newest(store, only, 1):
            yield Hit(
                source="session", id=each.id, time=each.ended, about=each.agent, text=each.title
            )


def _of_memory(hit: MemoryHit) -> Hit:
    is_repeated = hit.snippet.rstrip(".…") in hit.title or hit.snippet.startswith(hit.title)
    text = max(hit.title, hit.snippet, key=len) if is_repeated else f"{hit.title} — {hit.snippet}"
    return Hit(source="memory", id=hit.id, time=hit.time, about=labels_of(hit), text=text)


def _heading(hit: Hit) -> str:
    id = f"session {hit.id}" if hit.source == "session" else hit.id
    return "  ".join(filter(None, (id, hit.time and times.shown(hit.time), hit.about)))
