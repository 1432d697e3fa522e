"""One HTTP exchange with a relay: bounded, never redirected, and failing with a named cause."""

import io
import socket
import ssl
import time
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

import aiohttp
import msgspec
from yarl import URL

from ledger.errors import UNDECODABLE
from relay import wire
from relay.address import is_loopback
from relay.errors import (
    BadReply,
    ErrorReply,
    RateLimited,
    RelayError,
    Unreachable,
    Untrusted,
    failure,
    from_detail,
)
from relay.http_client import HttpResponse, ResponseTooLarge, fetch, open_session

T = TypeVar("T")

PATIENCE = 10.0
"""The seconds for which a relay may stay silent."""
TRANSFER_SECONDS = 180
MOST_RETRY_SECONDS = 3600

_SLOWEST_UPLOAD = 24 << 10
"""Bytes a second. An upload may lie in buffers long after it was written."""
_SKIP_SECONDS = 30

_LATER = "Check the network and that the relay is running. Nothing is lost meanwhile."
_PROXY_HINT = "Check HTTPS_PROXY, or put the relay's host in NO_PROXY."


class Connection:
    """Makes requests to one relay, from one event loop.

    After a timeout, connections that share `timeouts` fail at once for a while, so that a command
    waits for a hung relay once, and not once for each pool.
    """

    def __init__(self, url: str, pin: bytes | None, timeouts: dict[str, float]) -> None:
        self._url = url
        self._pin = pin
        self._timeouts = timeouts
        self._proxy = _proxy_for(URL(url))

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        trust: aiohttp.Fingerprint | ssl.SSLContext | bool = True
        if self._pin:
            trust = aiohttp.Fingerprint(self._pin)
        elif self._url.startswith("https:"):  # Reading the system's certificates takes a while.
            trust = ssl.create_default_context()
        return open_session(aiohttp.TCPConnector(ssl=trust, keepalive_timeout=60))

    async def close(self) -> None:
        if "_session" in vars(self):
            await self._session.close()

    async def ask(
        self,
        method: str,
        path: str,
        reply: type[T],
        *,
        authorization: str | None = None,
        query: Mapping[str, str | int] | None = None,
        message: object = None,
        wait: float = 0,
    ) -> T:
        if time.monotonic() < self._timeouts.get(self._url, -_SKIP_SECONDS) + _SKIP_SECONDS:
            raise self._explain(TimeoutError())
        headers = {"Authorization": authorization} if authorization else {}
        body, silence = None, wait + PATIENCE
        if message is not None:
            body = io.BytesIO(msgspec.msgpack.encode(message))
            headers["Content-Type"] = wire.MSGPACK
            silence += len(body.getvalue()) / _SLOWEST_UPLOAD
        total = wait + TRANSFER_SECONDS if reply in (wire.Page, bytes) else silence + PATIENCE
        timeout = aiohttp.ClientTimeout(total=total, connect=PATIENCE, sock_read=silence)
        options = {"params": query, "data": body, "headers": headers, "timeout": timeout}
        try:
            url, most = self._url + path, wire.MOST_BODY_BYTES
            response = await fetch(self._session, method, url, most, proxy=self._proxy, **options)
        except ResponseTooLarge:
            raise self._malformed("is larger than any that the protocol allows") from None
        except (aiohttp.ClientError, OSError) as error:
            if isinstance(error, TimeoutError) and not wait:  # Some proxies swallow long polls.
                self._timeouts[self._url] = time.monotonic()
            raise self._explain(error) from error
        if response.status != 200:
            refusal = self._refusal(response)
            if response.status == 503 and "Retry-After" in response.headers:
                refusal.retry_after = _seconds(response.headers["Retry-After"])
            raise refusal
        try:
            if response.content_type == wire.MSGPACK:
                return msgspec.msgpack.decode(response.body, type=reply)
            return msgspec.json.decode(response.body, type=reply)
        except UNDECODABLE:
            if reply is wire.Hello:
                raise self._not_a_relay("its greeting is not a relay's") from None
            raise self._malformed("cannot be read") from None

    def _refusal(self, response: HttpResponse) -> RelayError:
        status = response.status
        if status == 429:
            return RateLimited(_seconds(response.headers.get("Retry-After", "")))
        if 300 <= status < 400:
            message = f"{self._url} redirects elsewhere, and lorelog follows no redirects."
            return BadReply("redirected", message, "Use the relay's own address.")
        try:
            return from_detail(msgspec.json.decode(response.body, type=ErrorReply).error)
        except UNDECODABLE:
            pass  # A proxy's page, most likely.
        if status >= 500:
            message = f"The relay at {self._url} is not answering: HTTP {status}."
            return Unreachable("relay_down", message, _LATER)
        return failure("too_large") if status == 413 else self._not_a_relay(f"HTTP {status}")

    def _explain(self, error: Exception) -> RelayError:
        match error:
            case aiohttp.ServerFingerprintMismatch():
                return Untrusted(
                    "wrong_pin",
                    f"{self._url} shows another certificate than the one that this device knows.",
                    "Check the address. If the relay has a new certificate, enrol or pair again.",
                )
            case aiohttp.ClientConnectorCertificateError():
                reason = getattr(error.certificate_error, "verify_message", "it is not valid")
                return Untrusted(
                    "bad_certificate",
                    f"The certificate of {self._url} is not trusted: {reason}.",
                    "Check the address and this machine's date. SSL_CERT_FILE names a private CA; "
                    "`sync enrol` and `identity recover` take a self-made one as --certificate.",
                )
            case aiohttp.ClientSSLError():
                message = f"{self._url} does not speak TLS."
                return Untrusted("tls_failed", message, "Check the address and its port.")
            case aiohttp.ClientResponseError() if not self._proxy:
                return self._not_a_relay("it does not speak HTTP")
        way = f" through the proxy {self._proxy.origin()}" if self._proxy else ""
        message = f"Cannot reach the relay at {self._url}{way}: {self._cause(error)}."
        return Unreachable("relay_down", message, f"{_PROXY_HINT} {_LATER}" if way else _LATER)

    def _cause(self, error: Exception) -> str:
        if isinstance(error, aiohttp.ClientHttpProxyError):
            return f"the proxy refused with HTTP {error.status}"
        if isinstance(error, TimeoutError):
            return "it did not answer in time"
        if not isinstance(error, aiohttp.ClientConnectorError):
            plain = self._url.startswith("http:")
            return "the connection broke" + (" (does it expect https://?)" if plain else "")
        if isinstance(error.os_error, socket.gaierror):
            return "its name is not known"
        if isinstance(error.os_error, ConnectionRefusedError):
            return "nothing listens there"
        return "no connection could be made"

    def _not_a_relay(self, sign: str) -> BadReply:
        return BadReply(
            "not_a_relay",
            f"What answers at {self._url} is not a lorelog relay ({sign}).",
            "Check the address, and that no proxy or sign-in page stands in the way.",
        )

    def _malformed(self, fault: str) -> BadReply:
        message = f"A reply from {self._url} {fault}."
        return BadReply("malformed_reply", message, "Try again, then tell the relay's operator.")


def _proxy_for(relay: URL) -> URL | None:
    """The web proxy that the environment names for a relay on another machine.

    aiohttp's `trust_env` would also take a login from `.netrc`, which clashes with our signature.
    """
    named = urllib.request.getproxies().get("https")
    host = relay.host_port_subcomponent or ""
    if not named or is_loopback(relay.host or "") or urllib.request.proxy_bypass(host):
        return None
    with suppress(ValueError):
        proxy = URL(named if "://" in named else f"http://{named}")
        if proxy.scheme in ("http", "https") and proxy.host:
            return proxy
    raise RelayError("bad_proxy", "The proxy's address is not like http://host:3128.", _PROXY_HINT)


def _seconds(retry_after: str) -> int:
    """A proxy may send a date or nothing; a minute will do for those."""
    try:
        return min(max(int(retry_after), 1), MOST_RETRY_SECONDS)
    except ValueError:
        return 60
