"""Reads lines of `{id, session, role, text, time?, speaker?}`."""

from collections.abc import Sequence

import msgspec

from ledger.kinds import Capture, Prompt, Reply
from lorelog.agents.transcript import Format, Parser, TranscriptRecord
from lorelog.text import times
from lorelog.text.jsonl import UnreadableRecord, parse

_ROLES: dict[str, type[Capture]] = {"user": Prompt, "assistant": Reply}


class GenericLine(msgspec.Struct, gc=False):
    id: str | int
    role: str
    text: str
    session: str | int | None = None
    time: str | float | None = None
    speaker: str | None = None


_LINE = msgspec.json.Decoder(GenericLine)


class RecordsParser(Parser):
    def feed(self, line: bytes | None) -> Sequence[TranscriptRecord]:
        entry = parse(_LINE, line)
        kind = _ROLES.get(entry.role.strip().lower())
        if kind is None:
            raise UnreadableRecord("`role` is neither `user` nor `assistant`")
        at = times.parse(entry.time) if entry.time else None
        if entry.time and at is None:
            raise UnreadableRecord("`time` is not ISO 8601, such as 2026-10-01T09:30:00Z")
        if entry.session is not None and str(entry.session) != self.context.session:
            self.set_context(session=str(entry.session))
        key = f"{self.context.session}\0{entry.id}"
        speaker = entry.speaker or ""
        return [TranscriptRecord(kind, str(entry.id), key, at, self.context, entry.text, speaker)]


FORMAT = Format(parser=RecordsParser, keys_are_global=False)
