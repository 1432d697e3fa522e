"""Reads a transcript from its cursor, for hooks, catching up and imports alike."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from ledger.errors import StorageError
from lorelog.agents.registry import format_of
from lorelog.agents.storage import Extent
from lorelog.agents.transcript import PARSER_VERSION, TranscriptContext
from lorelog.capture import cursors
from lorelog.capture.counts import UNFINISHED
from lorelog.capture.cursors import Cursor, Transcript
from lorelog.capture.recorder import Recorder
from lorelog.policy import gate
from lorelog.store import failure_log
from lorelog.text.jsonl import JsonLine, NotJson, UnreadableRecord

_REVOCABLE = {denial.reason for denial in (gate.OFF, gate.MAY_BE_OFF, gate.PAUSED_NOW)}


def read(
    recorder: Recorder, transcript: Transcript, advance: Callable[[int], None] = lambda bytes: None
) -> None:
    """Give the recorder what is new in the file. The caller commits the last batch."""
    path = Path(transcript.path)
    extent = transcript.storage.extent(path)
    transcript, cursor = _starting_point(recorder, transcript, extent)
    recorder.tally.existing += cursor.records
    advance(cursor.read)
    if cursor.read and cursors.is_unchanged(cursor, *extent):
        if cursor.unreadable and not (cursor.records or recorder.live):
            recorder.tally.fail(transcript.path, 0, "no record in it could be read")
        return
    recorder.resuming(cursor)
    reading = _Reading(recorder, transcript, cursor, extent)
    shown = cursor.read
    for line in transcript.storage.lines(path, cursor.resume):
        try:
            reading.take(line)
        except StorageError:
            raise
        except Exception as error:  # noqa: BLE001 - the cursor stays, and other files go on
            recorder.tally.fail(transcript.path, 0, "lorelog failed on it; please report that")
            failure_log.set_aside(recorder.store.state, "reading a transcript", error)
            return
        if recorder.is_full:
            # Until the end is reached the cursor must not pass for that of an unchanged file.
            recorder.reached(transcript, reading.cursor(size=0))
            recorder.commit()
            advance(max(0, line.end - shown))
            shown = max(shown, line.end)
    recorder.reached(transcript, reading.cursor(size=extent.size))
    advance(max(0, extent.size - shown))


def _starting_point(
    recorder: Recorder, transcript: Transcript, extent: Extent
) -> tuple[Transcript, Cursor]:
    known, cursor = cursors.load(recorder.store.state, transcript.path) or (transcript, None)
    if recorder.live and known.agent == transcript.agent:
        transcript = known
    # A format whose lines name no directory gives other records when read for another one.
    same = known.agent == transcript.agent and (
        format_of(transcript.agent).keys_are_global or known == transcript
    )
    if (
        cursor
        and same
        and (recorder.live or cursor.is_complete)
        and recorder.store.ledger.has(cursor.ledger)
        and (cursors.is_unchanged(cursor, *extent) or _has_only_grown(transcript, cursor, extent))
    ):
        return transcript, cursor
    context = TranscriptContext(transcript.session, transcript.cwd)
    return transcript, Cursor(context=context, parser=PARSER_VERSION)


def _has_only_grown(transcript: Transcript, cursor: Cursor, extent: Extent) -> bool:
    return extent.size > cursor.size and _checksum(transcript, cursor.read) == cursor.checksum


def _checksum(transcript: Transcript, end: int) -> int:
    return transcript.storage.checksum(Path(transcript.path), end)


class _Reading:
    def __init__(
        self, recorder: Recorder, transcript: Transcript, start: Cursor, extent: Extent
    ) -> None:
        self._recorder = recorder
        self._transcript = transcript
        self._start = start
        self._modified = extent.modified
        self._parser = format_of(transcript.agent).parser(start.context, start.memo)
        self._settled = (start.resume, start.line, start.context, start.memo)
        self._number, self._read = start.line, start.read
        self._records, self._unreadable, self._gaps = start.records, start.unreadable, start.gaps

    def take(self, line: JsonLine) -> None:
        # Lines before `read` are parsed again only to recover what the parser was waiting with.
        is_new = line.end > self._start.read or not line.end
        parser, tally = self._parser, self._recorder.tally
        try:
            records = () if line.data and line.data.isspace() else parser.feed(line.data)
        except UnreadableRecord as error:
            if not line.finished and (line.data is None or isinstance(error, NotJson)):
                tally.fail(self._transcript.path, self._number, UNFINISHED)
                return
            records = ()
            if is_new:
                tally.fail(self._transcript.path, self._number, str(error))
                self._unreadable += 1
        for record in records if is_new else ():
            reason = self._recorder.add(record, self._transcript, self._modified // 1000)
            self._records += reason is None
            self._gaps = self._gaps or reason in _REVOCABLE
        self._number += line.finished
        if is_new:
            self._read = line.end
        if line.end and not parser.is_waiting:
            self._settled = (line.end, self._number, parser.context, parser.memo)

    def cursor(self, size: int) -> Cursor:
        resume, line, context, memo = self._settled
        if not self._read:  # The file cannot be resumed, so nothing in it counts as read.
            return msgspec.structs.replace(self._start, size=size, modified=self._modified)
        return Cursor(
            context=context,
            memo=memo,
            resume=resume,
            line=line,
            read=self._read,
            size=size,
            modified=self._modified,
            checksum=_checksum(self._transcript, self._read),
            records=self._records,
            unreadable=self._unreadable,
            gaps=self._gaps,
            parser=self._start.parser,
        )
