"""Defines the reply that a model must give about a session, and validates it."""

from collections.abc import Container
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta

from lorelog.llm.reply_schema import TEXT, Kind, decoded, list_of, one_of, record, require_sent

Basis = Literal["stated", "shown", "guess"]

MOST_NOTES = 30

Turns = Annotated[list[int], Meta(min_length=1)]


class ProposedNote(msgspec.Struct, frozen=True):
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


class SessionSummary(msgspec.Struct, frozen=True):
    purpose: str = ""
    outcome: str = ""


class ModelReply(msgspec.Struct, frozen=True):
    notes: Annotated[list[ProposedNote], Meta(max_length=MOST_NOTES)]
    seen: list[Mention] = []
    drop: list[Mention] = []
    summary: SessionSummary | None = None


_TURNS = list_of({"type": "integer"}, minItems=1)
_PROPOSAL = record(
    kind=one_of(get_args(Kind)),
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


def checked(reply: bytes, turns: int, notes: Container[object]) -> ModelReply:
    """Decode a reply, and reject all of it if it cites an unsent note or turn, counted from 1."""
    parsed = decoded(reply, ModelReply)
    for change in (*parsed.notes, *parsed.seen, *parsed.drop):
        assert isinstance(change, ProposedNote | Mention)
        require_sent(change.turns, range(1, turns + 1), "a turn")
        named = change.replaces if isinstance(change, ProposedNote) else [change.note]
        require_sent(named, notes, "a note")
    return parsed
