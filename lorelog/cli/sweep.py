"""`lorelog sweep`. With nothing to do it costs little, as long as it imports little."""

from contextlib import ExitStack

import click
import msgspec

from lorelog.capture import intake
from lorelog.cli.invocation import Invocation, invoked
from lorelog.cli.output import counted, note, position_bar, print_intake, say
from lorelog.embedding.errors import NoVectors
from lorelog.health import vectors


@click.command()
@invoked
def sweep(cli: Invocation) -> None:
    """Do all waiting work now: read what is new in known transcripts, distil it, and embed it."""
    result, more, remarks = intake.catch_up(cli.store, summarise=True), dict[str, object](), []
    if cli.settings.sessions.cards:
        from lorelog.sessions import cards

        cards.write_due(cli.store)
    if cli.settings.provider.is_model:
        from lorelog.extract import dispatch, report

        more["extraction"] = done = dispatch.work_off(cli.store)
        result.memories, result.held = result.memories + done.memories, done.held
        if done.waiting:
            why = report.report_of(cli.store).workers[0].summary
            waiting = counted(done.waiting, "session")
            remarks.append(f"The model has yet to read {waiting}. It is {why}.")
        if done.error:
            remarks.append(f"{done.error['message']} {done.error['hint']}")
    embedded, fallback = _embed(cli)
    if fallback:
        remarks.append(f"Search is by words alone. {fallback['message']} {fallback['hint']}")

    def render(_: object) -> None:
        print_intake(result)
        if embedded:
            say(f"Embedded {counted(embedded, 'text')}.")
        for remark in remarks:
            note(remark)

    more |= {"embedded": embedded, "fallback": fallback}
    cli.emit(msgspec.structs.asdict(result) | more, render)


def _embed(cli: Invocation) -> tuple[int, dict[str, str] | None]:
    """How many texts got their vectors, or why they cannot."""
    if not cli.settings.recall_search.provider or vectors.is_as_left(cli.store):
        return 0, None
    try:
        with ExitStack() as stack:
            embedded = cli.backend.own.complete(position_bar("Embedding", stack))
    except NoVectors as why:
        return 0, why.as_json()
    vectors.note_complete(cli.store)
    return embedded, None
