"""`lorelog sweep`."""

import click
import msgspec

from lorelog.app import sweep as sweeping
from lorelog.cli.invocation import Command, Invocation
from lorelog.cli.output import note, open_bar, print_intake, say
from lorelog.text.amounts import counted


@click.command(cls=Command)
def sweep(cli: Invocation) -> None:
    """Do all waiting work now: read new transcripts and documents, distil, prune and embed.

    Example: lorelog sweep
    """
    result = sweeping.sweep(cli.store, lambda: cli.backend, open_bar)

    print_intake(result.captured)
    if result.documents:
        say(f"Read {counted(result.documents, 'file')} into knowledge bases.")
    if result.removed:
        say(f"Retention removed the text of {counted(result.removed, 'record')}.")
    if result.embedded:
        say(f"Embedded {counted(result.embedded, 'text')}.")
    for remark in dict.fromkeys(result.remarks):
        note(remark)
    more = msgspec.structs.asdict(result)
    del more["captured"], more["remarks"]
    if result.extraction is None:
        del more["extraction"]
    cli.emit(msgspec.structs.asdict(result.captured) | more)
