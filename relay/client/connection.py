"""One HTTP exchange with a relay: bounded, never redirected, and failing with a named cause."""

import io
import socket
import ssl
from collections.abc import Mapping
from functools import cached_property
from typing import TypeVar

import aiohttp
import msgspec

from ledger.errors import UNDECODABLE
from relay import wire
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

CONNECT_SECONDS = 10
TRANSFER_SECONDS = 180
MOST_RETRY_SECONDS = 3600

_LATER = "Check the network and that the relay is running. Nothing is lost meanwhile."


class Connection:
    """Makes requests to one relay, from one event loop.

    `patience` is how many seconds the relay may stay silent.
    """

    def __init__(self, url: str, pin: bytes | None, patience: float) -> None:
        self._url = url
        self._pin = pin
        self._patience = patience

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
        headers = {"Authorization": authorization} if authorization else {}
        body = None
        if message is not None:
            body = io.BytesIO(msgspec.msgpack.encode(message))
            headers["Content-Type"] = wire.MSGPACK
        timeout = aiohttp.ClientTimeout(
            total=wait + TRANSFER_SECONDS,
            connect=min(CONNECT_SECONDS, self._patience),
            sock_read=wait + self._patience,
        )
        options = {"params": query, "data": body, "headers": headers, "timeout": timeout}
        try:
            url = self._url + path
            response = await fetch(self._session, method, url, wire.MOST_BODY_BYTES, **options)
        except ResponseTooLarge:
            raise self._malformed("is larger than any that the protocol allows") from None
        except (aiohttp.ClientError, OSError) as error:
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
            case aiohttp.ClientResponseError():
                return self._not_a_relay("it does not speak HTTP")
        message = f"Cannot reach the relay at {self._url}: {self._cause(error)}."
        return Unreachable("relay_down", message, _LATER)

    def _cause(self, error: Exception) -> str:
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


def _seconds(retry_after: str) -> int:
    """A proxy may send a date or nothing; a minute will do for those."""
    try:
        return min(max(int(retry_after), 1), MOST_RETRY_SECONDS)
    except ValueError:
        return 60
