"""`lorelog capture`."""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from lorelog.agents.registry import AGENT_NAMES, FORMATS
from lorelog.app import ingest
from lorelog.app.ingest import IngestResult
from lorelog.capture.cursors import Transcript
from lorelog.capture.transcript_discovery import named_file, size_of
from lorelog.cli import capture_protocols
from lorelog.cli.invocation import FILE, Group, Invocation
from lorelog.cli.output import exit_status, print_intake, progress


@click.group(cls=Group, commands=capture_protocols.COMMANDS)
def capture() -> None:
    """Read transcripts by hand, and take in A2A and AG-UI exchanges.

    Example: lorelog capture reconcile --format records --path chat.jsonl
    """


@capture.command()
@click.option("--path", type=FILE, required=True, help="The transcript.")
@click.option(
    "--format", type=click.Choice(list(FORMATS), False), help="[default: the agent's, or records]"
)
@click.option("--agent", type=click.Choice(AGENT_NAMES, False), help="The one that wrote it.")
@click.option("--session", default="", help="Its session, if the file names none.")
@click.option("--dir", "directory", type=FILE, help="Its directory, if the file names none.")
def reconcile(
    cli: Invocation,
    path: Path,
    format: str | None,
    agent: str | None,
    session: str,
    directory: Path | None,
) -> int:
    """Read one transcript. Reading it again adds only what is new.

    Example: lorelog capture reconcile --format records --path chat.jsonl
    """
    cwd = os.path.realpath(directory) if directory else ""
    writer = FORMATS[format or agent or "records"]
    if agent not in (None, writer):
        raise click.UsageError(f"The format {format} is not that of {agent}.")
    transcripts = named_file(path, writer, session, cwd)
    result = run_import(cli, transcripts, IngestResult(), history=False)
    cli.emit(result, print_intake)
    return exit_status(result)


def run_import(
    cli: Invocation,
    transcripts: Sequence[Transcript],
    result: IngestResult,
    *,
    history: bool = True,
) -> IngestResult:
    """Import transcripts under a progress bar, and count the sessions held for consent."""
    size = sum(map(size_of, transcripts))
    with progress("Reading", size, of_bytes=True) as advance:
        ingest.import_transcripts(cli.store, transcripts, result, advance, history=history)
    if cli.settings.provider.is_model:
        from lorelog.extract import jobs

        result.held = sum(job.standing == "held" for job in jobs.queue(cli.store))
    return result
