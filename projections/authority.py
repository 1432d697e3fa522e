"""Decides whose changes to a memory count, whatever order the changes arrived in.

One ID can stand in several events: a person's own, and a copy in each pool that it was shared with.
In a team, authority comes from the member who carried an event, never from its signer.
"""

from collections.abc import Sequence
from typing import Literal

import msgspec

from ledger.event import DEVICE, is_team

State = Literal["current", "superseded", "retracted"]
Verb = Literal["superseded", "retracted", "restored", "pinned", "done", "archived", "promoted"]


class Author(msgspec.Struct, frozen=True, gc=False):
    """An event about a memory, and who wrote or carried it."""

    event: bytes
    scope: bytes
    own: bool
    """Written here, or carried by one of our own devices."""
    seat: bytes | None
    """The carrier's seat in the team's pool. None outside a team, and until the event is sent."""
    admin: bool
    seq: int | None


class MemoryChange(msgspec.Struct, frozen=True, gc=False):
    author: Author
    verb: Verb
    detail: str | bytes | int
    """The successor's ID, the reason, the retraction that is cancelled, or a flag's value."""
    revision: int
    at: int


def binds(speaker: Author, subject: Author) -> bool:
    """Whether a change by `speaker` applies to the event of `subject`.

    Our private changes always apply. In a pool, members may change their own, and admins any.
    """
    if not is_team(speaker.scope):
        return True
    is_author = speaker.seat is not None and speaker.seat == subject.seat
    return speaker.scope == subject.scope and (speaker.own or speaker.admin or is_author)


def retractions(copy: Author, remarks: Sequence[MemoryChange]) -> list[MemoryChange]:
    """Return the retractions that apply to this copy, and that nobody entitled has cancelled."""
    restorations = [remark for remark in remarks if remark.verb == "restored"]
    return [
        retraction
        for retraction in _binding(copy, remarks, "retracted")
        if not any(
            other.detail == retraction.author.event and binds(other.author, retraction.author)
            for other in restorations
        )
    ]


def successors(copy: Author, remarks: Sequence[MemoryChange]) -> list[str]:
    return sorted({str(remark.detail) for remark in _binding(copy, remarks, "superseded")})


def objections(copy: Author, remarks: Sequence[MemoryChange]) -> list[str]:
    """Return the IDs of corrections by people who may not replace the memory. Both are shown."""
    offered = {str(remark.detail) for remark in remarks if remark.verb == "superseded"}
    return sorted(offered.difference(successors(copy, remarks)))


def state(copy: Author, remarks: Sequence[MemoryChange]) -> State:
    if retractions(copy, remarks):
        return "retracted"
    return "superseded" if successors(copy, remarks) else "current"


def is_marked(copy: Author, remarks: Sequence[MemoryChange], flag: Verb) -> bool:
    """Whether a flag is set on a copy. Our own mark outranks a pool's, which sets only `done`."""
    marks = [
        (not is_team(mark.author.scope), mark.revision, bool(mark.detail))
        for mark in _binding(copy, remarks, flag)
        if flag == "done" or not is_team(mark.author.scope)
    ]
    return bool(marks) and max(marks)[2]


def firsts(copies: Sequence[Author]) -> dict[bytes, Author]:
    """Return the copy of a memory that counts in each scope, which is the earliest in the chain."""
    first: dict[bytes, Author] = {}
    for copy in sorted(copies, key=lambda copy: (copy.seq is None, copy.seq, copy.event)):
        first.setdefault(copy.scope, copy)
    return first


def shown(copies: Sequence[Author], remarks: Sequence[MemoryChange]) -> Author:
    """Choose the copy of a memory that this device shows. The others are shadowed."""

    def rank(copy: Author) -> tuple[object, ...]:
        if not is_team(copy.scope):
            return False, copy.scope == DEVICE
        return True, not copy.own, state(copy, remarks) != "current", copy.scope

    return min(firsts(copies).values(), key=rank)


def _binding(copy: Author, remarks: Sequence[MemoryChange], verb: Verb) -> list[MemoryChange]:
    return [remark for remark in remarks if remark.verb == verb and binds(remark.author, copy)]
