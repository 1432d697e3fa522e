"""How each agent stands, and what mends it. Looking writes nothing."""

from lorelog.health import agents
from lorelog.ui.visit import Pages, View, Visit

pages = Pages()


@pages.get("/settings/agents")
def show(visit: Visit) -> View:
    found = sorted(agents.statuses(visit.store), key=lambda a: (not a.capturing, not a.found))
    return View("settings/agents.html", {"agents": found, "is_connected": agents.is_connected})
