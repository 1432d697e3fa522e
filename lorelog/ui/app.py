"""The site as one aiohttp application, which the service mounts at `/ui`."""

from pathlib import Path

from aiohttp import web

from lorelog.service.http_context import HttpContext
from lorelog.service.http_routes import SERVICE
from lorelog.ui import access
from lorelog.ui.page_request import BROWSER_STATES, HOME, ROOT
from lorelog.ui.pages import (
    activity,
    erasure,
    insights,
    knowledge,
    memories,
    memory,
    memory_changes,
    processing,
    review,
    session,
    settings,
    settings_agents,
    settings_imports,
    sharing,
    sharing_setup,
    teams,
)

PARTS = (
    memories,
    memory,
    memory_changes,
    review,
    activity,
    session,
    erasure,
    insights,
    processing,
    sharing,
    sharing_setup,
    teams,
    knowledge,
    settings,
    settings_agents,
    settings_imports,
)


def mount(parent: web.Application, service: HttpContext) -> None:
    app = web.Application(middlewares=[access.guard])
    app[SERVICE], app[BROWSER_STATES] = service, {}
    app.add_routes(access.routes)
    app.add_routes([web.get("", _go_home), web.get("/", _go_home)])
    app.router.add_static("/static", Path(__file__).with_name("static"), name="static")
    for part in PARTS:
        app.add_routes(part.pages.routes)
    parent.add_subapp(ROOT, app)
    parent.router.add_get("/", _go_home)


async def _go_home(request: web.Request) -> web.Response:
    return web.Response(status=303, headers={"Location": HOME})
