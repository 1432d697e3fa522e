"""Prints JSON, text, tables and progress bars. Stored text can never control the terminal.

`say`, `note`, `fields` and `table` give a result to a person, so under `--json` they are silent.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import click

from lorelog.text.amounts import counted
from lorelog.text.terminal import printable, printable_json

if TYPE_CHECKING:
    from lorelog.app.ingest import IngestResult
    from lorelog.capture.counts import Tally


def print_json(result: object) -> None:
    click.echo(printable_json(result))


def say(text: str = "") -> None:
    if not _wants_json():
        click.echo(printable(text))


def note(text: str) -> None:
    """Print a remark on the result, on stderr."""
    if not _wants_json():
        announce(text)


def announce(text: str) -> None:
    """Print on stderr what the user must see even under `--json`, such as a plan to agree to."""
    click.echo(printable(text), err=True)


def _wants_json() -> bool:
    return bool(click.get_current_context().params["as_json"])


def fields(*pairs: tuple[str, object]) -> None:
    """Print labelled values, one to a line, and leave out the empty ones."""
    shown = [(name, value) for name, value in pairs if value not in (None, "")]
    width = max((len(name) for name, _ in shown), default=0)
    for name, value in shown:
        say(f"{name:<{width}}  {value}")


def table(headings: Sequence[str], rows: Sequence[Sequence[object]], if_empty: str = "") -> None:
    """Print rows under headings. Only the last column wraps, so IDs are never cut.

    Without rows, the note `if_empty` takes the table's place.
    """
    if _wants_json():
        return
    if if_empty and not rows:
        note(if_empty)
        return
    cells = [[printable(" ".join(str(cell).split())) for cell in row] for row in rows]
    if not sys.stdout.isatty():
        widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
        for row in (headings, *cells):
            click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings[:-1]:
        grid.add_column(heading, no_wrap=True)
    grid.add_column(headings[-1], overflow="fold")
    for row in cells:
        grid.add_row(*map(Text, row))
    Console().print(grid)


@contextmanager
def progress(description: str, total: int, *, of_bytes: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar on stderr. Without a terminal there is no bar."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import progress as bars
    from rich.console import Console

    amount = bars.DownloadColumn() if of_bytes else bars.MofNCompleteColumn()
    columns = (description, bars.BarColumn(), amount, bars.TimeRemainingColumn())
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=total)
        yield lambda step: bar.advance(task, step)


def position_bar(
    description: str, stack: ExitStack, least: int = 500
) -> Callable[[int, int], None]:
    """Return a function that shows `done` of `total` on a bar, for work of unknown size.

    The bar appears only once more than `least` steps remain, and closes `stack` when it is full.
    """
    advance: Callable[[int], None] | None = None
    shown = 0

    def reached(done: int, total: int) -> None:
        nonlocal advance, shown
        if advance is None and total - done > least:
            advance = stack.enter_context(progress(description, total, of_bytes=False))
            shown = 0
        if advance:
            advance(done - shown)
            shown = done
        if advance and done >= total:
            stack.close()
            advance = None

    return reached


@contextmanager
def open_bar(description: str, least: int = 500) -> Iterator[Callable[[int, int], None]]:
    """Yield a `position_bar` that closes with the block."""
    with ExitStack() as stack:
        yield position_bar(description, stack, least)


def print_intake(result: "IngestResult") -> None:
    say(
        f"Read {counted(result.transcripts, 'transcript')}: "
        f"{counted(result.inserted, 'new record')}, "
        f"{result.existing:,} known, {result.skipped:,} skipped. "
        f"Distilled {counted(result.memories, 'memory')}."
    )
    print_skips(result)
    if result.held:
        note(
            f"No model reads the {counted(result.held, 'imported session')} until you agree. "
            "`lorelog extract history --all-projects` shows how much it is, and asks."
        )


def print_skips(tally: "Tally") -> None:
    for reason, count in list(tally.reasons.items())[:10]:
        first = next((error for error in tally.errors if error.reason == reason), None)
        place = f"{first.path}{f', line {first.line}' if first.line else ''}" if first else ""
        example = f" (first in {place})" if place else ""
        note(f"  Skipped {count:,}: {reason.rstrip('.')}{example}")


def exit_status(tally: "Tally", also_read: int = 0) -> int:
    """Return 1, and say so, if an import met only what it could not read. Otherwise return 0."""
    if also_read or not tally.only_failed:
        return 0
    announce("Nothing could be read.")
    return 1
