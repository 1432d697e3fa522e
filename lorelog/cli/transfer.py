"""`lorelog export` and `lorelog import`."""

from collections.abc import Iterable
from pathlib import Path

import click

from lorelog.cli import importers, scope, wiki
from lorelog.cli.invocation import FILE, Command, Group, Invocation, flag
from lorelog.cli.output import exit_status, note, print_skips, progress, say
from lorelog.memory import export_file, jsonl_files
from lorelog.recall.pools import pool_named
from lorelog.text.amounts import counted
from lorelog.wiki import writer
from projections import memory_queries
from projections.memory_queries import EVERY_STATE, Memory, MemoryFilter


@click.command(cls=Command)
@click.option("--format", type=click.Choice(["jsonl", "markdown"], False), default="jsonl")
@click.option("--out", type=FILE, required=True, help="The file to write, or a folder for a wiki.")
@flag("--all", "hidden", help="Retracted and superseded memories too.")
@click.option("--pool", metavar="POOL", help="This team's memories, in place of your own.")
@flag("--force", help="Replace other files, and pages that hold edits.")
@flag("--include-private", help="Write private and global memories into a repository too.")
@scope.projects_options
def export(
    cli: Invocation,
    format: str,
    out: Path,
    hidden: bool,
    pool: str | None,
    force: bool,
    include_private: bool,
    where: scope.Projects,
) -> None:
    """Write this project's memories, and the global ones, to a file or a wiki.

    Example: lorelog export --format markdown --out docs/wiki
    """
    only = MemoryFilter(
        projects=where.visible(cli),
        states=EVERY_STATE if hidden else ("current",),
        pool=pool_named(cli.store.index, pool).pool if pool else None,
        trusted=None if pool else (),
    )
    if format == "markdown" and writer.is_for_a_wiki(out):
        context = None if where.all_projects else scope.context(cli, where.project)
        result = writer.export(
            cli.store, context, only, out, force=force, everything=include_private
        )
        cli.emit(result, wiki.print_written)
        return
    if out.is_dir():
        out /= writer.SINGLE_PAGE if format == "markdown" else "memories.jsonl"
    memories: Iterable[Memory] = memory_queries.each(cli.store.index, only, oldest_first=True)
    left_out = 0
    if format == "markdown" and not include_private:
        memories = export_file.allowed_at(cli.store, chosen := [*memories], out)
        left_out = len(chosen) - len(memories)
    count = export_file.export(cli.store, memories, format, out, force=force)
    written = f"Wrote {counted(count, 'memory')} to {out}. {wiki.about_left_out(left_out)}".strip()
    cli.emit({"exported": count, "path": out, "left_out": left_out}, lambda _: note(written))


@click.group("import", cls=Group, commands=[wiki.import_markdown, *importers.COMMANDS])
def import_group() -> None:
    """Import memories. `lorelog claude import` and `lorelog codex import` read sessions.

    Example: lorelog import jsonl notes.jsonl
    """


@import_group.command()
@click.argument("file", type=FILE)
@scope.project_option
def jsonl(cli: Invocation, file: Path, project: str | None) -> int:
    """Import lines of {kind, title, body, source_id?, time?}, or what `export` wrote.

    Example: lorelog import jsonl notes.jsonl
    """
    with progress("Importing", file.stat().st_size, of_bytes=True) as advance:
        result = jsonl_files.import_file(cli.store, scope.context(cli, project), file, advance)
    say(
        f"Imported {counted(result.inserted, 'memory')}: "
        f"{result.existing:,} known, {result.skipped:,} skipped, "
        f"{result.conflicts:,} known with other text and left as stored."
    )
    print_skips(result)
    cli.emit(result)
    return exit_status(result, result.conflicts)
