"""`lorelog capture`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import click

from ledger.errors import LorelogError
from lorelog.agents.registry import AGENT_NAMES, FORMATS
from lorelog.app import ingest, protocol_capture
from lorelog.app.ingest import IngestResult
from lorelog.capture.cursors import Transcript
from lorelog.capture.protocols.forwarding import Forwarded
from lorelog.capture.protocols.ordering import ASSEMBLERS, Speaker
from lorelog.capture.transcript_discovery import named_file, size_of
from lorelog.cli.invocation import FILE, Group, Invocation, flag
from lorelog.cli.output import exit_status, fields, note, print_intake, print_skips, progress, say
from lorelog.client import control
from lorelog.service import local_token
from lorelog.text.amounts import counted


@click.group(cls=Group)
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


@capture.command()
@click.argument("file", type=FILE, required=False)
def protocol(cli: Invocation, file: Path | None) -> None:
    """Take in the A2A or AG-UI events of one request, from standard input or a file.

    Example: lorelog capture protocol < request.json
    """
    if file is None and cli.can_ask:
        raise click.UsageError("Pipe a request in, or name its file.")
    with click.open_file(str(file or "-"), "rb") as stream:
        data = stream.read(protocol_capture.LARGEST_REQUEST + 1)
    cli.emit(protocol_capture.take_request(cli.store, data, os.getcwd()), _print_forwarded)


@capture.command("import")
@click.argument("file", type=FILE)
@click.option("--protocol", type=click.Choice(list(ASSEMBLERS), False), required=True)
@click.option("--agent", required=True, help="The application that recorded it.")
@click.option("--session", required=True, help="For AG-UI, one to a thread.")
@click.option("--producer", default="", help="The agent that it talked to.")
@click.option("--dir", default="", help="The project. [default: this directory]")
@click.option("--version", default="1.0", help="Of the protocol.")
@click.option(
    "--author-kind", type=click.Choice(get_args(Speaker)), help="Who wrote the client's messages."
)
def import_recording(cli: Invocation, file: Path, **options: Any) -> None:
    """Read a recorded A2A or AG-UI exchange, one event to a line. Again, it adds nothing.

    Example: lorelog capture import --protocol a2a --agent my-app --session ctx-1 exchange.jsonl
    """
    envelope = protocol_capture.Envelope(**options)
    with progress("Reading", file.stat().st_size, of_bytes=True) as advance:
        result = protocol_capture.take_recording(cli.store, envelope, file, advance)
    cli.emit(result, _print_forwarded)


@capture.command()
@flag("--new-token", help="Replace the token. The old one stops working.")
def endpoint(cli: Invocation, new_token: bool) -> None:
    """Start the service, and show where to POST events and which file holds the token.

    Example: lorelog capture endpoint --new-token
    """
    cli.settings  # noqa: B018 - a broken `local_listen` is named here, and not passed over
    control.start(cli.paths)
    service = control.status(cli.paths)
    if service.url is None:
        raise LorelogError(
            "not_listening",
            service.url_problem or "The service does not answer.",
            "Set `local_listen` to a free loopback port, then run `lorelog serve stop`.",
        )
    (local_token.replace if new_token else local_token.ensure)(cli.paths)
    url, token_file = f"{service.url}/v1/capture/protocol", cli.paths.local_token
    fields(("URL", url), ("Token file", token_file))
    cli.emit({"url": url, "token_file": token_file})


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


def _print_forwarded(result: Forwarded) -> None:
    say(
        f"Stored {counted(result.inserted, 'record')}: {counted(result.existing, 'event')} known, "
        f"{result.skipped:,} skipped. Distilled {counted(result.memories, 'memory')}."
    )
    if result.waiting:
        note(f"  Waiting for the rest of a message: {counted(result.waiting, 'event')}.")
    print_skips(result)
