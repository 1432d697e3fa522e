"""Reads an agent's own settings and `.env` files. One that is unreadable raises `ModelFailure`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ledger.errors import UNDECODABLE, LorelogError
from lorelog.fileedit.drafts import FileDraft
from lorelog.llm.provider import ModelFailure
from lorelog.text import textfile

T = TypeVar("T")

_LARGEST_FILE = 4 << 20
_LARGEST_VARIABLES = 1 << 20
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*(?:=|:[ \t])[ \t]*"""
    r"""(?:(["'`])([^\0]*?)\2|([^#\n\0]*))""",
    re.MULTILINE,
)


def read_file(path: Path, parse: Callable[[str], T], failure: str) -> T:
    """Parse a settings file, which is empty if it is missing. `failure` is the error's message."""
    try:
        return parse(textfile.read_text(path, _LARGEST_FILE))
    except (FileNotFoundError, NotADirectoryError):
        return parse("")
    except (OSError, LorelogError, *UNDECODABLE):
        raise ModelFailure("destination_unknown", failure) from None


def read_json(shape: type[T], *paths: Path) -> T:
    """Read JSON files that may have comments, each over the ones before it."""
    from lorelog.fileedit.json_editor import JsonText  # Starting a service does not need it.

    table: dict[str, Any] = {}
    found = msgspec.convert(table, shape)
    for path in paths:
        try:
            if path.is_file():
                draft = FileDraft(path.resolve())
                draft.allows_comments = True
                table = merged(table, JsonText(draft).get((), dict) or {})
                found = msgspec.convert(table, shape)
        except (OSError, LorelogError, *UNDECODABLE):
            raise _unreadable(path) from None
    return found


def read_variables(path: Path) -> dict[str, str]:
    """Read the variables in a `.env` file. A folder of that name has none."""
    try:
        text = textfile.read_text(path, _LARGEST_VARIABLES) if path.is_file() else ""
    except (OSError, LorelogError):
        raise _unreadable(path) from None
    return {name: quoted or bare.strip() for name, _, quoted, bare in _ASSIGNMENT.findall(text)}


def merged(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    both = below | above
    for key in below.keys() & above.keys():
        if isinstance(below[key], dict) and isinstance(above[key], dict):
            both[key] = merged(below[key], above[key])
    return both


def _unreadable(path: Path) -> ModelFailure:
    message = f"{path.name} in {path.parent.name} cannot be read or is not valid. Mend that file."
    return ModelFailure("destination_unknown", message)
