"""`lorelog capture` and `lorelog sweep`."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import click
import msgspec

from lorelog.agents.table import FORMATS
from lorelog.capture import intake
from lorelog.capture.cursors import Transcript
from lorelog.capture.history import named_file, size_of
from lorelog.capture.intake import Intake
from lorelog.cli import capture_protocols
from lorelog.cli.invocation import FILE, Invocation, invoked
from lorelog.cli.output import counted, note, position_bar, print_skips, progress, say
from lorelog.embedding.errors import NoVectors


@click.group()
def capture() -> None:
    """Read transcripts by hand, and take in A2A and AG-UI exchanges."""


for _command in capture_protocols.COMMANDS:
    capture.add_command(_command)


@capture.command()
@click.option("--path", type=FILE, required=True, help="The transcript.")
@click.option(
    "--format", type=click.Choice(list(FORMATS), False), default="records", show_default=True
)
@click.option("--session", default="", help="Its session, if the file names none.")
@click.option("--dir", "directory", type=FILE, help="Its directory, if the file names none.")
@invoked
def reconcile(
    cli: Invocation, path: Path, format: str, session: str, directory: Path | None
) -> None:
    """Read one transcript. Reading it again adds only what is new.

    Example: lorelog capture reconcile --format records --path chat.jsonl
    """
    cwd = os.path.realpath(directory) if directory else ""
    transcripts = named_file(path, FORMATS[format], session, cwd)
    cli.emit(run_import(cli, transcripts, Intake(), history=False), print_intake)


@click.command()
@invoked
def sweep(cli: Invocation) -> None:
    """Do all waiting work now: read new transcripts and documents, distil, and embed."""
    result, more, remarks = intake.catch_up(cli.store, summarise=True), dict[str, object](), []
    if cli.settings.provider.is_model:
        from lorelog.extract import dispatch, report

        more["extraction"] = done = dispatch.work_off(cli.store)
        result.memories, result.held = result.memories + done.memories, done.held
        if done.waiting:
            why = report.report_of(cli.store).workers[0].summary
            why = "stopped, as the settings changed" if done.reason == "new_settings" else why
            waiting = counted(done.waiting, "session")
            remarks.append(f"The model has yet to read {waiting}. It is {why}.")
        if done.error:
            remarks.append(f"{done.error['message']} {done.error['hint']}")
    embedded, fallback = _embed(cli)
    if fallback:
        remarks.append(f"Search is by words alone. {fallback['message']} {fallback['hint']}")
    documents, trouble = _level_bases(cli)
    remarks += trouble

    def render(_: object) -> None:
        print_intake(result)
        if documents:
            say(f"Read {counted(documents, 'file')} into knowledge bases.")
        if embedded:
            say(f"Embedded {counted(embedded, 'text')}.")
        for remark in dict.fromkeys(remarks):
            note(remark)

    more |= {"embedded": embedded, "fallback": fallback, "documents": documents}
    cli.emit(msgspec.structs.asdict(result) | more, render)


def _level_bases(cli: Invocation) -> tuple[int, list[str]]:
    """How many files of knowledge bases were read, and remarks for the user."""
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
    if not cli.backend.settings.provider:
        return 0, None
    try:
        with ExitStack() as stack:
            return cli.backend.own.complete(position_bar("Embedding", stack)), None
    except NoVectors as why:
        return 0, why.as_json()


def run_import(
    cli: Invocation, transcripts: Sequence[Transcript], result: Intake, *, history: bool = True
) -> Intake:
    size = sum(map(size_of, transcripts))
    with progress("Reading", size, of_bytes=True) as advance:
        intake.import_transcripts(cli.store, transcripts, result, advance, history=history)
    if cli.settings.provider.is_model:
        from lorelog.extract import jobs

        result.held = sum(job.standing == "held" for job in jobs.queue(cli.store))
    return result


def print_intake(result: Intake) -> None:
    say(
        f"Read {counted(result.transcripts, 'transcript')}: "
        f"{counted(result.inserted, 'new record')}, "
        f"{result.existing:,} known, {result.skipped:,} skipped. "
        f"Distilled {counted(result.memories, 'memory', 'memories')}."
    )
    print_skips(result)
    if result.held:
        note(
            f"No model reads the {counted(result.held, 'imported session')} until you agree. "
            "`lorelog extract history --all-projects` shows how much it is, and asks."
        )
