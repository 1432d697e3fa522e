"""The one HTTP client, for relays, models' servers and embedding servers.

It uses no proxy unless given one, follows no redirect, keeps no cookies, and bounds a reply's size.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import aiohttp


class HttpResponse(NamedTuple):
    status: int
    headers: Mapping[str, str]
    content_type: str
    body: bytes


class ResponseTooLarge(Exception):
    pass


def open_session(connector: aiohttp.BaseConnector | None = None) -> aiohttp.ClientSession:
    """A session without a time limit of its own: each caller sets one."""
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        headers={"User-Agent": "lorelog", "Accept-Encoding": "identity"},
        timeout=aiohttp.ClientTimeout(),
    )


async def fetch(
    session: aiohttp.ClientSession, method: str, url: str, most_bytes: int, **options: Any
) -> HttpResponse:
    """Make one request, with aiohttp's `options`, and read the whole reply."""
    async with session.request(method, url, allow_redirects=False, **options) as response:
        body = bytearray()
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > most_bytes:
                raise ResponseTooLarge
        return HttpResponse(response.status, response.headers, response.content_type, bytes(body))
