"""`lorelog sweep`. With nothing to do it costs little, as long as it imports little."""

from contextlib import ExitStack

import click
import msgspec

from ledger.kinds import KnowledgeDefined
from lorelog.app import ingest
from lorelog.cli.invocation import Invocation, invoked
from lorelog.cli.output import note, position_bar, print_intake, say
from lorelog.embedding.errors import NoVectors
from lorelog.health import vectors
from lorelog.store import failure_log
from lorelog.text.amounts import counted


@click.command()
@invoked
def sweep(cli: Invocation) -> None:
    """Do all waiting work now: read new transcripts and documents, distil, prune and embed.

    Example: lorelog sweep
    """
    stamp = cli.paths.settings_stamp()
    result = ingest.catch_up(cli.store, summarise=True)
    more = dict[str, object]()
    remarks = []
    if cli.settings.sessions.cards:
        from lorelog.sessions import cards

        cards.write_due(cli.store)
    if cli.settings.provider.is_model:
        from lorelog.cli.learning import read_now
        from lorelog.extract import status

        more["extraction"] = done = read_now(cli)
        result.memories, result.held = result.memories + done.memories, done.held
        if done.waiting:
            why = status.report_of(cli.store).workers[0].summary
            why = "stopped, as the settings changed" if done.reason == "new_settings" else why
            waiting = counted(done.waiting, "session")
            remarks.append(f"The model has yet to read {waiting}. It is {why}.")
        if done.error:
            remarks.append(f"{done.error['message']} {done.error['hint']}")
    removed = _prune(cli, stamp)
    embedded, fallback = _embed(cli)
    if fallback:
        remarks.append(f"Search is by words alone. {fallback['message']} {fallback['hint']}")
    documents, trouble = _level_bases(cli)
    remarks += trouble

    def render(_: object) -> None:
        print_intake(result)
        if documents:
            say(f"Read {counted(documents, 'file')} into knowledge bases.")
        if removed:
            say(f"Retention removed the text of {counted(removed, 'record')}.")
        if embedded:
            say(f"Embedded {counted(embedded, 'text')}.")
        for remark in dict.fromkeys(remarks):
            note(remark)

    more |= {"embedded": embedded, "fallback": fallback, "documents": documents, "removed": removed}
    cli.emit(msgspec.structs.asdict(result) | more, render)


def _prune(cli: Invocation, stamp: int | None) -> int:
    """How many captures retention emptied. New settings may keep more, so they end the pass."""
    if not cli.settings.retention.event_payload_days:
        return 0
    from lorelog.retention import pruning

    done = pruning.run(cli.store, lambda: cli.paths.settings_stamp() == stamp)
    cli.store.state.report(failure_log.RETENTION, None)
    return done.removed


def _level_bases(cli: Invocation) -> tuple[int, list[str]]:
    """How many files of knowledge bases were read, and remarks for the user."""
    if not (cli.store.ledger.count(KnowledgeDefined.KIND) or cli.paths.knowledge.exists()):
        return 0, []
    from lorelog.cli.knowledge import bring_level
    from lorelog.knowledge import bases

    bases.prune(cli.store)
    read, remarks = 0, []
    for base in bases.kept_current(cli.store):
        status, done, said = bring_level(cli, base)
        read += done.read
        remarks += said
        if problem := status.problem:
            remarks.append(f"{base.name}: {problem['message']} {problem['hint']}")
    return read, remarks


def _embed(cli: Invocation) -> tuple[int, dict[str, str] | None]:
    """How many texts got their vectors, or why they cannot."""
    if not cli.settings.recall_search.provider or vectors.is_as_left(cli.store):
        return 0, None
    failure = cli.backend.own.switch_if_due()
    try:
        with ExitStack() as stack:
            embedded = cli.backend.own.complete(position_bar("Embedding", stack))
    except NoVectors as why:
        return 0, why.as_json()
    if failure:
        return embedded, failure.as_json()
    vectors.note_complete(cli.store)
    return embedded, None
