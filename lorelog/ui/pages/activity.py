"""The Activity pages: sessions and prompts, and one session's turns, injections and memories."""

from itertools import groupby

import msgspec

from lorelog.recall import deliveries, views
from lorelog.recall.deliveries import ServedMemories
from lorelog.recall.query_syntax import parse, with_prefix_match
from lorelog.recall.turn_search import captures_at
from lorelog.sessions import catalogue, profiles, session_search
from lorelog.text import times
from lorelog.ui.page_request import PageRequest, Pages, View, caught
from lorelog.ui.pages.projects import ProjectNames
from projections import session_queries
from projections.session_queries import SessionFilter

PAGE = 25
TURNS = 150
_DEEPEST = 5_000
_MOST_DELIVERIES = 2_000
# A hook answers before its agent writes the prompt down, and the two may be dated either way round.
_SAME_MOMENT = 3 * times.SECOND

pages = Pages()


class InjectionView(msgspec.Struct, frozen=True):
    """The memories of one hook's answer."""

    time: str
    via: str
    memories: list[ServedMemories]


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


@pages.get("/activity/session")
def session(request: PageRequest) -> View:
    """Show one session. Its ID is in the query, since an application may choose any text."""
    store = request.store
    projects = (request["project"],) if request["project"] else None
    parts = catalogue.find(store.index, request["id"], projects)
    positions = catalogue.positions_of(store.index, parts)
    offset = request.number("from", usual=0)
    for event in store.ledger.starting_with(request["turn"], 1) if _is_hex(request["turn"]) else ():
        offset = (
            positions.index(event.position) // TURNS * TURNS if event.position in positions else 0
        )
    captures = captures_at(store, positions[offset:][: TURNS + 1], removed_too=True)
    turns = [views.turn(*found) for found in captures]
    id = parts[0].id
    served = deliveries.newest(store, SessionFilter(id=id), id, "", _MOST_DELIVERIES)
    injections = _injections(served)
    values = {
        "session": profiles.profile(store, parts),
        "projects": ProjectNames(store),
        "injections": injections,
        "steps": _in_order(turns, injections, is_first_page=offset == 0),
        "has_more": len(positions) > offset + TURNS,
        "offset": offset,
        "page": TURNS,
    }
    return View("activity/session.html", values)


def _is_hex(text: str) -> bool:
    return len(text) >= 8 and not text.strip("0123456789abcdef")


def _injections(newest_first: list[ServedMemories]) -> list[InjectionView]:
    groups = groupby(newest_first, lambda given: (given.time, given.via))
    return [InjectionView(*key, list(memories)) for key, memories in groups][::-1]


def _in_order(
    turns: list[views.TurnView], injections: list[InjectionView], *, is_first_page: bool
) -> list[views.TurnView | InjectionView]:
    """Merge a page's turns and injections by time. An extra last turn only marks the page's end."""
    moments = [times.parse(turn.time) or 0 for turn in turns]
    steps: list[tuple[int, int, views.TurnView | InjectionView]] = [
        (number, 0, turn) for number, turn in enumerate(turns[:TURNS])
    ]
    for injection in injections:
        at = times.parse(injection.time) or 0
        follows = sum(moment <= at for moment in moments) - 1
        if injection.via == "prompt":
            near = [
                n
                for n, turn in enumerate(turns)
                if turn.role == "user" and abs(moments[n] - at) < _SAME_MOMENT
            ]
            follows = min(near, key=lambda number: abs(moments[number] - at), default=follows)
        if (follows >= 0 or is_first_page) and follows < TURNS:
            steps.append((follows, 1, injection))
    return [step for *_, step in sorted(steps, key=lambda step: step[:2])]
