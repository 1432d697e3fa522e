"""Imports transcripts and distils them, both for old history and for followed sessions."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

from ledger.errors import StorageError, explained
from ledger.event import now, source_key
from lorelog.agents.hook_call import HookCall
from lorelog.agents.registry import AGENTS, format_of
from lorelog.agents.storage import Storage
from lorelog.capture import cursors, spool
from lorelog.capture.counts import Tally
from lorelog.capture.cursors import Transcript
from lorelog.capture.protocols import UNFINISHED
from lorelog.capture.reader import read
from lorelog.capture.recorder import Recorder
from lorelog.capture.transcript_discovery import folders_of, size_of
from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.store import Store, failure_log
from lorelog.text.jsonl import well_formed
from projections import session_queries

# Compacting costs in proportion to the store, so only an import that adds much to it pays for that.
_GROWTH_TO_COMPACT = 1.2
_EVENTS_TO_COMPACT = 1_000


class IngestResult(Tally):
    transcripts: int = 0
    memories: int = 0
    held: int = 0
    """The number of sessions that no model may read until the user agrees."""


def transcripts_named_by(call: HookCall) -> list[Transcript]:
    """The transcripts that a hook call names."""
    if call.agent not in AGENTS:
        return []
    named = [path for path in (call.transcript, call.subagent_transcript) if os.path.isabs(path)]
    # A hook names the agent's own file, so a link in its place is not followed.
    real = [f"{os.path.realpath(os.path.dirname(p))}/{os.path.basename(p)}" for p in named]
    return [
        Transcript(path, call.agent, call.session or Path(path).stem, call.cwd or "/")
        for path in real
        if well_formed(path) == path
    ]


def record_told(paths: Paths, settings: Callable[[], Settings], call: HookCall) -> None:
    """Store the record that a hook holds, if any, under the first count that its key has free."""
    if not (call.session and os.path.isabs(call.cwd)):
        return
    if (record := format_of(call.agent).told_by(call)) is None:
        return
    with Store(paths, settings()) as store, store.writing():
        keys = (f"{record.key}/{number}" for number in count(1))
        record.id = record.key = next(
            key for key in keys if not store.ledger.taken([source_key(call.agent, key)])
        )
        recorder = Recorder(store, Tally(), live=True)
        recorder.add(record, Transcript("", call.agent, call.session, call.cwd), now())
        recorder.commit()


def with_subagents(transcripts: Iterable[Transcript]) -> list[Transcript]:
    found = {}
    for main in transcripts:
        found[main.path] = main
        for path in map(str, main.storage.subagents(Path(main.path))):
            found.setdefault(path, Transcript(path, main.agent, main.session, main.cwd))
    return list(found.values())


def read_transcripts(
    recorder: Recorder,
    transcripts: Iterable[Transcript],
    advance: Callable[[int], None] = lambda _: None,
) -> None:
    """Read the transcripts into the ledger. An unreadable file does not stop the others."""
    for transcript in transcripts:
        if (name := well_formed(transcript.path)) != transcript.path:
            recorder.tally.fail(name, 0, "its name is not UTF-8")
            continue
        try:
            file = transcript.storage.file_of(transcript.path)
            if os.path.islink(file) or not os.path.isfile(file):
                if not recorder.live:
                    recorder.tally.fail(transcript.path, 0, "not a regular file")
                continue
            read(recorder, transcript, advance)
        except OSError as error:
            if str(error.filename) != transcript.path:
                raise
            recorder.tally.fail(transcript.path, 0, error.strerror or "unreadable")
    recorder.commit()


def import_transcripts(
    store: Store,
    transcripts: Sequence[Transcript],
    result: IngestResult,
    advance: Callable[[int], None] = lambda _: None,
    *,
    history: bool = True,
) -> None:
    """Import and distil transcripts. With `history`, a model needs the user's agreement."""
    from lorelog.app.import_distiller import ImportDistiller

    transcripts = with_subagents(transcripts)
    recorder = Recorder(store, result, live=False, history=history)
    recorder.nearby = cache(lambda: folders_of(transcripts))
    events_before = store.ledger.head().position
    if ImportDistiller.is_worthwhile([_unread_bytes(store, t) for t in transcripts]):
        with ImportDistiller(store) as distiller:
            recorder.on_commit = distiller.on_commit
            read_transcripts(recorder, transcripts, advance)
            result.memories += distiller.finish()
        store.index.refresh()
    else:
        read_transcripts(recorder, transcripts, advance)
    result.transcripts += len(transcripts)
    # An import that was interrupted left sessions that this one finds nothing new in.
    waiting = {session.key for session in session_queries.unfinished(store.index, summarised=False)}
    result.memories += distil(store, recorder.sessions | waiting, finished=True)
    if store.ledger.head().position > _GROWTH_TO_COMPACT * events_before + _EVENTS_TO_COMPACT:
        _compact(store)


def _compact(store: Store) -> None:
    """Rewrite the files without the gaps that quick growth leaves, a tenth of their size."""
    with suppress(StorageError), store.ledger.lock:  # The disk may lack room for a second copy.
        for database in (store.ledger.database, store.index.database):
            database.purge(patience=0)


def distil(store: Store, keys: Collection[int], *, finished: bool) -> int:
    """Distil sessions by the rules, which are loaded only if there is a session to distil."""
    if not keys:
        return 0
    from lorelog.extract.rule_extractor import distil_sessions

    return distil_sessions(store, keys, finished=finished)


def _unread_bytes(store: Store, transcript: Transcript) -> int:
    with suppress(UnicodeError):
        _, cursor = cursors.load(store.state, transcript.path) or (transcript, None)
        return max(0, size_of(transcript) - (cursor.read if cursor and cursor.is_complete else 0))
    return 0


def follow_spooled(store: Store) -> list[HookCall]:
    """Start following the transcripts of hook calls that were spooled while no service ran."""
    notes = spool.notes(store.paths.spool)
    cursors.follow(
        store.state, (found for _, call in notes for found in transcripts_named_by(call))
    )
    for file, _ in notes:
        file.unlink(missing_ok=True)
    return [call for _, call in notes]


def grown(store: Store) -> Iterator[Transcript]:
    """The followed transcripts that have unread content."""
    has_head, modified_in = cache(store.ledger.has), cache(_modified_in)
    for transcript, cursor in cursors.followed(store):
        try:
            status = os.stat(transcript.path)
            size, mtime = status.st_size, status.st_mtime_ns
        except NotADirectoryError:  # For a session in a database, only the time is cheap to get.
            sessions = modified_in(transcript.storage, transcript.storage.file_of(transcript.path))
            if transcript.path not in sessions:
                continue
            size = max(cursor.size, 1) if cursor else 0
            mtime = sessions[transcript.path]
        except OSError:
            continue
        if not (cursor and has_head(cursor.ledger) and cursors.is_unchanged(cursor, size, mtime)):
            yield transcript


def _modified_in(storage: Storage, file: str) -> dict[str, int]:
    with suppress(OSError):
        return {found.path: found.modified for found in storage.found_in(file)}
    return {}


def catch_up(store: Store, *, summarise: bool) -> IngestResult:
    """Read whatever the followed transcripts have gained, and distil it by the rules."""
    result, started = IngestResult(), now()
    follow_spooled(store)
    transcripts = with_subagents(grown(store))
    read_transcripts(Recorder(store, result, live=True), transcripts)
    result.transcripts = len(transcripts)
    if store.state.milestone(UNFINISHED):
        from lorelog.capture.protocols import forwarding

        result.inserted += forwarding.close_streams(store)
    waiting = session_queries.unfinished(store.index, summarised=summarise)
    result.memories = distil(store, {s.key for s in waiting}, finished=summarise)
    store.state.withdraw(failure_log.CAPTURE, before=started)
    if transcripts or any(problem.work == failure_log.FORMAT for problem in store.state.problems()):
        note_unrecognised_transcripts(store)
    return result


def unrecognised_transcripts(store: Store) -> list[str]:
    """The paths of the followed transcripts in which no record could be understood."""
    read = ((transcript, cursor) for transcript, cursor in cursors.followed(store) if cursor)
    return [t.path for t, c in read if c.unreadable >= 3 and not (c.records or c.gaps)]


def unreadable_database(store: Store) -> str:
    """The error of the first unreadable database that holds a followed session, or ""."""
    followed = {t.storage.file_of(t.path): t for t, _ in cursors.followed(store)}
    for file, transcript in followed.items():
        try:
            if file != transcript.path and os.path.exists(file):
                transcript.storage.found_in(file)
        except OSError as error:
            return explained(error).message
    return ""


def note_unrecognised_transcripts(store: Store) -> None:
    is_strange = unrecognised_transcripts(store) or unreadable_database(store)
    store.state.report(failure_log.FORMAT, "unknown_format" if is_strange else None)
