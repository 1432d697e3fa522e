"""What every protocol's assembler gives: the things that were said, each in one piece."""

import json
from typing import Any, Generic, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from lorelog.agents.transcript import ToolCall

Role = Literal["client", "agent", "notice", "tool", "aside"]
"""An aside, such as a system message, is no part of the conversation and is never stored."""
E = TypeVar("E")


class Said(msgspec.Struct):
    kind: str
    id: str
    """With `kind`, the same in every repetition and every later version of it."""
    role: Role
    text: str = ""
    call: ToolCall | None = None
    """With the role `tool`: the call, unless only its result was seen."""
    whole: bool = True
    """False if its start or its end was not seen."""
    subagent: str = ""
    pieces: list[str] = []
    """While it is open: what has come of its text or, for a call, of its arguments."""

    def joined(self) -> "Said":
        rest = "".join(self.pieces)
        if self.call:
            call = ToolCall(self.call.tool, arguments=self.call.arguments + rest)
            return replace(self, call=call, pieces=[])
        return replace(self, text=self.text + rest, pieces=[])

    def covers(self, part: "Said") -> bool:
        if part.role == "tool" and part.call is None:
            return False  # A result is all there, even without its call.
        return (self.kind, self.id) == (part.kind, part.id) and part.text in self.text


class Assembler(Generic[E]):
    """Joins the events of one stream, which it is fed in order."""

    client_is_person = False
    """Whether a person wrote the client's messages, where the application does not say."""

    def __init__(self, *, from_start: bool) -> None:
        """Without `from_start`, events before the first are missing."""
        self.from_start = from_start
        self.open: dict[tuple[str, str], Said] = {}

    @staticmethod
    def parse(data: bytes | None) -> E:
        """Raises `Unreadable` if this is no event of the protocol."""
        raise NotImplementedError

    @staticmethod
    def time_of(event: E) -> int | None:
        raise NotImplementedError

    def feed(self, event: E) -> list[Said]:
        """What this event completes."""
        raise NotImplementedError

    def close(self, kind: str, id: str) -> list[Said]:
        said = self.open.pop((kind, id), None)
        return [said.joined()] if said else []

    def close_all(self) -> list[Said]:
        return [said for key in list(self.open) for said in self.close(*key)]

    def abandon(self) -> list[Said]:
        """Whatever is open, as far as it got."""
        return [replace(said, whole=False) for said in self.close_all()]


def as_json(value: Any) -> str:
    """One spelling for a value, whichever encoder sent it. Protobuf makes 14.0 of 14."""
    try:
        plain = json.loads(json.dumps(value), parse_float=_number)
        return json.dumps(plain, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
    except RecursionError:
        return "[data that is nested too deeply]"


def attachment(*facts: str | None) -> str:
    """Files are named, and never stored."""
    return f"[attachment: {', '.join(filter(None, facts)) or 'unnamed'}]"


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
