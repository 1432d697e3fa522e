"""`lorelog capture`: the commands for A2A and AG-UI."""

import os
from pathlib import Path
from typing import Any, get_args

import click

from ledger.errors import LorelogError
from lorelog.app import protocol_capture
from lorelog.capture.protocols.forwarding import Forwarded
from lorelog.capture.protocols.ordering import ASSEMBLERS, Speaker
from lorelog.cli.invocation import FILE, Command, Invocation, flag
from lorelog.cli.output import fields, note, print_skips, progress, say
from lorelog.client import control
from lorelog.service import local_token
from lorelog.text.amounts import counted


@click.command(cls=Command)
@click.argument("file", type=FILE, required=False)
def protocol(cli: Invocation, file: Path | None) -> None:
    """Take in the A2A or AG-UI events of one request, from standard input or a file.

    Example: lorelog capture protocol < request.json
    """
    if file is None and cli.can_ask:
        raise click.UsageError("Pipe a request in, or name its file.")
    with click.open_file(str(file or "-"), "rb") as stream:
        data = stream.read(protocol_capture.LARGEST_REQUEST + 1)
    cli.emit(protocol_capture.take_request(cli.store, data, os.getcwd()), _print)


@click.command("import", cls=Command)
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
    cli.emit(result, _print)


@click.command(cls=Command)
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
    shown = [("URL", url), ("Token file", token_file)]
    cli.emit({"url": url, "token_file": token_file}, lambda _: fields(*shown))


COMMANDS = [protocol, import_recording, endpoint]


def _print(result: Forwarded) -> None:
    say(
        f"Stored {counted(result.inserted, 'record')}: {counted(result.existing, 'event')} known, "
        f"{result.skipped:,} skipped. Distilled {counted(result.memories, 'memory')}."
    )
    if result.waiting:
        note(f"  Waiting for the rest of a message: {counted(result.waiting, 'event')}.")
    print_skips(result)
