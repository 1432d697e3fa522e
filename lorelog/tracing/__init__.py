"""Spans around hooks, recall, jobs and sync. Until `start`, they do nothing and import nothing."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from ledger.errors import LorelogError

if TYPE_CHECKING:
    from lorelog.config.settings import Tracing
    from lorelog.tracing.recording import SpanRecorder

Fact = int | str | None
"""A span's attribute: a count, flag, code or ID, and never text that a user or an agent wrote."""


class Span:
    """A timed block of work with attributes. This base class records nothing."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        pass

    def note(self, **facts: Fact) -> None:
        pass


_NOTHING = Span()
_recorder: "SpanRecorder | None" = None


def span(name: str, **facts: Fact) -> Span:
    return _recorder.span(name, facts) if _recorder else _NOTHING


def start(settings: "Tracing", complain: Callable[[str], object]) -> Callable[[], None]:
    """Trace this process, if the user wants that. Returns how to stop, which waits for nothing.

    Without OpenTelemetry's packages, the work goes on untraced after one complaint.
    """
    global _recorder
    if _recorder or not settings.enabled:
        return lambda: None
    from lorelog.tracing.recording import SpanRecorder

    try:
        _recorder = SpanRecorder(settings.endpoint, sql=settings.sql)
    except LorelogError as error:
        complain(f"{error.message} {error.hint}")
    return _stop


def _stop() -> None:
    global _recorder
    if recorder := _recorder:
        _recorder = None
        recorder.close()
