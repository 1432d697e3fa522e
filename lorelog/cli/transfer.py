"""`lorelog export` and `lorelog import`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from lorelog.cli import importers, scope
from lorelog.cli.invocation import FILE, Command, Group, Invocation, flag
from lorelog.cli.output import exit_status, note, progress, say
from lorelog.importers.import_run import ImportOptions
from lorelog.importers.project_matching import parse_mapping
from lorelog.memory import export_file, jsonl_files
from lorelog.recall.pools import pool_named
from lorelog.text import times
from lorelog.text.amounts import counted, listed
from lorelog.wiki import writer
from lorelog.wiki.importing import MarkdownImport, MarkdownReport
from lorelog.wiki.writer import Written
from projections import memory_queries
from projections.memory_queries import EVERY_STATE, Memory, MemoryFilter

_MOST_LISTED = 30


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
        cli.emit(result, _print_written)
        return
    if out.is_dir():
        out /= writer.SINGLE_PAGE if format == "markdown" else "memories.jsonl"
    memories: Iterable[Memory] = memory_queries.each(cli.store.index, only, oldest_first=True)
    left_out = 0
    if format == "markdown" and not include_private:
        memories = export_file.allowed_at(cli.store, chosen := [*memories], out)
        left_out = len(chosen) - len(memories)
    count = export_file.export(cli.store, memories, format, out, force=force)
    note(f"Wrote {counted(count, 'memory')} to {out}. {_about_left_out(left_out)}".strip())
    cli.emit({"exported": count, "path": out, "left_out": left_out})


@click.group("import", cls=Group, commands=importers.COMMANDS)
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
    importers.print_counts("Imported", result, result.conflicts)
    cli.emit(result)
    return exit_status(result, result.conflicts)


@import_group.command("markdown")
@click.argument("path", type=FILE)
@importers.dry_run_option
@flag("--adopt", help="Take in a wiki's memories that this store lacks.")
@flag("--check", help="A dry run that exits 1 if it finds a problem.")
@scope.project_option
@importers.filter_options
@importers.map_option
def import_markdown(
    cli: Invocation,
    path: Path,
    dry_run: bool,
    adopt: bool,
    check: bool,
    project: str | None,
    since: str | None,
    limit: int | None,
    maps: tuple[str, ...],
) -> int:
    """Store your edits to an exported wiki. Or read a mehmory store, or plain notes.

    Example: lorelog import markdown docs/wiki --dry-run
    """
    options = ImportOptions(dry_run=dry_run or check, since=times.parse_option(since), limit=limit)
    job = MarkdownImport(
        cli.store, scope.context(cli, project), options, parse_mapping(maps), adopt=adopt
    )
    found = job.run(path)
    cli.emit(found, _print_findings)
    if check and (found.unplaced or found.broken_links or found.contradictions or found.errors):
        return 1
    return exit_status(found, found.conflicts + len(found.changes))


def _print_written(result: Written) -> None:
    changed = len(result.written) + len(result.removed)
    note(
        f"Wrote {counted(result.exported, 'memory')} to {result.path}: "
        f"{counted(changed, 'file')} changed."
    )
    if result.left_out:
        note(_about_left_out(result.left_out))
    if result.dropped:
        note(f"Took {result.dropped:,} off its pages that this store does not have.")


def _about_left_out(count: int) -> str:
    sentence = (
        f"Left out {count:,} that are private, global or of another project that is local, since "
        "this is in a repository. --include-private writes them too."
    )
    return sentence if count else ""


def _print_findings(found: MarkdownReport) -> None:
    if found.projects or found.skipped or found.conflicts:
        importers.print_report(found)
    elif not found.changes:
        say(f"Nothing has changed: {counted(found.existing, 'memory')} known.")
    _section(
        f"{'Would make' if found.dry_run else 'Made'} {counted(len(found.changes), 'change')}",
        [f"{c.id or 'new'}  {', '.join(c.actions)}: {c.title[:80]}" for c in found.changes],
    )
    outdated = [sentence for change in found.changes for sentence in change.left_out]
    _section("Left out of their bodies, as they went with the old titles", outdated)
    _section("Could not place", [f"{_at(u.path, u.line)}: {u.reason}" for u in found.unplaced])
    _section("Broken links", [f"{_at(b.path, b.line)}: {b.target}" for b in found.broken_links])
    _section(
        "These may contradict each other",
        [f"{c.one}: {c.one_says}\n  {c.other}: {c.other_says}" for c in found.contradictions],
    )
    if found.changes and not found.dry_run:
        note("Export the wiki again, so that its pages show the new IDs.")


def _section(heading: str, lines: Sequence[str]) -> None:
    if lines:
        say(f"{heading}:{listed(lines, _MOST_LISTED)}")
    if len(lines) > _MOST_LISTED:
        note("--json lists them all.")


def _at(path: str, line: int) -> str:
    here = Path.cwd()
    shown = Path(path).relative_to(here) if Path(path).is_relative_to(here) else path
    return f"{shown}:{line}" if line else str(shown)
