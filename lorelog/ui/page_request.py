"""What a page is given and what it returns. Pages are plain functions, run off the event loop."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import msgspec
from aiohttp import web
from multidict import MultiDict
from yarl import URL

from ledger.errors import LorelogError, explained
from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.recall.backends import Backend
from lorelog.service.http_context import HttpContext
from lorelog.store import Store, failure_log
from lorelog.store.live_settings import LiveSettings
from lorelog.text.jsonl import well_formed
from lorelog.ui import login_tokens, rendering

ROOT = "/ui"
HOME = f"{ROOT}/memories"

_STATUSES = {"not_found": 404, "ambiguous": 404, "internal": 500}


class AppState:
    """What the service lends to the site, and what the site holds for each signed-in browser."""

    def __init__(self, service: HttpContext) -> None:
        self.service = service
        self.paths: Paths = service.paths
        self.settings: LiveSettings = service.settings
        self._pockets: dict[str, dict[str, Any]] = {}

    def pocket(self, cookie: str) -> dict[str, Any]:
        return self._pockets.setdefault(cookie, {})

    def forget(self, cookie: str) -> None:
        self._pockets.pop(cookie, None)


APP_STATE = web.AppKey("premises", AppState)
COOKIE = web.RequestKey("cookie", str)


class View(msgspec.Struct, frozen=True):
    template: str
    values: dict[str, Any] = {}
    status: int = 200


class Redirect(msgspec.Struct, frozen=True):
    to: str
    """Below `ROOT`."""
    notice: str = ""
    """Shown once, at the top of the next page."""
    problems: Sequence[LorelogError] = ()
    """So are these."""


class Json(msgspec.Struct, frozen=True):
    value: object


Outcome = View | Redirect | Json


class PageRequest(ExitStack):
    """One request of a signed-in browser."""

    def __init__(self, request: web.Request, form: MultiDict[str]) -> None:
        super().__init__()
        self.app_state = request.app[APP_STATE]
        self.paths = self.app_state.paths
        self.url = request.rel_url
        self.path = request.match_info
        self.fields = form if request.method == "POST" else MultiDict(request.query)
        self.pocket = self.app_state.pocket(request[COOKIE])
        """For drafts and the like. It is in memory, and is emptied by signing out."""
        self._is_change = request.method == "POST"
        self._token = login_tokens.form_token(request[COOKIE])

    def __getitem__(self, name: str) -> str:
        """A field of the form or the query, or nothing."""
        return well_formed(self.fields.get(name, "")).replace("\r\n", "\n")

    def number(self, name: str, *, usual: int, least: int = 0, most: int = 1 << 30) -> int:
        text = self[name].strip()
        is_number = text.isascii() and text.isdecimal() and len(text) < 12
        return min(max(int(text), least), most) if is_number else usual

    @cached_property
    def settings(self) -> Settings:
        """Nothing is written while the file is broken, since it may hold redaction patterns."""
        live = self.app_state.settings
        return live.valid() if self._is_change else live.read()[0]

    @cached_property
    def store(self) -> Store:
        store = self.enter_context(Store(self.paths, self.settings))
        store.index.refresh()
        return store

    @cached_property
    def backend(self) -> Backend:
        return Backend(self.store, service_embedder=self.app_state.service.embedder.nearest)

    def link(self, **changes: object) -> str:
        """This page, with some of its query changed. Empty values are left out."""
        query = {**self.url.query, **changes}
        return str(URL(self.url.path).with_query({k: str(v) for k, v in query.items() if v}))

    def respond(self, outcome: Outcome) -> web.Response:
        if isinstance(outcome, Json):
            body = msgspec.json.encode(outcome.value)
            return web.Response(body=body, content_type="application/json")
        if isinstance(outcome, Redirect):
            self.pocket.update(notice=outcome.notice, setbacks=outcome.problems)
            return web.Response(status=303, headers={"Location": ROOT + outcome.to})
        common = {
            "request": self,
            "token": self._token,
            "section": self.url.path.split("/")[2],
            "notice": self.pocket.pop("notice", ""),
            "setbacks": self.pocket.pop("setbacks", ()),
            "broken_settings": self.app_state.settings.read()[1],
        }
        page = rendering.render(outcome.template, common | outcome.values)
        return web.Response(
            body=page, status=outcome.status, content_type="text/html", charset="utf-8"
        )


Page = Callable[[PageRequest], Outcome]


class Pages:
    """A table of routes. A `get` changes nothing; a `post` has had its form's token checked."""

    def __init__(self) -> None:
        self.routes: list[web.RouteDef] = []

    def get(self, path: str) -> Callable[[Page], Page]:
        return lambda page: self._add("GET", path, page)

    def post(self, path: str) -> Callable[[Page], Page]:
        return lambda page: self._add("POST", path, page)

    def _add(self, method: str, path: str, page: Page) -> Page:
        async def handle(request: web.Request) -> web.Response:
            request.app[APP_STATE].service.last_request = time.monotonic()
            form = MultiDict((name, str(value)) for name, value in (await request.post()).items())
            return await asyncio.to_thread(_answer, page, PageRequest(request, form))

        self.routes.append(web.route(method, path, handle))
        return page


@contextmanager
def caught() -> Iterator[list[LorelogError]]:
    """For a form that is shown again with its error. The list holds it, if there was one."""
    errors: list[LorelogError] = []
    try:
        yield errors
    except (LorelogError, OSError) as error:
        errors.append(explained(error))


def _answer(page: Page, page_request: PageRequest) -> web.Response:
    with page_request:
        try:
            return page_request.respond(page(page_request))
        except Exception as error:  # noqa: BLE001 - it is shown, and the site goes on
            if not isinstance(error, LorelogError):
                failure_log.log_failure("a page", error)
            problem = explained(error)
            status = _STATUSES.get(problem.code, 409)
            return page_request.respond(View("problem.html", {"error": problem}, status))
