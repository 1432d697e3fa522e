"""One memory: where it came from, what became of it, and the ways to change it."""

from ledger.errors import LorelogError
from ledger.event import DEVICE
from ledger.kinds import MEMORY_KINDS, Flag
from lorelog.memory import copies, erasure, publishing, saving, standing
from lorelog.recall import deliveries, memories
from lorelog.recall.pools import label_of, pool_named
from lorelog.sync import memberships, reach, record
from lorelog.sync.local import held_projects
from lorelog.ui.pages.projects import Projects
from lorelog.ui.visit import Pages, Redirect, View, Visit, caught
from projections import memory_queries, pools, session_queries
from projections.memory_queries import Memory

_MOST_DELIVERIES = 8
_PERSONAL = "personal"
_MARKS: dict[str, tuple[Flag, bool, str]] = {
    "pin": ("pinned", True, "Pinned. Every session in its project starts with it."),
    "unpin": ("pinned", False, "Unpinned. It is shown when a prompt needs it."),
    "done": ("done", True, "Done. It stays searchable, and is no longer injected."),
    "reopen": ("done", False, "It is open again."),
}

pages = Pages()


@pages.get("/memories/{id}")
def show(visit: Visit) -> View:
    store, memory, projects = visit.store, _memory(visit), Projects(visit.store)
    detail = memories.detail(store, memory, payloads=True, vantage=projects.vantage)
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
    served = deliveries.newest(store, session_queries.Filter(), "", memory.id, _MOST_DELIVERIES)
    sessions = {memory.session, *(given.session for given in served)} - {""}
    values = {
        "memory": detail,
        "own": memory.own,
        "projects": projects,
        "corrections": corrections,
        "served": served,
        "destinations": _destinations(visit, memory),
        "recorded": {id for id in sessions if session_queries.starting_with(store.index, id)},
    }
    return View("memories/show.html", values)


@pages.get("/memories/{id}/correct")
def correction_form(visit: Visit) -> View:
    memory = _memory(visit)
    draft = {"kind": memory.kind, "title": memory.title, "body": memory.body}
    values = {"memory": memory, "draft": draft, "kinds": MEMORY_KINDS, "errors": []}
    return View("memories/correct.html", values)


@pages.post("/memories/{id}/correct")
def correct(visit: Visit) -> View | Redirect:
    memory = _memory(visit)
    draft = {name: visit[name] for name in ("kind", "title", "body")}
    with caught() as errors:
        changes = [None if text == getattr(memory, name) else text for name, text in draft.items()]
        if changes == [None] * 3:
            return Redirect(f"/memories/{memory.id}", "Nothing was changed.")
        receipt = saving.edit(visit.store, memory, *changes)
        notes = ["Corrected.", *receipt.sharing(visit.store.index)]
        notes += ["A secret in it was redacted."] if receipt.redacted else []
        return Redirect(f"/memories/{receipt.id}", " ".join(notes))
    values = {"memory": memory, "draft": draft, "kinds": MEMORY_KINDS, "errors": errors}
    return View("memories/correct.html", values, 422)


@pages.post("/memories/{id}/retract")
def retract(visit: Visit) -> Redirect:
    standing.retract(visit.store, memory := _memory(visit), visit["reason"])
    return Redirect(f"/memories/{memory.id}", "Retracted. Agents no longer get it.")


@pages.post("/memories/{id}/restore")
def restore(visit: Visit) -> Redirect:
    standing.restore(visit.store, memory := _memory(visit))
    return Redirect(f"/memories/{memory.id}", "Restored.")


@pages.post(f"/memories/{{id}}/{{mark:{'|'.join(_MARKS)}}}")
def mark(visit: Visit) -> Redirect:
    flag, value, notice = _MARKS[visit.path["mark"]]
    standing.mark(visit.store, memory := _memory(visit), flag, value)
    return Redirect(f"/memories/{memory.id}", notice)


@pages.get("/memories/{id}/publish")
def publication(visit: Visit) -> View:
    memory, values = _memory(visit), {"members": 0, "audience": "your other devices"}
    if team := _team_to_get(visit, memory):
        pool = team.membership.pool
        (copy,) = publishing.preview(visit.store, [memory], pool)
        values = {"members": len(team.roster.members), "audience": _name_of(visit, pool)}
    else:
        copy = memories.as_saved(visit.store, memory)[1]
    shown = {"memory": memory, "copy": copy, "facts": copies.facts_of(copy)}
    return View("memories/publish.html", values | shown)


@pages.post("/memories/{id}/publish")
def publish(visit: Visit) -> Redirect:
    store, memory = visit.store, _memory(visit)
    if team := _team_to_get(visit, memory):
        pool = team.membership.pool
        publishing.share(store, publishing.preview(store, [memory], pool), pool)
        notice = f"Published to {label_of(store.index, pool)}. The next sync sends it."
    else:
        publishing.publish(store, [memory])
        notice = "Published. The next sync sends it to your other devices."
    return Redirect(f"/memories/{memory.id}", notice)


@pages.get("/memories/{id}/erase")
def erasure_form(visit: Visit) -> View:
    memory = _memory(visit)
    doomed = erasure.preview(visit.store, erasure.records_named(visit.store, [memory.id]))
    values = {
        "memory": memory,
        "events": len(doomed.positions),
        "pools": [_name_of(visit, pool) for pool in memory.pools],
        "out_of_reach": reach.OUT_OF_REACH,
    }
    return View("memories/erase.html", values)


@pages.post("/memories/{id}/erase")
def erase(visit: Visit) -> Redirect:
    """The service's own sync takes it to the relay."""
    store = visit.store
    target = erasure.records_named(store, [_memory(visit).id])
    doomed = erasure.preview(store, target)
    erasure.erase(store, target).require_complete()
    identity = record.load(visit.paths)
    reached = reach.reach_of(store, identity, doomed.travelled, {}) if identity else []
    return Redirect("/memories", " ".join(["Erased.", *reach.sentences(reached)]))


def _memory(visit: Visit) -> Memory:
    return memories.find(visit.store.index, visit.path["id"])


def _name_of(visit: Visit, pool: bytes) -> str:
    return pools.name_of(visit.store.index, pool) or pool.hex()[:12]


def _destinations(visit: Visit, memory: Memory) -> list[tuple[str, str]]:
    """Where it could go, and is not yet."""
    store = visit.store
    if record.load(visit.paths) is None:
        return []
    with caught():
        publishing.require_publishable(memory, held_projects(store))
        found = [(_PERSONAL, "your other devices")] if memory.scope == DEVICE else []
        if not memories.as_saved(store, memory)[1].private:
            teams = (team.pool for team in memberships.current(store))
            found += [(p.hex(), _name_of(visit, p)) for p in teams if p not in memory.pools]
        return found
    return []


def _team_to_get(visit: Visit, memory: Memory) -> memberships.Team | None:
    """None for one's own devices."""
    store = visit.store
    publishing.require_publishable(memory, held_projects(store))
    if visit["to"] == _PERSONAL:
        return None
    if not visit["to"]:
        raise LorelogError("not_found", "No pool was chosen.", "Nothing was published.")
    team = memberships.team_of(store, pool_named(store.index, visit["to"]))
    memberships.require_writer(store, team)
    publishing.require_not_private(store, memory)
    return team
