"""Finds other tools' memory stores in their usual places, and imports them from there."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import msgspec

from ledger.errors import LorelogError, explained
from lorelog.agents.homes import home_of
from lorelog.importers import claude_mem, claude_memory, codex_memory
from lorelog.importers.databases import ForeignDatabase
from lorelog.importers.entries import ImportEntry
from lorelog.importers.import_run import ImportOptions, ImportReport, ImportRun
from lorelog.importers.project_matching import ProjectMatcher
from lorelog.importers.sessions import SessionLookup
from lorelog.store import Store

SOURCES = {
    claude_mem.SOURCE: "claude-mem",
    claude_memory.SOURCE: "Claude Code's memory",
    codex_memory.SOURCE: "Codex's memories",
}


class FoundStore(msgspec.Struct, frozen=True):
    source: str
    name: str
    records: int = 0
    problem: LorelogError | None = None
    """The error, if the store exists and cannot be read."""


def find_stores(store: Store, environment: Mapping[str, str]) -> list[FoundStore]:
    """Count the records in each known source's usual place. Nothing is changed."""
    found = []
    for source, name in SOURCES.items():
        try:
            found.append(FoundStore(source, name, _size(store, source, environment)))
        except (LorelogError, OSError) as failure:
            error = explained(failure)
            found.append(FoundStore(source, name, 0, None if error.code == "not_found" else error))
    return found


def import_source(
    store: Store, source: str, environment: Mapping[str, str], options: ImportOptions
) -> ImportReport:
    report = ImportReport()
    with _parts(store, source, environment, report) as parts:
        run = ImportRun(store, source, ProjectMatcher(store, source, {}), options, report)
        for entries in parts:
            run.take(entries)
    return report


def _size(store: Store, source: str, environment: Mapping[str, str]) -> int:
    if source == claude_mem.SOURCE:
        with _claude_mem(store, environment, ImportReport()) as reader:
            return reader.size(prompts=True)
    with _parts(store, source, environment, ImportReport()) as parts:
        return sum(1 for entries in parts for _ in entries)


@contextmanager
def _parts(
    store: Store, source: str, environment: Mapping[str, str], report: ImportReport
) -> Iterator[list[Iterable[ImportEntry]]]:
    if source == claude_mem.SOURCE:
        with _claude_mem(store, environment, report) as reader:
            yield [reader.memories(report), reader.prompts(report.prompts)]
    elif source == claude_memory.SOURCE:
        yield [claude_memory.entries(home_of("claude", environment) / "projects", report)]
    elif source == codex_memory.SOURCE:
        yield [codex_memory.CodexMemories(store, environment, report).entries()]
    else:
        raise LorelogError("not_found", "There is no such source.")


@contextmanager
def _claude_mem(
    store: Store, environment: Mapping[str, str], report: ImportReport
) -> Iterator[claude_mem.ClaudeMem]:
    with ForeignDatabase(claude_mem.usual_database(environment)) as database:
        yield claude_mem.ClaudeMem(database, SessionLookup(store, environment), report)
