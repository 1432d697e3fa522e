"""One POST to a model's server: no proxy, no redirect, and a bound on its time and its size.

It uses `http.client`, which lets a Unix socket's owner be checked before a byte is sent.
"""

import http.client
import socket
import ssl
import threading
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from lorelog.llm.provider import ModelFailure
from lorelog.system import sockets

_CONNECT_SECONDS = 10.0


class HttpResponse(NamedTuple):
    status: int
    retry_after: str
    body: bytes


class ModelEndpoint:
    def __init__(self, url: str, socket_path: Path | None) -> None:
        self._url, self._socket_path = urlsplit(url), socket_path

    def post(
        self,
        body: bytes,
        headers: Mapping[str, str],
        seconds: float,
        most_bytes: int,
        stopping: threading.Event,
    ) -> HttpResponse:
        deadline, done, was_cut = time.monotonic() + seconds, threading.Event(), threading.Event()
        with closing(self._connect(min(seconds, _CONNECT_SECONDS))) as connection:
            channel = connection.sock
            channel.settimeout(None)

            def cut_off() -> None:  # A timeout on the socket would let a server drip for ever.
                while not done.wait(0.05):
                    if stopping.is_set() or time.monotonic() > deadline:
                        was_cut.set()
                        with suppress(OSError):
                            socket.socket.shutdown(channel, socket.SHUT_RDWR)

            threading.Thread(target=cut_off, name="deadline", daemon=True).start()
            response = None
            try:
                with suppress(BrokenPipeError, ConnectionResetError):  # It may have answered early.
                    connection.request("POST", self._url.path, body, headers)
                with connection.getresponse() as reply:
                    content = reply.read(most_bytes + 1)
                response = HttpResponse(reply.status, reply.getheader("Retry-After", ""), content)
            except (OSError, http.client.HTTPException):
                pass
            finally:
                done.set()
        if stopping.is_set() and (response is None or was_cut.is_set()):
            raise ModelFailure("interrupted", "The call was stopped.")
        if time.monotonic() > deadline:
            raise ModelFailure("timeout", f"The server did not answer in {seconds:g} s.")
        if response is None:
            raise ModelFailure("provider_error", "The server hung up without an answer.")
        if len(response.body) > most_bytes:
            raise ModelFailure("output_too_large", f"The server sent over {most_bytes:,} bytes.")
        return response

    def _connect(self, seconds: float) -> http.client.HTTPConnection:
        is_plain = self._url.scheme == "http" or self._socket_path
        kind = http.client.HTTPConnection if is_plain else http.client.HTTPSConnection
        connection = kind(self._url.netloc, timeout=seconds)
        try:
            if self._socket_path:
                connection.sock = sockets.connect_unix(self._socket_path, seconds)
                if not sockets.is_served_by_us(connection.sock):
                    raise ModelFailure("transport_refused", "The socket is served by another user.")
            else:
                connection.connect()
        except ModelFailure:
            connection.close()
            raise
        except OSError as error:
            connection.close()
            is_untrusted = isinstance(error, ssl.SSLCertVerificationError)
            cause = (
                "its certificate is not trusted" if is_untrusted else error.strerror or "no answer"
            )
            raise ModelFailure(
                "provider_unreachable", f"The server cannot be reached: {cause}."
            ) from None
        return connection
