"""Builds the JSON schemas that a model must answer in, and checks its answers."""

import re
from collections.abc import Container, Iterable
from typing import Any, Literal, TypeVar

import msgspec

from ledger.errors import UNDECODABLE
from lorelog.llm.provider import ModelFailure

Kind = Literal["lesson", "decision", "attempt", "preference", "todo"]
"""The kinds of memory that a model may make, in the order in which it is offered them."""
T = TypeVar("T")
TEXT: dict[str, Any] = {"type": "string"}


def names(letter: str, things: Iterable[T]) -> dict[str, T]:
    """Give each thing a short ID, such as `m1`, which costs few tokens and reveals nothing."""
    return {f"{letter}{number}": thing for number, thing in enumerate(things, 1)}


def record(**properties: dict[str, Any] | None) -> dict[str, Any]:
    """Build the JSON schema of an object whose properties are all required, with no others."""
    present = {name: shape for name, shape in properties.items() if shape}
    closed = {"required": list(present), "additionalProperties": False}
    return {"type": "object", "properties": present, **closed}


def one_of(values: Iterable[str]) -> dict[str, Any]:
    return TEXT | {"enum": list(values)}


def list_of(items: dict[str, Any], **bounds: int) -> dict[str, Any]:
    return {"type": "array", "items": items, **bounds}


def decoded(reply: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(reply, type=shape)
    except msgspec.ValidationError as error:
        place = re.search(r"at `(\$[\w.\[\]]{0,60})`$", str(error))  # The rest may quote the reply.
        where = f", at {place[1]}" if place else ""
        raise ModelFailure("bad_reply", f"The reply does not fit the schema{where}.") from None
    except UNDECODABLE:
        raise ModelFailure("bad_reply", "The reply is not JSON.") from None


def require_sent(cited: Iterable[object], sent: Container[object], what: str) -> None:
    if any(name not in sent for name in cited):
        raise ModelFailure("bad_reply", f"The reply cites {what} that it was not sent.")
