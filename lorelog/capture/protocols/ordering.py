"""Orders a conversation's deliveries, and finds the whole messages and the events that wait."""

from collections.abc import Container, Iterator, Sequence
from typing import Any, Literal

import msgspec

from ledger.labels import digest
from lorelog.capture.protocols.a2a import A2A
from lorelog.capture.protocols.ag_ui import AgUi
from lorelog.capture.protocols.assembler import Assembler, StreamItem
from projections.deliveries import KEY_BYTES

ASSEMBLERS: dict[str, type[Assembler[Any]]] = {"a2a": A2A, "ag-ui": AgUi}

Speaker = Literal["person", "agent", "automated"]


class Conversation(msgspec.Struct, frozen=True, kw_only=True):
    """One session of an application with one agent."""

    agent: str
    session: str
    producer: str
    protocol: str
    directory: str
    project: str

    @property
    def key(self) -> str:
        facts = (self.project, self.agent, self.session, self.producer, self.protocol)
        return digest(b"conversation", "\0".join(facts).encode()).hex()[:32]

    def key_of(self, stream: str, place: int | str, *, readable: bool = True) -> bytes:
        """Return an event's delivery key. An unreadable event gets another, so it can be resent."""
        name = f"{self.key}\0{stream}\0{place!r}\0{readable}"
        return digest(b"delivery", name.encode())[:KEY_BYTES]


class Delivery(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One protocol event as it was forwarded."""

    key: bytes
    stream: str
    seq: int | None
    """The event's number in its stream, or None if only the order of arrival is known."""
    at: int
    author: Speaker | None
    data: bytes
    """The event's JSON, which is empty if it could not be read."""


class StreamProgress(msgspec.Struct):
    items: list[tuple[StreamItem, Delivery]] = []
    """The assembled items, each with the delivery that completed it."""
    settled: list[Delivery] = []
    waiting: list[Delivery] = []
    """The deliveries of unfinished messages, which are assembled again with later ones."""


def keys_before(conversation: Conversation, delivery: Delivery) -> list[bytes]:
    """Return the keys that the previous event may have. A stream may count from 0 or from 1."""
    if delivery.seq is None or delivery.seq <= 1:
        return []
    stream, seq = delivery.stream, delivery.seq - 1
    return [conversation.key_of(stream, seq, readable=readable) for readable in (True, False)]


def assemble(
    conversation: Conversation,
    deliveries: Sequence[Delivery],
    settled: Container[bytes],
    *,
    final: bool,
) -> StreamProgress:
    """Join deliveries into messages. With `final`, unfinished messages are closed as they are."""
    progress, still_open = StreamProgress(), list[StreamItem]()
    for run in _runs(deliveries, across_gaps=final):
        before = keys_before(conversation, run[0])
        from_start = not before or any(key in settled for key in before)
        assembler = ASSEMBLERS[conversation.protocol](from_start=from_start)
        items: list[tuple[StreamItem, Delivery]] = []
        events_done = items_done = 0
        for number, delivery in enumerate(run, 1):
            if delivery.data:
                items += [(one, delivery) for one in assembler.feed(assembler.parse(delivery.data))]
            if final and number == len(run):
                items += [(one, delivery) for one in assembler.abandon()]
            if (from_start or final) and not assembler.open:
                events_done, items_done = number, len(items)
        progress.items += items[:items_done]
        progress.items += [pair for pair in items[items_done:] if pair[0].whole]
        progress.settled += run[:events_done]
        progress.waiting += run[events_done:]
        still_open += assembler.close_all()
    progress.items = _without_covered_parts(progress.items, still_open)
    return progress


def _runs(deliveries: Sequence[Delivery], *, across_gaps: bool) -> Iterator[list[Delivery]]:
    """Yield each stream's events in order, split at missing ones unless `across_gaps`."""
    streams: dict[tuple[str, bool], list[Delivery]] = {}
    for delivery in deliveries:
        streams.setdefault((delivery.stream, delivery.seq is None), []).append(delivery)
    for stream in streams.values():
        run: list[Delivery] = []
        for delivery in sorted(stream, key=lambda delivery: delivery.seq or 0):
            if run and not across_gaps and (delivery.seq or 0) > (run[-1].seq or 0) + 1:
                yield run
                run = []
            run.append(delivery)
        yield run


def _without_covered_parts(
    found: list[tuple[StreamItem, Delivery]], still_open: list[StreamItem]
) -> list[tuple[StreamItem, Delivery]]:
    """Drop partial messages of which a fuller copy came, as when a broken stream is sent again."""
    fuller: dict[str, list[StreamItem]] = {}
    for item in (*still_open, *(item for item, _ in found if item.whole)):
        fuller.setdefault(item.id, []).append(item)
    return [
        (item, delivery)
        for item, delivery in found
        if item.whole or not any(other.covers(item) for other in fuller.get(item.id, ()))
    ]
