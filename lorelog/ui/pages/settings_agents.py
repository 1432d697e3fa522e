"""How each agent stands, and what mends it. Looking writes nothing."""

from lorelog.health import agents
from lorelog.ui.visit import Json, Pages, View, Visit

pages = Pages()


@pages.get("/settings/agents")
def show(visit: Visit) -> View:
    found = sorted(agents.statuses(visit.store), key=lambda a: (not a.capturing, not a.found))
    return View("settings/agents.html", {"agents": found, "is_connected": agents.is_connected})


@pages.get("/api/v1/agents")
def as_json(visit: Visit) -> Json:
    return Json({"agents": agents.statuses(visit.store)})
