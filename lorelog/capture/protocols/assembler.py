"""Defines the base class that joins a protocol's streamed events into whole messages."""

import json
from typing import Any, Generic, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from lorelog.agents.transcript import ToolCall

Role = Literal["client", "agent", "notice", "tool", "aside"]
"""An aside, such as a system message, is no part of the conversation and is never stored."""
E = TypeVar("E")


class StreamItem(msgspec.Struct):
    kind: str
    id: str
    """With `kind`, identifies the item in every repetition and every later version."""
    role: Role
    text: str = ""
    call: ToolCall | None = None
    """With the role `tool`: the call, unless only its result was seen."""
    whole: bool = True
    """False if its start or its end was not seen."""
    subagent: str = ""
    pieces: list[str] = []
    """The pieces of text, or of a call's arguments, that have arrived while the item is open."""

    def joined(self) -> "StreamItem":
        rest = "".join(self.pieces)
        if self.call:
            call = ToolCall(self.call.tool, arguments=self.call.arguments + rest)
            return replace(self, call=call, pieces=[])
        return replace(self, text=self.text + rest, pieces=[])

    def covers(self, part: "StreamItem") -> bool:
        if part.role == "tool" and part.call is None:
            return False  # A result is all there, even without its call.
        return (self.kind, self.id) == (part.kind, part.id) and part.text in self.text


class Assembler(Generic[E]):
    """Joins the events of one stream, fed in order, into whole messages and tool calls."""

    client_is_person = False
    """Whether a person wrote the client's messages, where the application does not say."""

    def __init__(self, *, from_start: bool) -> None:
        """Start on a stream. `from_start` is False if its first events are missing."""
        self.from_start = from_start
        self.open: dict[tuple[str, str], StreamItem] = {}

    @staticmethod
    def parse(data: bytes | None) -> E:
        """Decode one event. Raises `UnreadableRecord` if it is no event of the protocol."""
        raise NotImplementedError

    @staticmethod
    def time_of(event: E) -> int | None:
        raise NotImplementedError

    def feed(self, event: E) -> list[StreamItem]:
        """Take the next event, and return the messages and tool calls that it completes."""
        raise NotImplementedError

    def close(self, kind: str, id: str) -> list[StreamItem]:
        item = self.open.pop((kind, id), None)
        return [item.joined()] if item else []

    def close_all(self) -> list[StreamItem]:
        return [item for key in list(self.open) for item in self.close(*key)]

    def abandon(self) -> list[StreamItem]:
        """Close and return every open message and tool call, marked as incomplete."""
        return [replace(item, whole=False) for item in self.close_all()]


def as_json(value: Any) -> str:
    """Encode a value as canonical JSON, whichever encoder sent it. Protobuf makes 14.0 of 14."""
    try:
        plain = json.loads(json.dumps(value), parse_float=_number)
        return json.dumps(plain, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
    except RecursionError:
        return "[data that is nested too deeply]"


def attachment(*facts: str | None) -> str:
    """Return the placeholder text that names an attached file, whose content is never stored."""
    return f"[attachment: {', '.join(filter(None, facts)) or 'unnamed'}]"


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
