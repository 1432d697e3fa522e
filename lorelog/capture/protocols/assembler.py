"""What every protocol's assembler gives: the things that were said, each in one piece."""

import json
from typing import Any, Generic, Literal, TypeVar

import msgspec

from lorelog.agents.transcript import Call

Role = Literal["client", "agent", "notice", "tool"]
E = TypeVar("E")


class Said(msgspec.Struct):
    kind: str
    id: str
    """With `kind`, the same in every repetition and every later version of it."""
    role: Role
    text: str = ""
    call: Call | None = None
    """With the role `tool`: the call, unless only its result was seen."""
    whole: bool = True
    """False if its start or its end was not seen."""
    subagent: str = ""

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
        return [said] if said else []

    def abandon(self) -> list[Said]:
        """Whatever is open, as far as it got."""
        left = [msgspec.structs.replace(said, whole=False) for said in self.open.values()]
        self.open.clear()
        return left


def as_json(value: Any) -> str:
    """One spelling for a value, whichever encoder sent it. Protobuf makes 14.0 of 14."""
    plain = json.loads(json.dumps(value), parse_float=_number)
    return json.dumps(plain, ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def attachment(*facts: str | None) -> str:
    """Files are named, and never stored."""
    return f"[attachment: {', '.join(filter(None, facts)) or 'unnamed'}]"


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
