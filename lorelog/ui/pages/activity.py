"""The Activity page, which lists and searches sessions and prompts."""

import msgspec

from lorelog.recall import views
from lorelog.recall.query_syntax import parse, with_prefix_match
from lorelog.recall.turn_search import captures_at
from lorelog.sessions import catalogue, session_search
from lorelog.ui.page_request import PageRequest, Pages, View, caught
from lorelog.ui.pages.projects import ProjectNames
from projections import session_queries
from projections.session_queries import SessionFilter

PAGE = 25
_DEEPEST = 5_000

pages = Pages()


@pages.get("/activity")
def listing(request: PageRequest) -> View:
    store, text = request.store, request["q"].lstrip()
    projects = ProjectNames(store, request["project"])
    only = SessionFilter(projects=projects.members, agent=request["agent"] or None)
    by_prompt = request["show"] == "prompts"
    offset = request.number("from", usual=0, most=_DEEPEST)
    depth = offset + PAGE + 1
    rows: list[object] = []
    words = tuple[str, ...]()
    with caught() as errors:
        if text.strip():
            only = msgspec.structs.replace(only, role="user" if by_prompt else None)
            typed = with_prefix_match(text, session_queries.text_search(store.index, only))
            words = parse(typed).words
            found = session_search.search(store, typed, only, depth, not by_prompt, request.backend)
            rows += found.hits[offset:]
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
        "projects": projects,
        "agents": [(agent, agent) for agent in session_queries.agents(store.index)],
        "offset": offset,
        "page": PAGE,
    }
    return View("activity/list.html", values)
