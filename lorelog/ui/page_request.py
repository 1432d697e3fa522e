"""Routes requests to pages, which are plain functions that run off the event loop."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, TypeVar

import msgspec
from aiohttp import web
from multidict import MultiDict
from yarl import URL

from ledger.errors import LorelogError, explained
from lorelog.config.settings import Settings
from lorelog.recall.backends import Backend
from lorelog.service.http_routes import SERVICE
from lorelog.store import Store, failure_log
from lorelog.text.jsonl import well_formed
from lorelog.ui import login_tokens, rendering
from lorelog.ui.projects import ProjectNames

ROOT = "/ui"
HOME = f"{ROOT}/memories"

_STATUSES = {"not_found": 404, "ambiguous": 404, "internal": 500}

BROWSER_STATES = web.AppKey("browser_states", dict[str, dict[str, Any]])
"""Each signed-in browser's drafts and notices, by cookie. Signing out or a restart drops them."""
COOKIE = web.RequestKey("cookie", str)


class View(msgspec.Struct, frozen=True):
    template: str
    values: dict[str, Any] = {}
    status: int = 200


class Redirect(msgspec.Struct, frozen=True):
    to: str
    """A path below `ROOT`."""
    notice: str = ""
    """Shown once at the top of the next page, as are the `problems`."""
    problems: Sequence[LorelogError] = ()


class Json(msgspec.Struct, frozen=True):
    value: object


Outcome = View | Redirect | Json


class PageRequest(ExitStack):
    """One request of a signed-in browser."""

    def __init__(self, request: web.Request, form: MultiDict[str]) -> None:
        super().__init__()
        self.service = request.app[SERVICE]
        self.paths = self.service.paths
        self.url = request.rel_url
        self.path = request.match_info
        self.fields = form if request.method == "POST" else MultiDict(request.query)
        self.browser_state = request.app[BROWSER_STATES].setdefault(request[COOKIE], {})
        self._is_change = request.method == "POST"
        self._token = login_tokens.form_token(request[COOKIE])

    def __getitem__(self, name: str) -> str:
        """A field of the form or the query, or "" if it is missing."""
        return well_formed(self.fields.get(name, "")).replace("\r\n", "\n")

    def number(self, name: str, *, usual: int, least: int = 0, most: int = 1 << 30) -> int:
        text = self[name].strip()
        is_number = text.isascii() and text.isdecimal() and len(text) < 12
        return min(max(int(text), least), most) if is_number else usual

    @cached_property
    def settings(self) -> Settings:
        """The settings. A POST fails while their file is broken, as it may hold redaction rules."""
        live = self.service.settings
        return live.valid() if self._is_change else live.read()[0]

    @cached_property
    def store(self) -> Store:
        store = self.enter_context(Store(self.paths, self.settings))
        store.index.refresh()
        return store

    @cached_property
    def backend(self) -> Backend:
        return Backend(self.store, service_embedder=self.service.embedder.nearest)

    @cached_property
    def projects(self) -> ProjectNames:
        """The projects, of which the field `project` may choose one."""
        return ProjectNames(self.store, self["project"])

    def link(self, **changes: object) -> str:
        """This page's URL, with some of its query changed. Empty values are left out."""
        query = {**self.url.query, **changes}
        return str(URL(self.url.path).with_query({k: str(v) for k, v in query.items() if v}))

    def respond(self, outcome: Outcome) -> web.Response:
        if isinstance(outcome, Json):
            body = msgspec.json.encode(outcome.value)
            return web.Response(body=body, content_type="application/json")
        if isinstance(outcome, Redirect):
            self.browser_state.update(notice=outcome.notice, redirect_errors=outcome.problems)
            return web.Response(status=303, headers={"Location": ROOT + outcome.to})
        common = {
            "request": self,
            "token": self._token,
            "errors": [],
            "section": self.url.path.split("/")[2],
            "notice": self.browser_state.pop("notice", ""),
            "redirect_errors": self.browser_state.pop("redirect_errors", ()),
            "broken_settings": self.service.settings.read()[1],
        }
        page = rendering.render(outcome.template, common | outcome.values)
        return web.Response(
            body=page, status=outcome.status, content_type="text/html", charset="utf-8"
        )


Page = Callable[[PageRequest], Outcome]
Form = Callable[[PageRequest], View]
SomePage = TypeVar("SomePage", bound=Page)


class Pages:
    """A table of routes. A `get` changes nothing; a `post` has had its form's token checked."""

    def __init__(self) -> None:
        self.routes: list[web.RouteDef] = []

    def get(self, path: str) -> Callable[[SomePage], SomePage]:
        return lambda page: self._add("GET", path, page)

    def post(self, path: str, errors_to: str | Form = "") -> Callable[[SomePage], SomePage]:
        """Add a POST route. `errors_to` is the path or the form that shows an expected error."""
        return lambda page: self._add("POST", path, page, errors_to)

    def _add(self, method: str, path: str, page: SomePage, errors_to: str | Form = "") -> SomePage:
        async def handle(request: web.Request) -> web.Response:
            request.app[SERVICE].last_request = time.monotonic()
            form = MultiDict((name, str(value)) for name, value in (await request.post()).items())
            return await asyncio.to_thread(_answer, page, PageRequest(request, form), errors_to)

        self.routes.append(web.route(method, path, handle))
        return page


@contextmanager
def caught() -> Iterator[list[LorelogError]]:
    """Catch an expected error into the yielded list, so that a form can be shown again with it."""
    errors: list[LorelogError] = []
    try:
        yield errors
    except (LorelogError, OSError) as error:
        errors.append(explained(error))


def _answer(page: Page, request: PageRequest, errors_to: str | Form) -> web.Response:
    with request:
        try:
            return request.respond(_outcome(page, request, errors_to))
        except Exception as error:  # noqa: BLE001 - it is shown, and the site goes on
            if not isinstance(error, LorelogError):
                failure_log.log_failure("a page", error)
            problem = explained(error)
            status = _STATUSES.get(problem.code, 409)
            return request.respond(View("problem.html", {"error": problem}, status))


def _outcome(page: Page, request: PageRequest, errors_to: str | Form) -> Outcome:
    if not errors_to:
        return page(request)
    with caught() as errors:
        return page(request)
    if isinstance(errors_to, str):
        return Redirect(errors_to, problems=errors)
    form = errors_to(request)
    return View(form.template, form.values | {"errors": errors}, 422)
