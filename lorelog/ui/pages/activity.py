"""The Activity page, which lists and searches sessions and prompts."""

import msgspec

from lorelog.recall import views
from lorelog.recall.query_syntax import parse, with_prefix_match
from lorelog.recall.turn_search import TurnHit, captures_at
from lorelog.sessions import catalogue, session_search
from lorelog.ui.page_request import PageRequest, Pages, View, caught
from projections import session_queries
from projections.session_queries import SessionFilter

PAGE = 25
_DEEPEST = 5_000

pages = Pages()


@pages.get("/activity")
def listing(request: PageRequest) -> View:
    store = request.store
    only = SessionFilter(projects=request.projects.members, agent=request["agent"] or None)
    by_prompt = request["show"] == "prompts"
    offset = request.number("from", usual=0, most=_DEEPEST)
    depth = offset + PAGE + 1
    rows: list[object] = []
    words = tuple[str, ...]()
    with caught() as errors:
        if request["q"].strip():
            hits, words = search_turns(request, only, depth, by_session=not by_prompt)
            rows += hits[offset:]
        elif by_prompt:
            positions = session_queries.newest_prompts(store.index, only, depth)[offset:]
            prompts = captures_at(store, positions, removed_too=True)
            rows += (views.turn(*prompt) for prompt in prompts)
        else:
            rows += catalogue.newest(store, only, PAGE + 1, offset)
    values = {
        "rows": rows,
        "words": words,
        "errors": errors,
        "projects": request.projects,
        "agents": [(agent, agent) for agent in session_queries.agents(store.index)],
        "offset": offset,
        "page": PAGE,
    }
    return View("activity/list.html", values)


def search_turns(
    request: PageRequest, only: SessionFilter, limit: int, *, by_session: bool
) -> tuple[list[TurnHit], tuple[str, ...]]:
    """Search for what is being typed. Return the hits, and the words to mark in them."""
    store = request.store
    only = msgspec.structs.replace(only, role="user" if request["show"] == "prompts" else None)
    typed = with_prefix_match(request["q"].lstrip(), session_queries.text_search(store.index, only))
    found = session_search.search(store, typed, only, limit, by_session, request.backend)
    return found.hits, parse(typed).words
