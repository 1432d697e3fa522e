"""Printing: JSON for scripts; for people, text in which nothing stored drives the terminal."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

import click
import msgspec

from lorelog.plurals import counted as counted
from lorelog.plurals import size as size

if TYPE_CHECKING:
    from lorelog.capture.intake import Intake
    from lorelog.capture.tally import Tally

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_STDOUT, _STDERR = 1, 2
_diversion = ContextVar[list[tuple[int, str]] | None]("diversion", default=None)


def neutral(text: str) -> str:
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


@contextmanager
def diverted() -> Iterator[list[tuple[int, str]]]:
    """Collect this thread's `say`, `note` and `print_json`, each line with its file descriptor."""
    printed: list[tuple[int, str]] = []
    token = _diversion.set(printed)
    try:
        yield printed
    finally:
        _diversion.reset(token)


def _print(descriptor: int, line: str) -> None:
    if (printed := _diversion.get()) is None:
        click.echo(line, err=descriptor == _STDERR)
    else:
        printed.append((descriptor, f"{line}\n"))


def print_json(result: object) -> None:
    """DEL and the C1 controls are legal in JSON, but a terminal would act on them."""
    text = msgspec.json.encode(result, enc_hook=lambda path: neutral(str(path))).decode()
    _print(_STDOUT, _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text))


def say(text: str = "") -> None:
    _print(_STDOUT, neutral(text))


def note(text: str) -> None:
    """A remark that is no part of the result."""
    _print(_STDERR, neutral(text))


def note_fallback(why: dict[str, str] | None) -> None:
    if why:
        note(f"Searched by words alone. {why['message']} {why['hint']}")


def fields(pairs: Sequence[tuple[str, object]]) -> None:
    """Labelled values, one to a line. Empty ones are left out."""
    shown = [(name, value) for name, value in pairs if value not in (None, "")]
    width = max((len(name) for name, _ in shown), default=0)
    for name, value in shown:
        say(f"{name:<{width}}  {value}")


def listed(lines: Sequence[str], most: int = 15) -> str:
    """The first few, each indented on a new line, to follow a colon."""
    shown = list(lines[:most])
    if len(lines) > most:
        shown.append(f"… and {len(lines) - most:,} more")
    return "".join(f"\n  {line}" for line in shown)


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """The last column takes the room that the others leave, so IDs are never cut."""
    cells = [[neutral(" ".join(str(cell).split())) for cell in row] for row in rows]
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
    """For work whose size is learned as it goes. A bar shows only while there is much to do."""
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


def print_intake(result: "Intake") -> None:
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
        note(
            f"  Skipped {count:,}: {reason.rstrip('.')}" + (f" (first in {place})" if place else "")
        )
