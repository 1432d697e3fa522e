"""The page that shows the state of each agent's install, and how to mend it. It writes nothing."""

from lorelog.health import agents
from lorelog.ui.page_request import Json, PageRequest, Pages, View

pages = Pages()


@pages.get("/settings/agents")
def show(request: PageRequest) -> View:
    found = sorted(agents.statuses(request.store), key=lambda a: (not a.capturing, not a.found))
    return View("settings/agents.html", {"agents": found, "is_connected": agents.is_connected})


@pages.get("/api/v1/agents")
def as_json(request: PageRequest) -> Json:
    return Json({"agents": agents.statuses(request.store)})
