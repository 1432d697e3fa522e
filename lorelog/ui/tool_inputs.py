"""Lays out what a tool was given: a command as it is, an edit as a diff, other JSON by its keys."""

import difflib
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

_SUBJECTS = ("file_path", "filePath", "path", "pattern", "query", "url", "description", "subject")
_PAIRS = (("old_string", "new_string"), ("oldString", "newString"), ("oldText", "newText"))
_PATCHES = ("unified_diff", "patch", "patchText")


class ToolInput(NamedTuple):
    summary: str
    text: str = ""
    diff: str = ""


def laid_out(given: str) -> ToolInput:
    if given.startswith("*** Begin Patch"):
        files = (line.partition(" File: ")[2] for line in given.split("\n") if line[:4] == "*** ")
        return ToolInput(", ".join(filter(None, files)), diff=given)
    try:
        fields = msgspec.json.decode(given, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):  # A command, or JSON that was cut short.
        return ToolInput(given, given if len(given) > 80 or "\n" in given else "")
    lines = [f"{name}: {_shown(value)}" for name, value in fields.items()]
    subject = next((_shown(fields[name]) for name in _SUBJECTS if name in fields), "")
    if diff := "\n".join(_changes_in(fields)):
        return ToolInput(subject or ", ".join(fields), diff=diff)
    return ToolInput(subject or ", ".join(lines), "\n".join(lines))


def _changes_in(fields: dict[str, Any], *, is_nested: bool = False) -> Iterator[str]:
    texts = {name: value for name, value in fields.items() if isinstance(value, str)}
    for old, new in _PAIRS:
        if old in texts and new in texts:
            changed = difflib.unified_diff(texts[old].split("\n"), texts[new].split("\n"), n=3)
            yield from ("…" if line.startswith("@@") else line for line in [*changed][3:])
    yield from (texts[name] for name in _PATCHES if name in texts)
    if "content" in texts and (is_nested or not texts.keys().isdisjoint(_SUBJECTS[:3])):
        sign = "-" if texts.get("type") == "delete" else "+"
        yield from (sign + line for line in texts["content"].splitlines())
    if not is_nested:  # Several edits of one file, or Codex's changes by the file's name.
        edits = fields.get("edits")
        for part in edits if isinstance(edits, list) else fields.values():
            yield from _changes_in(part, is_nested=True) if isinstance(part, dict) else ()


def _shown(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
