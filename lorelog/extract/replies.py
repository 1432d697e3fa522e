"""What a model must answer about a session, and the check that it did."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar, get_args

import msgspec
from msgspec import Meta

from ledger.errors import UNDECODABLE
from lorelog.extract.providers.contract import Failure

T = TypeVar("T")
Kind = Literal["lesson", "decision", "attempt", "preference", "todo"]

KINDS: tuple[Kind, ...] = get_args(Kind)
"""All that make a claim, which a summary does not."""
MOST_MEMORIES = 30

TEXT: dict[str, Any] = {"type": "string"}


class Proposal(msgspec.Struct, frozen=True):
    kind: Kind
    title: Annotated[str, Meta(pattern=r"\w")]
    body: str
    sources: Annotated[list[str], Meta(min_length=1)]
    files: list[str] = []
    replaces: list[str] = []


class Summary(msgspec.Struct, frozen=True):
    title: str = ""
    body: str = ""


class Reply(msgspec.Struct, frozen=True):
    memories: Annotated[list[Proposal], Meta(max_length=MOST_MEMORIES)]
    done: list[str] = []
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


def schema(events: Sequence[str], earlier: Sequence[str], todos: Sequence[str]) -> dict[str, Any]:
    proposal = record(
        kind=one_of(KINDS),
        title=TEXT,
        body=TEXT,
        sources=list_of(one_of(events), minItems=1, maxItems=8),
        files=list_of(TEXT, maxItems=8),
        replaces=list_of(one_of(earlier), maxItems=8) if earlier else None,
    )
    return record(
        memories=list_of(proposal, maxItems=MOST_MEMORIES),
        done=list_of(one_of(todos), maxItems=len(todos)) if todos else None,
        summary=record(title=TEXT, body=TEXT),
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


def require_sent(cited: Iterable[str], sent: Mapping[str, object], what: str) -> None:
    if any(name not in sent for name in cited):
        raise Failure("bad_reply", f"The reply cites {what} that it was not sent.")


def checked(reply: bytes, events: Mapping[str, object], earlier: Mapping[str, object]) -> Reply:
    """Nothing of a reply is used unless all of it is sound."""
    parsed = decoded(reply, Reply)
    require_sent(parsed.done, earlier, "a memory")
    for proposal in parsed.memories:
        require_sent(proposal.sources, events, "an event")
        require_sent(proposal.replaces, earlier, "a memory")
    return parsed
