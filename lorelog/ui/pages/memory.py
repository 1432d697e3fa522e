"""The pages of one memory: its origin, its history, and the forms that change it."""

from ledger.errors import LorelogError
from ledger.event import DEVICE
from ledger.kinds import MEMORY_KINDS
from lorelog.memory import memberships, publishing, saving, status, team_copy
from lorelog.policy import gate
from lorelog.recall import deliveries, memory_search
from lorelog.recall.pins import Pins
from lorelog.recall.pools import label_of, name_or_id, pool_named
from lorelog.store import identity_file
from lorelog.ui.page_request import PageRequest, Pages, Redirect, View, caught
from lorelog.ui.pages import memories
from projections import memory_queries, session_queries
from projections.memory_queries import Memory

_MOST_DELIVERIES = 8
_PERSONAL = "personal"

pages = Pages()


@pages.get("/memories/{id}")
def show(request: PageRequest) -> View:
    store, memory, projects = request.store, _memory(request), request.projects
    detail = memory_search.detail(store, memory, payloads=True, ranking=projects.ranking)
    relatives = {
        "newer version": detail.superseded_by,
        "a teammate’s correction": detail.disputed_by,
        "earlier version": detail.supersedes,
    }
    corrections = [
        (relation, id, memory_queries.get(store.index, id))
        for relation, ids in relatives.items()
        for id in ids
    ]
    served = deliveries.newest(
        store, session_queries.SessionFilter(), "", memory.id, _MOST_DELIVERIES
    )
    sessions = {memory.session, *(given.session for given in served)} - {""}
    turns = (source.payload for source in detail.sources if source.payload)
    values = {
        "memory": detail,
        "own": memory.own,
        "projects": projects,
        "corrections": corrections,
        "served": served,
        "cited": next((turn.event for turn in turns if turn.session == memory.session), ""),
        "left_out": Pins(store).why_left_out(memory),
        "listing": memories.last_listing(request),
        "destinations": _destinations(request, memory),
        "recorded": {id for id in sessions if session_queries.starting_with(store.index, id)},
    }
    return View("memories/show.html", values)


@pages.get("/memories/{id}/correct")
def correction_form(request: PageRequest) -> View:
    memory = _memory(request)
    draft = {"kind": memory.kind, "title": memory.title, "body": memory.body}
    return View("memories/correct.html", {"memory": memory, "draft": draft, "kinds": MEMORY_KINDS})


@pages.post("/memories/{id}/correct")
def correct(request: PageRequest) -> View | Redirect:
    memory = _memory(request)
    draft = {name: request[name] for name in ("kind", "title", "body")}
    with caught() as errors:
        changes = [None if text == getattr(memory, name) else text for name, text in draft.items()]
        if changes == [None] * 3:
            return Redirect(f"/memories/{memory.id}", "Nothing was changed.")
        receipt = saving.edit(request.store, memory, *changes)
        notes = ["Corrected.", *receipt.omissions(), *receipt.sharing(request.store.index)]
        notes += ["A secret in it was redacted."] if receipt.redacted else []
        return Redirect(f"/memories/{receipt.id}", " ".join(notes))
    values = {"memory": memory, "draft": draft, "kinds": MEMORY_KINDS, "errors": errors}
    return View("memories/correct.html", values, 422)


@pages.post("/memories/{id}/confirm")
def confirm(request: PageRequest) -> Redirect:
    memory = _memory(request)
    status.require_latest(request.store, memory)
    id = saving.confirm(request.store, memory)
    return Redirect(f"/memories/{id or memory.id}", "Confirmed." if id else "It was not in doubt.")


@pages.get("/memories/{id}/publish")
def publication(request: PageRequest) -> View:
    store, memory = request.store, _memory(request)
    values = {"members": 0, "audience": "your other devices"}
    if team := _chosen_team(request, memory):
        pool = team.membership.pool
        (copy,) = publishing.preview(store, [memory], pool)
        values = {"members": len(team.roster.members), "audience": name_or_id(store.index, pool)}
    else:
        copy = memory_search.as_saved(store, memory)
    shown = {"memory": memory, "copy": copy, "facts": team_copy.facts_of(copy)}
    return View("memories/publish.html", values | shown)


@pages.post("/memories/{id}/publish")
def publish(request: PageRequest) -> Redirect:
    store, memory = request.store, _memory(request)
    if team := _chosen_team(request, memory):
        pool = team.membership.pool
        publishing.share(store, publishing.preview(store, [memory], pool), pool)
        notice = f"Published to {label_of(store.index, pool)}. The next sync sends it."
    else:
        publishing.publish(store, [memory])
        notice = "Published. The next sync sends it to your other devices."
    return Redirect(f"/memories/{memory.id}", notice)


def _memory(request: PageRequest) -> Memory:
    return memory_search.find(request.store.index, request.path["id"])


def _destinations(request: PageRequest, memory: Memory) -> list[tuple[str, str]]:
    """The pools that a memory could be published to and is not in yet, as IDs and names."""
    store = request.store
    if identity_file.load(request.paths) is None:
        return []
    with caught():
        publishing.require_publishable(store, memory, gate.DEVICES)
        found = [(_PERSONAL, "your other devices")] if memory.scope == DEVICE else []
        if publishing.may_go(store, memory, gate.TEAM):
            teams = (team.pool for team in memberships.current(store))
            found += [(p.hex(), name_or_id(store.index, p)) for p in teams if p not in memory.pools]
        return found
    return []


def _chosen_team(request: PageRequest, memory: Memory) -> memberships.Team | None:
    """The team chosen in the form, if it may get the memory. None for one's own devices."""
    store = request.store
    publishing.require_publishable(store, memory, gate.DEVICES)
    if request["to"] == _PERSONAL:
        return None
    if not request["to"]:
        raise LorelogError("not_found", "No pool was chosen.", "Nothing was published.")
    team = memberships.team_of(store, pool_named(store.index, request["to"]))
    memberships.require_writer(store, team)
    publishing.require_publishable(store, memory, gate.TEAM)
    return team
