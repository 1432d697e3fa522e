"""Times spans, and pipes them to a separate process, so that no collector can delay lorelog."""

import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from importlib.util import find_spec
from typing import Any, Self

import apsw
import msgspec

from ledger.errors import LorelogError, explained
from lorelog.system.processes import start_detached
from lorelog.tracing import Fact, Span

_PACKAGES = ("opentelemetry.sdk", "opentelemetry.exporter.otlp.proto.http")
_CODE = re.compile(r"[A-Za-z0-9_]{1,64}")
_RESTART_SECONDS = 30.0

# Proxies and `OTEL_*` variables would change where spans go, or what goes with them.
_INHERITED = ("PATH", "HOME", "REQUESTS_CA_BUNDLE")


class SpanRecord(msgspec.Struct, array_like=True):
    name: str
    trace: str
    id: str
    parent: str
    """The parent span's ID, or empty for a trace's first span."""
    facts: dict[str, bool | int | str]
    started: int = 0
    ended: int = 0
    """The end time. Like `started`, it is in nanoseconds since 1970."""


_current: ContextVar[SpanRecord | None] = ContextVar("span", default=None)


def require_extra() -> None:
    with suppress(ImportError):
        if all(map(find_spec, _PACKAGES)):
            return
    raise LorelogError(
        "missing_extra",
        "`tracing.enabled` is set, but OpenTelemetry is not installed, so no spans are sent.",
        "Install lorelog with its `tracing` extra: uv tool install '.[tracing]'",
    )


def _time_statements(connection: apsw.Connection) -> None:
    """Add a connection's SQL counts and times to the current span, rather than a span for each."""
    begun: dict[int, int] = {}

    def on_trace(event: dict[str, Any]) -> None:
        if event["code"] == apsw.SQLITE_TRACE_STMT:
            if not event["trigger"]:  # This also skips statements that FTS5 runs within another.
                begun[event["id"]] = time.perf_counter_ns()
        elif (start := begun.pop(event["id"], None)) and (record := _current.get()):
            took = (time.perf_counter_ns() - start) // 1000
            for name, amount in (("sql_statements", 1), ("sql_microseconds", took)):
                record.facts[name] = int(record.facts.get(name, 0)) + amount

    connection.trace_v2(apsw.SQLITE_TRACE_STMT | apsw.SQLITE_TRACE_PROFILE, on_trace)


class SpanRecorder:
    """Makes spans, on any thread, and pipes them to the sender. A full pipe drops a span."""

    def __init__(self, endpoint: str, *, sql: bool = False) -> None:
        require_extra()
        apsw.connection_hooks += [_time_statements] * sql
        self._endpoint = endpoint
        self._lock = threading.Lock()
        self._sender: subprocess.Popen[bytes] | None = None
        self._next_start = 0.0

    def span(self, name: str, facts: Mapping[str, Fact]) -> Span:
        parent = _current.get()
        trace, above = (parent.trace, parent.id) if parent else (os.urandom(16).hex(), "")
        span = _Recorded(self, SpanRecord(name, trace, os.urandom(8).hex(), above, {}))
        span.note(**facts)
        return span

    def send(self, record: SpanRecord) -> None:
        # The line break comes first too, so that a line which was cut short spoils no other.
        line = b"\n" + msgspec.json.encode(record) + b"\n"
        with self._lock, suppress(OSError):
            if (pipe := self._pipe()) is not None:
                os.write(pipe, line)

    def close(self) -> None:
        """Stop recording. The sending process delivers what it has, and then exits by itself."""
        with suppress(ValueError):
            apsw.connection_hooks.remove(_time_statements)
        with self._lock:
            self._next_start = float("inf")
            self._close_pipe()

    def _pipe(self) -> int | None:
        if self._sender and self._sender.poll() is not None:
            self._close_pipe()
        if self._sender is None and time.monotonic() >= self._next_start:
            self._next_start = time.monotonic() + _RESTART_SECONDS
            self._sender = start_detached(
                [sys.executable, "-P", "-m", "lorelog.tracing.sending", self._endpoint],
                stdin=subprocess.PIPE,
                cwd="/",
                env={name: os.environ[name] for name in _INHERITED if name in os.environ},
            )
            assert self._sender.stdin
            os.set_blocking(self._sender.stdin.fileno(), False)
        return self._sender.stdin.fileno() if self._sender and self._sender.stdin else None

    def _close_pipe(self) -> None:
        if self._sender and self._sender.stdin:
            self._sender.stdin.close()
        self._sender = None


class _Recorded(Span):
    def __init__(self, recorder: SpanRecorder, record: SpanRecord) -> None:
        self._recorder, self._record = recorder, record

    def __enter__(self) -> Self:
        self._token = _current.set(self._record)
        self._record.started = time.time_ns()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._record.ended = time.time_ns()
        _current.reset(self._token)
        if error:  # Its message may quote a user.
            self.note(error=explained(error).code)
        self._recorder.send(self._record)

    def note(self, **facts: Fact) -> None:
        """Set attributes. Text other than a single word becomes `other`, so no content leaks."""
        for name, fact in facts.items():
            if fact is not None:
                is_plain = not isinstance(fact, str) or _CODE.fullmatch(fact)
                self._record.facts[name] = fact if is_plain else "other"
