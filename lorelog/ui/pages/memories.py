"""The first page: the newest memories, a search, and filters."""

import os
from typing import get_args

from ledger.kinds import MEMORY_KINDS
from lorelog.importers import discovery
from lorelog.policy.project_context import context_with_id
from lorelog.recall import memory_search
from lorelog.recall.pools import name_or_id, pool_named
from lorelog.recall.projects import can_be_recalled
from lorelog.recall.query_syntax import parse, with_prefix_match
from lorelog.text import times
from lorelog.ui.page_request import PageRequest, Pages, View, caught
from projections import memory_counts, memory_queries, pools
from projections.authority import State
from projections.match import GLOBAL
from projections.memory_queries import MemoryFilter

PAGE = 25
_DEEPEST = 1_000

pages = Pages()


@pages.get("/memories")
def listing(request: PageRequest) -> View:
    index, projects, text = request.store.index, request.projects, request["q"].lstrip()
    offset = request.number("from", usual=0, most=_DEEPEST if text else 1 << 30)
    only = _filter(request)
    results, words = memory_search.MemoryResults([]), tuple[str, ...]()
    with caught() as errors:
        if text.strip():
            typed = with_prefix_match(text, memory_queries.text_search(index, only))
            words = parse(typed).words
            results = memory_search.search(
                index, typed, only, PAGE + 1, offset, 240, projects.ranking, request.backend
            )
        else:
            found = memory_queries.latest(index, only, PAGE + 1, offset)
            hits = memory_search.as_hits(found, 240, projects.ranking)
            results = memory_search.MemoryResults(hits)
    teams = [team.pool for team in pools.memberships(index)]
    is_empty = not memory_counts.projects(index)
    request.browser_state["listing"] = request.url.raw_query_string
    values = {
        "results": results,
        "words": words,
        "errors": errors,
        "projects": projects,
        "kinds": MEMORY_KINDS,
        "pools": [(pool.hex(), name_or_id(index, pool)) for pool in teams],
        "total": memory_counts.by_kind(index, None, ["current"]).total(),
        "within_reach": memory_counts.by_kind(index, _within_reach(request), ["current"]).total(),
        "is_empty": is_empty,
        "sources": discovery.find_stores(request.store, os.environ) if is_empty else [],
        "offset": offset,
        "page": PAGE,
    }
    return View("memories/list.html", values)


def last_listing(request: PageRequest) -> str:
    return back_to(request.browser_state.get("listing", ""))


def back_to(query: str) -> str:
    """The address of the list with a query, which the site's script scrolls to where it was."""
    return f"/memories{'?' if query else ''}{query}#back"


def _within_reach(request: PageRequest) -> list[str]:
    """The IDs of the projects whose memories an agent can be given."""
    index, ids = request.store.index, [GLOBAL]
    for id in memory_counts.projects(index):
        context = context_with_id(index, request.settings, id)
        ids += [id] if context and can_be_recalled(index, context) else []
    return ids


def _filter(request: PageRequest) -> MemoryFilter:
    shown, pool = request["show"], request["pool"]
    kind = "todo" if shown == "open" else request["kind"]
    states = [state for state in get_args(State) if state == shown]
    return MemoryFilter(
        projects=request.projects.members,
        kinds=(kind,) if kind else (),
        states=tuple(states or ["current"]),
        since=times.parse_option(request["since"] or None),
        pinned=shown == "pinned",
        unfinished=shown == "open",
        archived_too=True,
        pool=pool_named(request.store.index, pool).pool if pool and pool != "private" else None,
        unshared=pool == "private",
    )
