"""Captures agent protocol events, from a request that forwards them or from a recording."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec

from ledger.errors import LorelogError
from ledger.event import now
from lorelog.capture.counts import Tally
from lorelog.capture.protocols.forwarding import Forwarded, deliver
from lorelog.capture.protocols.ordering import ASSEMBLERS, Conversation, Delivery, Speaker
from lorelog.extract.rule_extractor import distil_sessions
from lorelog.policy.project_context import context_at
from lorelog.store import Store
from lorelog.text import textfile, times
from lorelog.text.jsonl import UnreadableRecord, parse, read_lines, well_formed
from projections.sessions import session_key

LARGEST_REQUEST = 16 << 20
LONGEST_NAME = 256

_BATCH_BYTES = 8 << 20
_SSE_FRAMING = (b":", b"event:", b"id:", b"retry:")
_NO_DATA = msgspec.Raw(b"null")
_EXAMPLE = "It needs agent, session, dir, producer, protocol and events. Nothing was stored."


class Envelope(msgspec.Struct, kw_only=True):
    """The agent, session and protocol that an application names for the events it forwards."""

    agent: str
    session: str | int
    dir: str = ""
    producer: str = ""
    protocol: str
    version: str | float = "1.0"
    author_kind: Speaker | None = None


class ForwardRequest(Envelope, kw_only=True):
    events: list[msgspec.Raw]


class RecordedEvent(msgspec.Struct):
    """A protocol event, with the ID or the stream position that identifies it."""

    data: msgspec.Raw = _NO_DATA
    id: str | int | None = None
    stream: str | int | None = None
    seq: Annotated[int, msgspec.Meta(ge=0, le=2**53)] | None = None
    time: str | float | None = None
    author_kind: Speaker | None = None


class _Probe(msgspec.Struct):
    data: msgspec.Raw = _NO_DATA


_REQUEST = msgspec.json.Decoder(ForwardRequest)
_WRAPPED = msgspec.json.Decoder(RecordedEvent, strict=False)
_PROBE = msgspec.json.Decoder(_Probe)


def too_large() -> LorelogError:
    message = f"The request is larger than {LARGEST_REQUEST >> 20} MiB."
    return LorelogError("too_large", message, "Send its events in several. Nothing was stored.")


def take_request(store: Store, data: bytes, directory: str | None) -> Forwarded:
    """Store a request's events. A relative or missing `dir` is resolved against `directory`."""
    if len(data) > LARGEST_REQUEST:
        raise too_large()
    try:
        request = parse(_REQUEST, textfile.decode_leniently(data).encode())
    except UnreadableRecord as error:
        raise _invalid(f"The request cannot be read: {error}.") from error
    result = Forwarded()
    conversation = _conversation(store, request, directory)
    reader = _Reader(conversation, request, result, "events")
    found = (reader.wrapped(bytes(raw), n, now()) for n, raw in enumerate(request.events, 1))
    deliver(store, conversation, [one for one in found if one], result)
    return _distilled(store, conversation, result, finished=False)


def take_recording(
    store: Store, envelope: Envelope, path: Path, advance: Callable[[int], None]
) -> Forwarded:
    """Store a file's events. An undated one takes the previous time, or else the file's."""
    result = Forwarded()
    conversation = _conversation(store, envelope, os.getcwd())
    reader = _Reader(conversation, envelope, result, well_formed(str(path)))
    ahead = _Reader(conversation, envelope, Tally(), "").lines(path, at=0)
    start = next((one.at for one, _ in ahead if one.at), path.stat().st_mtime_ns // 1000)
    batch, size, shown = list[Delivery](), 0, 0
    for delivery, end in reader.lines(path, start):
        batch.append(delivery)
        size += len(delivery.data)
        if size >= _BATCH_BYTES:
            deliver(store, conversation, batch, result, live=False)
            advance(end - shown)
            batch, size, shown = [], 0, end
    deliver(store, conversation, batch, result, live=False)
    return _distilled(store, conversation, result, finished=not result.waiting)


class _Reader:
    def __init__(
        self, conversation: Conversation, envelope: Envelope, tally: Tally, source: str
    ) -> None:
        self._conversation = conversation
        self._assembler = ASSEMBLERS[conversation.protocol]
        self._author, self._tally, self._source = envelope.author_kind, tally, source

    def lines(self, path: Path, at: int) -> Iterator[tuple[Delivery, int]]:
        """Yield each event with its end offset. A bare event's ID comes from its file and line."""
        status = path.stat()
        file = f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{path.resolve()!r}"
        for number, line in enumerate(read_lines(path), 1):
            data = line.data and line.data.strip().removeprefix(b"data:").strip()
            if data is not None and (not data or data.startswith(_SSE_FRAMING)):
                continue
            if number == 1 and data and (data.startswith(b"[") or data == b"{"):
                message = f"{path} is one JSON document, and not an event to a line."
                raise LorelogError("invalid_recording", message, "`jq -c '.[]'` converts a list.")
            delivery: Delivery | None
            if data and not _is_wrapped(data):
                bare = RecordedEvent(msgspec.Raw(data), id=f"{file}:{number}")
                delivery = self._delivery(bare, number, at, recorded=True)
            else:
                delivery = self.wrapped(data, number, at, recorded=True)
            if delivery:
                at = delivery.at
                yield delivery, line.end

    def wrapped(
        self, data: bytes | None, number: int, at: int, *, recorded: bool = False
    ) -> Delivery | None:
        try:
            event = parse(_WRAPPED, data)
            if event.id in (None, "") and (event.stream is None or event.seq is None):
                raise UnreadableRecord("an event needs an `id`, or a `stream` and a `seq`")
        except UnreadableRecord as error:
            self._tally.fail(self._source, number, str(error))
            return None
        return self._delivery(event, number, at, recorded=recorded)

    def _delivery(self, event: RecordedEvent, number: int, at: int, *, recorded: bool) -> Delivery:
        stream = "" if event.stream is None else str(event.stream)
        seq = None if event.stream is None else event.seq
        data = bytes(event.data)
        try:
            if data.startswith(b'"'):  # An SSE client hands over `data` as text.
                data = parse(msgspec.json.Decoder(str), data).encode()
            content = self._assembler.parse(data)
            stated = times.parse(event.time) if event.time else None
            if event.time and stated is None:
                raise UnreadableRecord("`time` is not ISO 8601, such as 2026-10-01T09:30:00Z")
            at = stated or max(at, self._assembler.time_of(content) or 0 if recorded else 0)
        except UnreadableRecord as error:
            self._tally.fail(self._source, number, str(error))
            data = b""
        place = str(event.id) if seq is None else seq
        key = self._conversation.key_of(stream, place, readable=bool(data))
        return Delivery(key, stream, seq, at, event.author_kind or self._author, data)


def _is_wrapped(line: bytes) -> bool:
    with suppress(UnreadableRecord):
        return parse(_PROBE, line).data != _NO_DATA
    return False


def _conversation(store: Store, envelope: Envelope, directory: str | None) -> Conversation:
    protocol = envelope.protocol.strip().lower().replace("_", "-").replace("agui", "ag-ui")
    if protocol not in ASSEMBLERS:
        raise _invalid(f"`protocol` must be {' or '.join(ASSEMBLERS)}.")
    if str(envelope.version).strip().lstrip("vV").partition(".")[0] != "1":
        raise _invalid(f"Only version 1 of {protocol} can be read.")
    names = {
        name: well_formed(str(getattr(envelope, name))).strip()
        for name in ("agent", "session", "producer")
    }
    for name, value in names.items():
        is_missing = not value and name != "producer"
        if is_missing or len(value) > LONGEST_NAME or not value.isprintable():
            raise _invalid(f"`{name}` must be a name of 1 to {LONGEST_NAME} characters.")
    place = os.path.join(directory or "", os.path.expanduser(envelope.dir.replace("\0", "")))
    if not os.path.isabs(place) or len(place) > 4096:
        raise _invalid("`dir` must be the absolute path of the project's directory.")
    place = well_formed(os.path.realpath(place))
    project = context_at(store.index, store.settings, place).project.id
    return Conversation(**names, protocol=protocol, directory=place, project=project)


def _distilled(
    store: Store, conversation: Conversation, result: Forwarded, *, finished: bool
) -> Forwarded:
    if result.inserted:
        key = session_key(conversation.project, conversation.agent, conversation.session)
        result.memories = distil_sessions(store, [key], finished=finished)
    return result


def _invalid(message: str) -> LorelogError:
    return LorelogError("invalid_request", message, _EXAMPLE)
