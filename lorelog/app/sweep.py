"""Does all of the service's waiting work at once.

Each step imports its code only if it has work, so that an idle sweep starts quickly.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import msgspec

from ledger.kinds import KnowledgeDefined
from lorelog.app import ingest, vector_status
from lorelog.embedding.errors import NoVectors
from lorelog.store import Store, failure_log
from lorelog.text.amounts import counted

if TYPE_CHECKING:
    from lorelog.app.refresh_knowledge import OpenBar
    from lorelog.extract.dispatch import DispatchResult
    from lorelog.recall.backends import Backend


class SweepResult(msgspec.Struct):
    captured: ingest.IngestResult
    extraction: "DispatchResult | None" = None
    embedded: int = 0
    fallback: dict[str, str] | None = None
    """The error that keeps vectors from being made."""
    documents: int = 0
    removed: int = 0
    remarks: list[str] = []


def sweep(store: Store, backend: Callable[[], "Backend"], bar: "OpenBar") -> SweepResult:
    """Read transcripts, distil them, apply retention, embed, and refresh the knowledge bases."""
    stamp = store.paths.settings_stamp()
    result = SweepResult(ingest.catch_up(store, summarise=True))
    if store.settings.sessions.cards:
        from lorelog.sessions import cards

        cards.write_due(store)
    if store.settings.provider.is_model:
        _extract(store, bar, result)
    if store.settings.retention.event_payload_days:
        from lorelog.retention import pruning

        # New settings may keep more, so a change to them ends the pass.
        result.removed = pruning.run(store, lambda: store.paths.settings_stamp() == stamp).removed
        store.state.report(failure_log.RETENTION, None)
    if store.settings.recall_search.provider and not vector_status.is_still_complete(store):
        _embed(store, backend(), bar, result)
    if store.ledger.count(KnowledgeDefined.KIND) or store.paths.knowledge.exists():
        _refresh_bases(store, backend(), bar, result)
    return result


def _extract(store: Store, bar: "OpenBar", result: SweepResult) -> None:
    from lorelog.extract import dispatch, status

    with bar("Reading sessions", least=1) as reached:
        done = dispatch.run_all_jobs(store, reached)
    result.extraction, result.captured.held = done, done.held
    result.captured.memories += done.memories
    if done.waiting:
        why = status.report_of(store).workers[0].summary
        why = "stopped, as the settings changed" if done.reason == "new_settings" else why
        waiting = counted(done.waiting, "session")
        result.remarks.append(f"The model has yet to read {waiting}. It is {why}.")
    if done.error:
        result.remarks.append(f"{done.error['message']} {done.error['hint']}")


def _embed(store: Store, backend: "Backend", bar: "OpenBar", result: SweepResult) -> None:
    failure = backend.local.switch_if_due()
    try:
        with bar("Embedding") as reached:
            result.embedded = backend.local.complete(reached)
    except NoVectors as why:
        failure = why
    if failure:
        result.fallback = failure.as_json()
        result.remarks.append(f"Search is by words alone. {failure.message} {failure.hint}")
    else:
        vector_status.note_complete(store)


def _refresh_bases(store: Store, backend: "Backend", bar: "OpenBar", result: SweepResult) -> None:
    from lorelog.app.refresh_knowledge import refresh_base
    from lorelog.knowledge import bases

    bases.prune(store)
    for base in bases.kept_current(store):
        status, done, remarks = refresh_base(store, backend, base, bar, wait=True, full=False)
        result.documents += done.read
        result.remarks += remarks
        if problem := status.problem:
            result.remarks.append(f"{base.name}: {problem['message']} {problem['hint']}")
