"""Puts a conversation's deliveries in order, and finds what they say and which must still wait."""

from collections.abc import Container, Iterator, Sequence
from typing import Any, Literal

import msgspec

from ledger.labels import digest
from lorelog.capture.protocols.a2a import A2A
from lorelog.capture.protocols.ag_ui import AgUi
from lorelog.capture.protocols.assembler import Assembler, Said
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
        """An unreadable event fills its place under another key, so that it can be sent again."""
        name = f"{self.key}\0{stream}\0{place!r}\0{readable}"
        return digest(b"delivery", name.encode())[:KEY_BYTES]


class Delivery(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One event as it was forwarded."""

    key: bytes
    stream: str
    seq: int | None
    """None if only the order of arrival tells."""
    at: int
    author: Speaker | None
    data: bytes
    """Empty if it could not be read."""


class StreamProgress(msgspec.Struct):
    said: list[tuple[Said, Delivery]] = []
    """Each with the delivery that completed it."""
    settled: list[Delivery] = []
    waiting: list[Delivery] = []
    """They are assembled again, together with those that follow."""


def keys_before(conversation: Conversation, delivery: Delivery) -> list[bytes]:
    """Those that the event before this one may have. A stream may count from 0 or from 1."""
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
    """With `final`, nothing more is waited for."""
    progress, still_open = StreamProgress(), list[Said]()
    for stretch in _stretches(deliveries, across_gaps=final):
        before = keys_before(conversation, stretch[0])
        from_start = not before or any(key in settled for key in before)
        assembler = ASSEMBLERS[conversation.protocol](from_start=from_start)
        said: list[tuple[Said, Delivery]] = []
        events_done = said_done = 0
        for number, delivery in enumerate(stretch, 1):
            if delivery.data:
                said += [(one, delivery) for one in assembler.feed(assembler.parse(delivery.data))]
            if final and number == len(stretch):
                said += [(one, delivery) for one in assembler.abandon()]
            if (from_start or final) and not assembler.open:
                events_done, said_done = number, len(said)
        progress.said += said[:said_done] + [pair for pair in said[said_done:] if pair[0].whole]
        progress.settled += stretch[:events_done]
        progress.waiting += stretch[events_done:]
        still_open += assembler.close_all()
    progress.said = _without_covered_parts(progress.said, still_open)
    return progress


def _stretches(deliveries: Sequence[Delivery], *, across_gaps: bool) -> Iterator[list[Delivery]]:
    """Each stream's events in order, cut wherever one is missing."""
    streams: dict[tuple[str, bool], list[Delivery]] = {}
    for delivery in deliveries:
        streams.setdefault((delivery.stream, delivery.seq is None), []).append(delivery)
    for stream in streams.values():
        stretch: list[Delivery] = []
        for delivery in sorted(stream, key=lambda delivery: delivery.seq or 0):
            if stretch and not across_gaps and (delivery.seq or 0) > (stretch[-1].seq or 0) + 1:
                yield stretch
                stretch = []
            stretch.append(delivery)
        yield stretch


def _without_covered_parts(
    found: list[tuple[Said, Delivery]], still_open: list[Said]
) -> list[tuple[Said, Delivery]]:
    """A stream that broke off and was sent again gives a message twice, once in part."""
    fuller: dict[str, list[Said]] = {}
    for said in (*still_open, *(said for said, _ in found if said.whole)):
        fuller.setdefault(said.id, []).append(said)
    return [
        (said, delivery)
        for said, delivery in found
        if said.whole or not any(other.covers(said) for other in fuller.get(said.id, ()))
    ]
