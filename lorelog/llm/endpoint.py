"""Posts a request to a model's server, over TCP or a Unix socket, and names what went wrong."""

import asyncio
import io
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import aiohttp
from aiohttp.connector import Connection

from lorelog.llm.provider import ModelFailure
from lorelog.system import sockets
from relay.http_client import HttpResponse, ResponseTooLarge, fetch, open_session

_CONNECT_SECONDS = 10.0
_TICK_SECONDS = 0.05


def post(
    url: str,
    socket_path: Path | None,
    body: bytes,
    headers: Mapping[str, str],
    seconds: float,
    most_bytes: int,
    stopping: threading.Event,
) -> HttpResponse:
    """Raises `ModelFailure`. The call ends after `seconds` in all, or once `stopping` is set."""
    abandoned = threading.Event()  # As by Ctrl-C.

    async def send() -> HttpResponse:
        target = url.replace("https:", "http:", 1) if socket_path else url
        timeout = aiohttp.ClientTimeout(connect=_CONNECT_SECONDS)
        options = {"data": io.BytesIO(body), "headers": headers, "timeout": timeout}
        async with open_session(_OwnSocket(str(socket_path)) if socket_path else None) as session:
            return await fetch(session, "POST", target, most_bytes, **options)

    async def send_unless_stopped() -> HttpResponse:
        sending = asyncio.create_task(asyncio.wait_for(send(), seconds))
        while not (await asyncio.wait([sending], timeout=_TICK_SECONDS))[0]:
            if stopping.is_set() or abandoned.is_set():
                raise ModelFailure("interrupted", "The call was stopped.")
        return sending.result()

    try:
        with ThreadPoolExecutor(1) as thread:  # The caller's may have an event loop of its own.
            try:
                return thread.submit(asyncio.run, send_unless_stopped()).result()
            finally:
                abandoned.set()
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        is_untrusted = isinstance(error, aiohttp.ClientConnectorCertificateError)
        cause = "its certificate is not trusted" if is_untrusted else error.strerror or "no answer"
        message = f"The server cannot be reached: {cause}."
        raise ModelFailure("provider_unreachable", message) from None
    except TimeoutError:
        raise ModelFailure("timeout", f"The server did not answer in {seconds:g} s.") from None
    except (aiohttp.ClientError, OSError):
        raise ModelFailure("provider_error", "The server hung up without an answer.") from None
    except ResponseTooLarge:
        message = f"The server sent over {most_bytes:,} bytes."
        raise ModelFailure("output_too_large", message) from None


class _OwnSocket(aiohttp.UnixConnector):
    """Refuses a Unix socket that another user serves, before a byte is sent."""

    async def connect(self, *arguments: Any, **options: Any) -> Connection:
        connection = await super().connect(*arguments, **options)
        transport = connection.transport
        if not (transport and sockets.is_served_by_us(transport.get_extra_info("socket"))):
            connection.close()
            raise ModelFailure("transport_refused", "The socket is served by another user.")
        return connection
