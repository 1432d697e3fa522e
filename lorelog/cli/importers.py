"""`lorelog import`: other memory tools' stores, and taking an import back."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ledger.errors import LorelogError
from lorelog.agents.homes import home_of
from lorelog.agents.registry import AGENTS
from lorelog.capture.counts import Tally
from lorelog.cli import scope
from lorelog.cli.invocation import FILE, Command, Invocation, confirming, flag
from lorelog.cli.output import announce, exit_status, note, print_skips, progress, say, table
from lorelog.importers import claude_mem, claude_memory, codex_memory, discovery, undo_import
from lorelog.importers.databases import ForeignDatabase
from lorelog.importers.import_run import ImportOptions, ImportReport, ImportRun
from lorelog.importers.project_matching import ProjectMatcher, parse_mapping
from lorelog.importers.sessions import SessionLookup
from lorelog.text import times
from lorelog.text.amounts import counted

_MOST_LISTED = 20

dry_run_option = flag("--dry-run", help="Only show what would be stored.")
map_option = click.option(
    "--map",
    "maps",
    multiple=True,
    metavar="KEY=DIR",
    help="The project for what the source calls KEY, where nothing else tells.",
)
filter_options = scope.OptionGroup(
    click.option("--since", metavar="WHEN", help="A date, a time, or an age such as 90d."),
    click.option("--limit", type=click.IntRange(1), help="Only the newest so many."),
)
store_options = scope.OptionGroup(
    dry_run_option,
    click.option(
        "--project",
        "projects",
        multiple=True,
        metavar="KEY",
        help="Only this project, by the source's name or by ours.",
    ),
    filter_options,
    map_option,
)


@click.command("claude-mem", cls=Command)
@click.option("--db", type=FILE, help="[default: ~/.claude-mem/claude-mem.db]")
@click.option("--workspace-root", type=FILE, help="The folder that keys such as org/repo are in.")
@flag("--no-prompts", help="Leave its history of prompts.")
@store_options
def import_claude_mem(
    cli: Invocation, db: Path | None, workspace_root: Path | None, no_prompts: bool, **chosen: Any
) -> int:
    """Copy claude-mem's observations, summaries and prompts. It may be running meanwhile.

    Example: lorelog import claude-mem --dry-run --map shop=~/code/shop
    """
    with ForeignDatabase(db or claude_mem.usual_database(os.environ)) as database:
        run, report = start(cli, claude_mem.SOURCE, workspace=workspace_root, **chosen)
        source = claude_mem.ClaudeMem(database, SessionLookup(cli.store, os.environ), report)
        with progress("Importing", source.size(prompts=not no_prompts), of_bytes=False) as advance:
            run.take(source.memories(report), advance)
            if not no_prompts:
                run.take(source.prompts(report.prompts), advance)
    cli.emit(report, print_report)
    prompts = report.prompts
    prompts_read = prompts.inserted + prompts.existing + prompts.live
    return exit_status(report, report.conflicts + prompts_read)


@click.command("claude", cls=Command)
@click.option("--dir", "folder", type=FILE, help="[default: ~/.claude/projects]")
@store_options
def import_claude(cli: Invocation, folder: Path | None, **chosen: Any) -> int:
    """Copy Claude Code's auto-memory. For its sessions, use `lorelog claude import`.

    Example: lorelog import claude --dry-run
    """
    run, report = start(cli, claude_memory.SOURCE, **chosen)
    run.take(claude_memory.entries(folder or home_of("claude", os.environ) / "projects", report))
    cli.emit(report, print_report)
    note("For Claude Code's past sessions, run `lorelog claude import`.")
    return exit_status(report, report.conflicts)


@click.command("codex", cls=Command)
@click.option("--dir", "folder", type=FILE, help="[default: ~/.codex]")
@click.option("--project-dir", metavar="DIR", help="For memories that name no directory.")
@store_options
def import_codex(
    cli: Invocation, folder: Path | None, project_dir: str | None, **chosen: Any
) -> int:
    """Copy Codex's memories. For its sessions, use `lorelog codex import`.

    Example: lorelog import codex --dry-run
    """
    if project_dir:
        chosen["maps"] += (f"{codex_memory.NO_DIRECTORY}={project_dir}",)
    run, report = start(cli, codex_memory.SOURCE, **chosen)
    named = {"CODEX_HOME": str(folder), "CODEX_SQLITE_HOME": ""} if folder else {}
    run.take(codex_memory.CodexMemories(cli.store, {**os.environ, **named}, report).entries())
    cli.emit(report, print_report)
    note("For Codex's past sessions, run `lorelog codex import`.")
    return exit_status(report, report.conflicts)


@click.command("list", cls=Command)
def list_imports(cli: Invocation) -> None:
    """List the imports that `import undo` can take back.

    Example: lorelog import list
    """
    found = undo_import.history(cli.store)
    rows = []
    for run in found:
        source = f"{run.source}, undone" if run.undone else run.source
        rows.append((run.id, times.shown(run.time, clock=True), run.memories, run.prompts, source))
    table(("ID", "When", "Memories", "Prompts", "Source"), rows, "No imports yet.")
    cli.emit({"imports": found})


@click.command(cls=Command)
@click.argument("name", metavar="[ID|SOURCE]", required=False)
@confirming
def undo(cli: Invocation, name: str | None) -> None:
    """Take back the latest import, another, or all of one source. It can then be run again.

    Example: lorelog import undo claude-mem
    """
    plan = undo_import.plan(cli.store, name)
    memories = sum(run.memories for run in plan.imports) - plan.kept
    prompts = sum(run.prompts for run in plan.imports)
    amount = f"{counted(memories, 'memory')} and {counted(prompts, 'prompt')}"
    source = plan.imports[0].source
    cli.confirm(f"This destroys lorelog's copy of {amount} from {source}.", "Undo the import?")
    undo_import.undo(cli.store, plan).require_complete()
    say(f"Removed {amount}.")
    if plan.kept:
        note(f"Kept {plan.kept:,} that you have published or shared since.")
    ids = [run.id for run in plan.imports]
    cli.emit({"undone": ids, "memories": memories, "prompts": prompts, "kept": plan.kept})


COMMANDS = [import_claude_mem, import_claude, import_codex, list_imports, undo]


def start(
    cli: Invocation,
    source: str,
    *,
    dry_run: bool,
    since: str | None,
    limit: int | None,
    maps: tuple[str, ...],
    projects: tuple[str, ...] = (),
    workspace: Path | None = None,
) -> tuple[ImportRun, ImportReport]:
    """Set up an import from another tool's store, with an empty report."""
    folders = (name for name in projects if os.path.isdir(name) and name.startswith(("/", ".")))
    options = ImportOptions(
        dry_run=dry_run,
        since=times.parse_option(since),
        limit=limit,
        projects=(*projects, *(scope.context(cli, folder).project.id for folder in folders)),
    )
    matcher = ProjectMatcher(cli.store, source, parse_mapping(maps), workspace)
    report = ImportReport()
    return ImportRun(cli.store, source, matcher, options, report), report


def offer_own_memories(cli: Invocation, agents: Sequence[str], since: str | None) -> dict[str, int]:
    """Offer to import the memories that agents keep by themselves. Returns how many, by agent."""

    def take(agent: str, *, dry_run: bool) -> int:
        options = ImportOptions(dry_run=dry_run, since=times.parse_option(since))
        return discovery.import_source(cli.store, agent, os.environ, options).inserted

    copied = {}
    for agent in (each for each in (claude_memory.SOURCE, codex_memory.SOURCE) if each in agents):
        try:
            found = counted(count := take(agent, dry_run=True), "memory")
            question = f"{AGENTS[agent]} keeps {found} of its own. Import, for all your agents?"
            if count and (cli.yes or click.confirm(question, True, err=True)):
                copied[agent] = take(agent, dry_run=False)
                announce(
                    f"Imported {found} from {AGENTS[agent]}. `lorelog import undo` undoes that."
                )
        except LorelogError as error:
            if error.code != "not_found":
                announce(f"{AGENTS[agent]}'s own memories were not imported. {error.message}")
    return copied


def print_counts(verb: str, tally: Tally, conflicts: int) -> None:
    say(
        f"{verb} {counted(tally.inserted, 'memory')}: {tally.existing:,} known, "
        f"{tally.skipped:,} skipped, {conflicts:,} known with other text and left as stored."
    )
    print_skips(tally)


def print_report(report: ImportReport) -> None:
    verb, prompts = "Would import" if report.dry_run else "Imported", report.prompts
    print_counts(verb, report, report.conflicts)
    if prompts.inserted or prompts.existing or prompts.skipped or prompts.live:
        say(
            f"{verb} {counted(prompts.inserted, 'prompt')}: {prompts.existing:,} known, "
            f"{prompts.skipped:,} skipped, {prompts.live:,} left to their transcripts."
        )
        print_skips(prompts)
    if report.projects:
        rows = [
            (p.memories, f"{p.name} (no folder)" if p.unplaced else p.name) for p in report.projects
        ]
        table(("Memories", "Project"), rows[:_MOST_LISTED])
    for key in report.unused_maps:
        note(f"--map {key} had no effect, since no record has that key.")
    if unplaced := next((p for p in report.projects if p.unplaced), None):
        remedy = (
            f"add --map {shlex.quote(str(unplaced.unplaced))}=DIR"
            if report.dry_run
            else f"run `lorelog project merge {unplaced.id} DIR`"
        )
        note(f"No agent sees a project without a folder. For {unplaced.name}, {remedy}.")
    if report.id:
        note(f"`lorelog import undo {report.id}` takes it back.")
