"""The first page: the newest memories, a search, and filters."""

from typing import get_args

from ledger.kinds import MEMORY_KINDS
from lorelog import times
from lorelog.recall import memories
from lorelog.recall.pools import pool_named
from lorelog.recall.query import parse, while_typed
from lorelog.ui.pages.projects import Projects
from lorelog.ui.visit import Pages, View, Visit, caught
from projections import memory_queries, pools, tallies
from projections.memory_queries import Filter, State

PAGE = 25
_DEEPEST = 1_000

pages = Pages()


@pages.get("/memories")
def listing(visit: Visit) -> View:
    index, text = visit.store.index, visit["q"].lstrip()
    projects = Projects(visit.store, visit["project"])
    offset = visit.number("from", usual=0, most=_DEEPEST if text else 1 << 30)
    only = _filter(visit, projects)
    results, words = memories.Results([]), tuple[str, ...]()
    with caught() as errors:
        if text.strip():
            typed = while_typed(text, memory_queries.text_search(index, only))
            words = parse(typed).words
            results = memories.search(
                index, typed, only, PAGE + 1, offset, 240, projects.vantage, visit.backend
            )
        else:
            found = memory_queries.latest(index, only, PAGE + 1, offset)
            results = memories.Results(memories.as_hits(found, 240, projects.vantage))
    teams = [team.pool for team in pools.memberships(index)]
    values = {
        "results": results,
        "words": words,
        "errors": errors,
        "projects": projects,
        "kinds": MEMORY_KINDS,
        "pools": [(pool.hex(), pools.name_of(index, pool) or pool.hex()[:12]) for pool in teams],
        "total": tallies.by_kind(index, None, ["current"]).total(),
        "is_empty": not tallies.projects(index),
        "offset": offset,
        "page": PAGE,
    }
    return View("memories/list.html", values)


def _filter(visit: Visit, projects: Projects) -> Filter:
    shown, pool = visit["show"], visit["pool"]
    kind = "todo" if shown == "open" else visit["kind"]
    states = [state for state in get_args(State) if state == shown]
    return Filter(
        projects=projects.members,
        kinds=(kind,) if kind else (),
        states=tuple(states or ["current"]),
        since=times.parse_option(visit["since"] or None),
        pinned=shown == "pinned",
        unfinished=shown == "open",
        archived_too=True,
        pool=pool_named(visit.store.index, pool).pool if pool and pool != "private" else None,
        unshared=pool == "private",
    )
