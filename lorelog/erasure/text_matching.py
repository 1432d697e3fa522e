"""Finds a text that is to be erased in the fields of an event."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence

import msgspec

from ledger.errors import LorelogError
from ledger.kinds import Body

SHORTEST_TEXT = 4
LONGEST_TEXT = 65_536
SHORTEST_IN_A_NAME = 12
"""A shorter text, such as `main` or a ticket's number, is in many names by chance."""

_OWN_WORDS = {"kind", "origin", "provider", "judge", "by", "agent", "party", "flag", "verdict"}
"""The fields that hold lorelog's own terms, and nothing of the user's."""


def spellings_of(text: str) -> tuple[str, ...]:
    """Return the forms of a text to look for: folded in case and spacing, and JSON-escaped."""
    text = text.strip()
    if not SHORTEST_TEXT <= len(text) <= LONGEST_TEXT:
        raise LorelogError(
            "invalid_text",
            f"The text to erase must have {SHORTEST_TEXT} to {LONGEST_TEXT:,} characters.",
            "Nothing was erased.",
        )
    forms = (text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1])
    return tuple({" ".join(_folded(form).split()) for form in forms})


def is_in(spellings: Sequence[str], text: str) -> bool:
    text = _folded(text)
    if any(" " in spelling for spelling in spellings):
        text = " ".join(text.split())
    return any(spelling in text for spelling in spellings)


def fields_holding(spellings: Sequence[str], body: Body) -> dict[str, bool]:
    """Name the fields that contain the text, each with whether that counts as holding it.

    It always counts in what was written. In a path a short text must be a whole folder's or file's
    name, and in any other name, such as a branch's, it must be long.
    """
    if not is_in(spellings, "\0".join(strings_in(body))):
        return {}
    is_long, found = min(map(len, spellings)) >= SHORTEST_IN_A_NAME, {}
    for field in body.__struct_fields__:
        text = "\0".join(strings_in(getattr(body, field)))
        if field not in _OWN_WORDS and is_in(spellings, text):
            is_a_part = field in body.HANDLING.paths and is_a_part_of(spellings, text)
            found[field] = is_long or is_a_part or field in body.HANDLING.text
    return found


def is_a_part_of(spellings: Sequence[str], paths: str) -> bool:
    """Whether the text is long, or is the whole name of a folder or file in these paths."""
    parts = "/" + _folded(paths).replace("\0", "/") + "/"
    return any(s in parts if len(s) >= SHORTEST_IN_A_NAME else f"/{s}/" in parts for s in spellings)


def masked(spellings: Sequence[str], text: str) -> str:
    """Return a text that can be shown, with a mark in place of the one that is to be erased."""
    text = unicodedata.normalize("NFKC", text)
    for spelling in sorted(spellings, key=len, reverse=True):
        text = re.sub(r"\s+".join(map(re.escape, spelling.split())), "[…]", text, flags=re.I)
    return "[…]" if is_in(spellings, text) else text


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, msgspec.Struct | tuple):
        for part in value if isinstance(value, tuple) else msgspec.structs.astuple(value):
            yield from strings_in(part)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
