"""Finds the history that `init` offers to import, and the memories that it then shows."""

from collections.abc import Sequence
from itertools import islice

from lorelog.app.ingest import IngestResult
from lorelog.capture.cursors import Transcript
from lorelog.capture.transcript_discovery import (
    ProjectHistory,
    by_project,
    history_paths,
    transcripts_in,
)
from lorelog.extract.retire_rule_notes import awaits_a_model
from lorelog.policy import gate, rule_changes
from lorelog.policy.project_context import ProjectContext
from lorelog.store import Store
from projections import memory_queries
from projections.memory_queries import Memory, MemoryFilter

_SHOWN_MEMORIES = 8
_REVIEWED_PREFERENCES = 25


def find_history(
    store: Store,
    agents: Sequence[str],
    exclude: Sequence[str],
    oldest: int | None,
    result: IngestResult,
) -> tuple[list[Transcript], list[ProjectHistory]]:
    """Switch off the `exclude` paths. Return all transcripts, and the projects that are still on.

    One agent's unreadable history is noted in `result`, and does not stop the others.
    """
    for pattern in exclude:
        rule_changes.set_pattern_mode(store, "path", pattern, "off")
    transcripts: list[Transcript] = []
    for agent in agents:
        try:
            transcripts += transcripts_in(history_paths(agent), agent, result, oldest)
        except OSError as error:
            result.fail(str(error.filename), 0, error.strerror or "unreadable")
    projects = by_project(store, transcripts)
    return transcripts, [each for each in projects if not each.project_context.denial(gate.RECORD)]


def sample_memories(store: Store, context: ProjectContext) -> list[Memory]:
    """Return a few of the newest memories, with this project's first and summaries last."""
    found: dict[str, Memory] = {}
    for kinds in (("lesson", "decision", "attempt", "todo"), ("summary",)):
        for where in (context.visible, None):
            only = MemoryFilter(projects=where, kinds=kinds)
            newest = memory_queries.newest(store.index, only, _SHOWN_MEMORIES)
            found |= {m.id: m for m in newest if not awaits_a_model(store, m)}
    return list(found.values())[:_SHOWN_MEMORIES]


def inferred_preferences(store: Store) -> list[Memory]:
    preferences = memory_queries.newest(store.index, MemoryFilter(kinds=("preference",)), -1)
    inferred = (m for m in preferences if m.inferred and not awaits_a_model(store, m))
    return [*islice(inferred, _REVIEWED_PREFERENCES)]
