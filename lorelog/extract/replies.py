"""What a model must answer about a session, and the check that it did."""

import re
from collections.abc import Container, Iterable
from typing import Annotated, Any, Literal, TypeVar, get_args

import msgspec
from msgspec import Meta

from ledger.errors import UNDECODABLE
from lorelog.extract.providers.contract import Failure

T = TypeVar("T")
Kind = Literal["lesson", "decision", "attempt", "preference", "todo"]
Basis = Literal["stated", "shown", "guess"]

KINDS: tuple[Kind, ...] = get_args(Kind)
"""All that make a claim, which a summary does not."""
MOST_NOTES = 30

TEXT: dict[str, Any] = {"type": "string"}


Turns = Annotated[list[int], Meta(min_length=1)]


class Proposal(msgspec.Struct, frozen=True):
    """A new note, or a new wording of those that it `replaces`."""

    kind: Kind
    line: Annotated[str, Meta(pattern=r"\w")]
    turns: Turns
    why: str = ""
    basis: Basis = "shown"
    general: bool = False
    files: list[str] = []
    replaces: list[str] = []


class Mention(msgspec.Struct, frozen=True):
    """A current note that was seen again, or is to be dropped."""

    note: str
    turns: Turns
    why: str = ""


class Summary(msgspec.Struct, frozen=True):
    purpose: str = ""
    outcome: str = ""


class Reply(msgspec.Struct, frozen=True):
    notes: Annotated[list[Proposal], Meta(max_length=MOST_NOTES)]
    seen: list[Mention] = []
    drop: list[Mention] = []
    summary: Summary | None = None


def names(letter: str, things: Iterable[T]) -> dict[str, T]:
    """Short IDs cost few tokens, and tell the provider nothing."""
    return {f"{letter}{number}": thing for number, thing in enumerate(things, 1)}


def record(**properties: dict[str, Any] | None) -> dict[str, Any]:
    """A strict schema's object: every property is required, and no other is allowed."""
    present = {name: shape for name, shape in properties.items() if shape}
    closed = {"required": list(present), "additionalProperties": False}
    return {"type": "object", "properties": present, **closed}


def one_of(values: Iterable[str]) -> dict[str, Any]:
    return TEXT | {"enum": list(values)}


def list_of(items: dict[str, Any], **bounds: int) -> dict[str, Any]:
    return {"type": "array", "items": items, **bounds}


_TURNS = list_of({"type": "integer"}, minItems=1)
_PROPOSAL = record(
    kind=one_of(KINDS),
    line=TEXT,
    why=TEXT,
    basis=one_of(get_args(Basis)),
    general={"type": "boolean"},
    turns=_TURNS,
    files=list_of(TEXT),
    replaces=list_of(TEXT),
)
SCHEMA = record(
    notes=list_of(_PROPOSAL, maxItems=MOST_NOTES),
    seen=list_of(record(note=TEXT, turns=_TURNS)),
    drop=list_of(record(note=TEXT, why=TEXT, turns=_TURNS)),
    summary=record(purpose=TEXT, outcome=TEXT),
)


def decoded(reply: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(reply, type=shape)
    except msgspec.ValidationError as error:
        place = re.search(r"at `(\$[\w.\[\]]{0,60})`$", str(error))  # The rest may quote the reply.
        where = f", at {place[1]}" if place else ""
        raise Failure("bad_reply", f"The reply does not fit the schema{where}.") from None
    except UNDECODABLE:
        raise Failure("bad_reply", "The reply is not JSON.") from None


def require_sent(cited: Iterable[object], sent: Container[object], what: str) -> None:
    if any(name not in sent for name in cited):
        raise Failure("bad_reply", f"The reply cites {what} that it was not sent.")


def checked(reply: bytes, turns: int, notes: Container[object]) -> Reply:
    """Nothing of a reply is used unless all of it is sound. Turns are numbered from 1."""
    parsed = decoded(reply, Reply)
    for change in (*parsed.notes, *parsed.seen, *parsed.drop):
        assert isinstance(change, Proposal | Mention)
        require_sent(change.turns, range(1, turns + 1), "a turn")
        named = change.replaces if isinstance(change, Proposal) else [change.note]
        require_sent(named, notes, "a note")
    return parsed
