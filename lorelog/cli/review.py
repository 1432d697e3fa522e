"""`lorelog review`: goes through notes with one key for each."""

from contextlib import suppress
from textwrap import fill, indent

import click

from lorelog.app import review as reviewing
from lorelog.app.review import Decision, ReviewItem, ReviewQueue, Verdict
from lorelog.cli import scope
from lorelog.cli.invocation import Command, Invocation
from lorelog.cli.output import note, say
from lorelog.text import times
from lorelog.text.amounts import counted
from lorelog.text.terminal import printable

_KEYS: dict[str, Verdict] = {"k": "keep", "\r": "keep", "\n": "keep", "d": "drop", "p": "pin"}
_WIDTH = 100


@click.command(cls=Command)
@click.option("--limit", type=click.IntRange(1, 200), default=50)
@scope.project_option
def review(cli: Invocation, limit: int, project: str | None) -> int:
    """Keep, edit, drop or pin what was learned, with one key for each note.

    Your decisions are saved when you reach the end or quit. Without a terminal, the notes are only
    listed.

    Example: lorelog review
    """
    context = scope.context(cli, project)
    queue = reviewing.queue(cli.store, context, limit)
    if cli.as_json or not (queue.items and cli.can_ask):
        listing = "\n\n".join(f"{item.id}  {_card(item)}" for item in queue.items)
        cli.emit(queue, listing or "There is nothing to review.")
        return 0
    decisions: list[Decision | None] = []
    with suppress(KeyboardInterrupt, EOFError, click.Abort):
        _go_through(queue, decisions)
    result = reviewing.apply(cli.store, context, [*filter(None, decisions)])
    say(f"\n{result}")
    for error in result.errors:
        note(f"Not changed: {error.message}")
    if left := queue.more + len(queue.items) - sum(map(bool, decisions)):
        note(f"{counted(left, 'note')} left for another time.")
    return 1 if result.errors else 0


def _go_through(queue: ReviewQueue, decisions: list[Decision | None]) -> None:
    """Ask about each item, and add the answer to `decisions`. A skipped one gets None."""
    total = len(queue.items)
    while True:
        if len(decisions) == total:
            say("\nThat was the last. [u]ndo, or any other key to save")
            if click.getchar().lower() != "u":
                return
            decisions.pop()
        item = queue.items[len(decisions)]
        offer = f"  [a]dd to {queue.rules_file}" if item.diff else ""
        say(f"\n{len(decisions) + 1}/{total}  {_card(item)}")
        say(f"[k]eep  [e]dit  [d]rop  [p]in{offer}  [s]kip  [u]ndo  [q]uit")
        while (key := click.getchar().lower()) not in (*_KEYS, *"esuq", *"a" * bool(offer)):
            pass
        if key == "q":
            return
        if key == "u":
            del decisions[-1:]
        elif key == "s":
            decisions.append(None)
        elif decision := _decision(item, key):
            decisions.append(decision)
            say(f"→ {decision.verdict}")


def _decision(item: ReviewItem, key: str) -> Decision | None:
    """The decision that a key makes, or None if the person thinks better of it."""
    if key == "e":
        title = _edited(item.title)
        return Decision(item.id, "edit", title) if title else None
    if key == "a":
        say(f"\n{item.diff}\n\nWrite this? [y/n]")
        return Decision(item.id, "write") if click.getchar().lower() == "y" else None
    return Decision(item.id, _KEYS[key])


def _edited(title: str) -> str:
    import readline

    readline.set_startup_hook(lambda: readline.insert_text(printable(title)))
    try:
        return input("Say instead: ").strip()
    finally:
        readline.set_startup_hook()


def _card(item: ReviewItem) -> str:
    seen = f", seen in {item.sessions} sessions" if item.sessions > 1 else ""
    paragraphs = [item.title, item.body[: 4 * _WIDTH]]
    paragraphs += (f"Conflicts with: {other.title}" for other in item.conflicts_with)
    lines = [fill(text, _WIDTH - 2) for text in paragraphs if text]
    lines += (indent(fill(f"{q.role}: {q.text}", _WIDTH - 4), "│ ") for q in item.evidence)
    heading = f"{item.kind}, {item.reason}, {times.shown(item.time)}{seen}"
    return "\n".join([heading, *(indent(text, "  ") for text in lines)])
