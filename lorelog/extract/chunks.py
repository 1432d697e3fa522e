"""Cuts a session into requests that fit a model. Every byte of an event is in exactly one."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import msgspec

from ledger.kinds import Notice, Prompt, Reply, ToolUse
from lorelog.capture.redaction import Redactor
from lorelog.extract import replies
from lorelog.extract.findings import Step
from lorelog.extract.providers.contract import Failure, Request
from projections.memory_queries import Memory

LEAST_ROOM = 4_096
MOST_EVENTS = 400  # Their IDs stand in the schema, and strict servers take 1,000 values at most.
MOST_CONTEXT_BYTES = 32_768

_LONGEST_EARLIER_BODY = 600
_SMALLEST_PART = 64
_TYPES = {Prompt: "person", Reply: "agent", ToolUse: "tool", Notice: "harness"}


class Piece(msgspec.Struct, frozen=True):
    """An event's text, or a part of it."""

    step: Step
    text: str
    continued: bool = False
    """It is not the first part."""
    unfinished: bool = False


class Chunk(msgspec.Struct, frozen=True):
    request: Request
    pieces: list[Piece]
    earlier: list[Memory]

    @property
    def event_bytes(self) -> int:
        return sum(map(bytes_of, self.pieces))


class Context(msgspec.Struct, frozen=True):
    project: str
    summary: str
    earlier: Sequence[Memory]
    """The most telling first."""


class _Event(msgspec.Struct, omit_defaults=True):
    id: str
    type: str
    text: str
    by: str = ""
    tool: str = ""
    failed: bool | None = None
    part: str = ""


def piece_of(step: Step, redactor: Redactor) -> Piece:
    """Redacted again, since a pattern may have been added after it was captured."""
    capture, lines = step.capture, []
    if isinstance(capture, ToolUse):
        lines.append(f"$ {capture.command}" if capture.command else capture.arguments)
    return Piece(step, redactor.redact("\n".join(filter(None, [*lines, capture.text]))))


def bytes_of(piece: Piece) -> int:
    return len(msgspec.json.encode(_event(piece, "e000"))) + 1


def next_chunk(
    pieces: Sequence[Piece],
    context: Context,
    size_of: Callable[[Request], int],
    limit: int,
    room: int,
    redactor: Redactor,
) -> tuple[Chunk, list[Piece]]:
    """The first request, of at most `limit` bytes and `room` of events, and what is left.

    Context gives way before events are divided. If they must be, it has at most half.
    """

    def build(taken: Sequence[Piece], earlier: int) -> Chunk:
        kept = list(context.earlier[:earlier])
        return Chunk(_request(taken, context, kept, redactor), list(taken), kept)

    def fits(taken: Sequence[Piece], earlier: int) -> bool:
        is_small = not room or sum(map(bytes_of, taken)) <= room
        return is_small and size_of(build(taken, earlier).request) <= limit

    bare = size_of(build([], 0).request)
    share = min(MOST_CONTEXT_BYTES, (limit - bare) // 2, room or limit)
    earlier = _most(len(context.earlier), lambda n: size_of(build([], n).request) - bare <= share)
    if len(pieces) <= MOST_EVENTS and fits(pieces, 0):
        return build(pieces, _most(earlier, lambda n: fits(pieces, n))), []
    if count := _most(min(len(pieces), MOST_EVENTS), lambda n: fits(pieces[:n], earlier)):
        return build(pieces[:count], earlier), list(pieces[count:])
    first = pieces[0]

    def head(length: int) -> Piece:
        return msgspec.structs.replace(first, text=first.text[:length], unfinished=True)

    length = _most(len(first.text) - 1, lambda n: fits([head(n)], earlier))
    if length < min(_SMALLEST_PART, len(first.text)):
        raise Failure("input_too_large", "The instructions leave no room for an event.")
    tail = msgspec.structs.replace(first, text=first.text[length:], continued=True)
    return build([head(length)], earlier), [tail, *pieces[1:]]


@cache
def _instructions() -> str:
    return Path(__file__).with_name("instructions.md").read_text("utf-8").strip()


def _request(
    pieces: Sequence[Piece], context: Context, earlier: Sequence[Memory], redactor: Redactor
) -> Request:
    events, memories = replies.names("e", pieces), replies.names("m", earlier)
    document = {
        "project": redactor.redact(context.project),
        "summary_so_far": redactor.redact(context.summary),
        "earlier": [_earlier(name, memory, redactor) for name, memory in memories.items()],
        "events": [_event(piece, name) for name, piece in events.items()],
    }
    text = msgspec.json.encode({name: part for name, part in document.items() if part}).decode()
    todos = [name for name, memory in memories.items() if memory.kind == "todo"]
    return Request(_instructions(), text, replies.schema([*events], [*memories], todos))


def _earlier(name: str, memory: Memory, redactor: Redactor) -> dict[str, str]:
    title, body = redactor.redact(memory.title), redactor.redact(memory.body[:8_192])
    return {"id": name, "kind": memory.kind, "title": title, "body": body[:_LONGEST_EARLIER_BODY]}


def _event(piece: Piece, name: str) -> _Event:
    capture = piece.step.capture
    event = _Event(name, _TYPES.get(type(capture), "harness"), piece.text)
    event.by = capture.speaker[:80]
    if capture.subagent:
        event.by = "subagent"
        event.type = "harness" if event.type == "person" else event.type
    if isinstance(capture, ToolUse):
        event.tool, event.failed = capture.tool[:80], capture.failed or None
    if piece.continued or piece.unfinished:
        event.part = "first" if not piece.continued else "middle" if piece.unfinished else "last"
    return event


def _most(highest: int, holds: Callable[[int], bool]) -> int:
    """The highest number from 1 for which it holds, or 0."""
    return bisect_left(range(1, highest + 1), True, key=lambda number: not holds(number))
