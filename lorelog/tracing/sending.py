"""The process that takes spans on standard input, and sends them to a collector as OTLP."""

import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags

from lorelog import __version__
from lorelog.tracing.recording import SpanRecord

_PATH = "/v1/traces"
_BATCH_MILLISECONDS = 1000
_REQUEST_SECONDS = 3
_LAST_SECONDS = 5

_RESOURCE = Resource({"service.name": "lorelog", "service.version": __version__})
_SCOPE = InstrumentationScope("lorelog", __version__)


def send(lines: Iterable[bytes], endpoint: str) -> None:
    """Export each line's span to the collector, and drop those that it does not take in time."""
    url = endpoint.rstrip("/").removesuffix(_PATH) + _PATH
    exporter = OTLPSpanExporter(url, timeout=_REQUEST_SECONDS)
    batches = BatchSpanProcessor(exporter, schedule_delay_millis=_BATCH_MILLISECONDS)
    for line in lines:
        with suppress(msgspec.DecodeError):
            batches.on_end(_span_of(msgspec.json.decode(line, type=SpanRecord)))
    signal.alarm(_LAST_SECONDS)  # A collector that drips its answer would outlast any timeout.
    batches.shutdown()  # type: ignore[no-untyped-call]


def _span_of(record: SpanRecord) -> ReadableSpan:
    def context(id: str) -> SpanContext:
        return SpanContext(int(record.trace, 16), int(id, 16), False, TraceFlags(1))

    return ReadableSpan(
        name=record.name,
        context=context(record.id),
        parent=context(record.parent) if record.parent else None,
        resource=_RESOURCE,
        attributes={f"lorelog.{name}": fact for name, fact in record.facts.items()},
        status=Status(StatusCode.ERROR if "error" in record.facts else StatusCode.UNSET),
        start_time=record.started,
        end_time=record.ended,
        instrumentation_scope=_SCOPE,
    )


if __name__ == "__main__":
    os.environ["NO_PROXY"] = "*"  # On macOS a proxy may be set without any variable.
    send(sys.stdin.buffer, sys.argv[1])
