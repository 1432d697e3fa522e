"""Builds the request for a digest, or for as much of it as fits the model."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import msgspec

from lorelog.extract import model_reply
from lorelog.extract.condensing import clipped
from lorelog.extract.digest import DigestLine
from lorelog.llm import reply_schema
from lorelog.llm.provider import ModelFailure, ModelRequest
from lorelog.recall.note_ranking import Note
from lorelog.redaction.redactor import Redactor

LEAST_ROOM = 4_096
MOST_NOTE_BYTES = 10_000

_LONGEST_NOTE = 400


class RequestContext(msgspec.Struct, frozen=True):
    project: str
    summary: str
    notes: Sequence[Note]
    """The current notes, most important first."""
    unwanted: Sequence[str] = ()
    """Notes that the person dropped."""


class RequestPart(msgspec.Struct, frozen=True):
    """One request to a model, with the digest lines and the notes that it contains."""

    request: ModelRequest
    entries: list[DigestLine]
    notes: dict[str, Note]


def next_part(
    entries: Sequence[DigestLine],
    context: RequestContext,
    size_of: Callable[[ModelRequest], int],
    limit: int,
    room: int,
    redactor: Redactor,
) -> RequestPart:
    """Build a request of at most `limit` bytes from as many of the first entries as fit.

    A nonzero `room` limits the entries' size too. The notes get at most half of what the
    instructions leave.
    """
    project, summary = redactor.redact(context.project), redactor.redact(context.summary)
    lines = [clipped(redactor.redact(note.text), _LONGEST_NOTE) for note in context.notes]

    unwanted = [clipped(redactor.redact(title), _LONGEST_NOTE // 2) for title in context.unwanted]

    def build(taken: Sequence[DigestLine], notes: int) -> RequestPart:
        named = reply_schema.names("n", context.notes[:notes])
        taken = sorted(taken, key=lambda entry: entry.steps[0].at)  # Some are captured late.
        document = {
            "project": project,
            "summary_so_far": summary,
            "notes": [
                (name, note.memory.kind, note.sessions, line)
                for (name, note), line in zip(named.items(), lines, strict=False)
            ],
            "unwanted": unwanted[: notes + 1] if notes < len(lines) else unwanted,
            "session": [
                (turn, entry.role, entry.text, *filter(None, [entry.about]))
                for turn, entry in enumerate(taken, 1)
            ],
        }
        text = msgspec.json.encode({name: part for name, part in document.items() if part})
        request = ModelRequest(instructions(), text.decode(), model_reply.SCHEMA)
        return RequestPart(request, [*taken], named)

    bare = size_of(build([], 0).request)
    share = min(MOST_NOTE_BYTES, (limit - bare) // 2, room or limit)
    notes = _most(len(lines), lambda n: size_of(build([], n).request) - bare <= share)

    def fits(taken: Sequence[DigestLine]) -> bool:
        is_small = not room or len(taken) == 1 or sum(entry.size for entry in taken) <= room
        return is_small and size_of(build(taken, notes).request) <= limit

    if count := _most(len(entries), lambda n: fits(entries[:n])):
        return build(entries[:count], notes)

    def shortened(length: int) -> list[DigestLine]:
        return [msgspec.structs.replace(entries[0], text=clipped(entries[0].text, 8 * length))]

    if length := _most(len(entries[0].text) // 8, lambda n: fits(shortened(n))):
        return build(shortened(length), notes)
    raise ModelFailure("input_too_large", "The instructions leave no room for a turn.")


@cache
def instructions() -> str:
    return Path(__file__).with_name("instructions.md").read_text("utf-8").strip()


def _most(highest: int, holds: Callable[[int], bool]) -> int:
    """The highest number from 1 to `highest` for which `holds` is true, or 0."""
    return bisect_left(range(1, highest + 1), True, key=lambda number: not holds(number))
