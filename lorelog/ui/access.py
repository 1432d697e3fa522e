"""Checks the origin, user and sign-in of each request under `/ui`, and signs browsers in or out."""

import hmac

from aiohttp import web
from aiohttp.typedefs import Handler

from ledger.errors import LorelogError
from lorelog.service.http_routes import SERVICE
from lorelog.system import sockets
from lorelog.ui import login_tokens, rendering
from lorelog.ui.page_request import BROWSER_STATES, COOKIE, HOME, ROOT

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_OPEN_TO_ALL = ("sign_in", "static")
_SIGN_IN = "Run `lorelog ui` in a terminal. It opens this site with a new link."

routes = web.RouteTableDef()


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        _require_our_caller(request)
        if request.match_info.route.name not in _OPEN_TO_ALL:
            await _require_sign_in(request)
        response = await handler(request)
    except web.HTTPRequestEntityTooLarge:
        response = _refusal(request, LorelogError("too_large", "That form is too large."), 413)
    except web.HTTPError as error:
        missing = LorelogError("not_found", "There is no such page.")
        response = _refusal(request, missing, error.status)
    except LorelogError as error:
        response = _refusal(request, error, 401 if error.code == "signed_out" else 403)
    response.headers.update(_HEADERS)
    is_static = request.match_info.route.name == "static"
    response.headers["Cache-Control"] = "no-cache" if is_static else "no-store"
    return response


@routes.get("/sign-in", name="sign_in", allow_head=False)
async def sign_in(request: web.Request) -> web.Response:
    paths, name = request.app[SERVICE].paths, _cookie_name(request)
    response = web.Response(status=303, headers={"Location": HOME})
    if cookie := login_tokens.redeem(paths, request.query.get("link", "")):
        response.set_cookie(name, cookie, path=ROOT, httponly=True, samesite="Lax")
    elif not login_tokens.admits(paths, request.cookies.get(name, "")):
        raise LorelogError("signed_out", "This link has been used, or has expired.", _SIGN_IN)
    return response


@routes.post("/sign-out")
async def sign_out(request: web.Request) -> web.Response:
    login_tokens.revoke(request.app[SERVICE].paths, request[COOKIE])
    request.app[BROWSER_STATES].pop(request.pop(COOKIE), None)
    response = _refusal(request, LorelogError("signed_out", "You are signed out.", _SIGN_IN), 200)
    response.del_cookie(_cookie_name(request), path=ROOT)
    return response


def _require_our_caller(request: web.Request) -> None:
    """Refuse other users, and any request from another origin but a plain link to a page."""
    headers, transport = request.headers, request.transport
    is_ours = headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
    is_link = request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
    origin = f"http://{request.host}"
    if headers.get("Origin", origin) != origin or not (is_ours or is_link):
        raise LorelogError("wrong_origin", "Another site sent this request, so it was refused.")
    if not transport or sockets.is_another_user(
        transport.get_extra_info("peername"), transport.get_extra_info("sockname")
    ):
        raise LorelogError("wrong_user", "This site belongs to another user of this machine.")


async def _require_sign_in(request: web.Request) -> None:
    cookie = request.cookies.get(_cookie_name(request), "")
    if not login_tokens.admits(request.app[SERVICE].paths, cookie):
        raise LorelogError("signed_out", "Sign in to see your memory.", _SIGN_IN)
    request[COOKIE] = cookie
    if request.method not in ("GET", "HEAD"):
        try:
            is_form = request.content_type == "application/x-www-form-urlencoded"
            offered = str((await request.post()).get("token", "")) if is_form else ""
        except (ValueError, LookupError):
            offered = ""
        expected = login_tokens.form_token(cookie)
        if not hmac.compare_digest(offered.encode(errors="replace"), expected.encode()):
            hint = "Go back, reload the page, and try again."
            raise LorelogError(
                "stale_form", "That form is out of date, so nothing was changed.", hint
            )


def _cookie_name(request: web.Request) -> str:
    """The cookie's name. It holds the port, since browsers share cookies between ports."""
    return f"lorelog-{request.url.port}"


def _refusal(request: web.Request, error: LorelogError, status: int) -> web.Response:
    cookie = request.get(COOKIE)
    token = login_tokens.form_token(cookie) if cookie else None
    page = rendering.render("problem.html", {"error": error, "token": token})
    return web.Response(body=page, status=status, content_type="text/html", charset="utf-8")
