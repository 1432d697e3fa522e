"""Finds a device or a team's member by what a person typed."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from ledger.errors import LorelogError
from lorelog.recall.pools import is_id_prefix


class Named(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def name(self) -> str: ...


T = TypeVar("T", bound=Named)


def named(candidates: Sequence[T], name: str, noun: str) -> T:
    """Find one by name, ID or ID prefix. Even a thief can choose names, so a clash is an error."""
    typed = name.strip().casefold()
    found = [each for each in candidates if each.id == typed] or [
        each for each in candidates if each.name.casefold() == typed or is_id_prefix(typed, each.id)
    ]
    if len(found) > 1:
        hint = f"Give one of their IDs: {', '.join(each.id for each in found)}."
        raise LorelogError("ambiguous", f"`{name}` names several {noun}s.", hint)
    if not found:
        known = ", ".join(f"{each.name} ({each.id[:12]})" for each in candidates) or "none"
        raise LorelogError("not_found", f"There is no {noun} `{name}`.", f"There are: {known}.")
    return found[0]
