"""Turns findings into the events that save them, whichever provider made them."""

from collections.abc import Sequence

from ledger.event import Draft
from ledger.kinds import MemorySaved
from lorelog.extract.dedupe import deduplicate
from lorelog.extract.findings import Finding
from lorelog.memory import sharing
from lorelog.memory.file_snapshots import with_file_sketches
from lorelog.memory.validation import (
    LONGEST_PATH,
    MOST_FILES,
    first_marks,
    new_id,
    placed,
    validated,
)
from lorelog.policy.project_context import ProjectContext
from lorelog.shell.local_paths import project_root
from lorelog.store import Store
from projections import memory_queries, retention_queries
from projections.match import GLOBAL
from projections.memory_queries import Memory
from projections.sessions import key_of


class MemoryBatch:
    """Collects the new memories, and their events, for one commit."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.drafts: list[Draft] = []
        self.memories: list[MemorySaved] = []

    def add(
        self, finding: Finding, context: ProjectContext, origin: str, supersedes: Sequence[str] = ()
    ) -> MemorySaved | None:
        """Draft a finding as a memory. Returns None for a duplicate or a rejected claim."""
        store, last = self._store, finding.sources[-1]
        memory = MemorySaved(
            id=new_id(),
            kind=finding.kind,
            title=finding.title,
            body=finding.body,
            supersedes=tuple(supersedes),
            origin=origin,
            inferred=finding.inferred,
            private=finding.private,
            stated=finding.stated,
            tentative=finding.tentative,
            general=finding.general,
            sources=tuple(dict.fromkeys([*finding.inherited, *(s.id for s in finding.sources)])),
            agent=last.capture.agent,
            session=last.capture.session,
            subdirectory=last.capture.subdirectory,
            branch=last.capture.branch,
            commit=last.capture.commit,
            files=tuple(file for file in finding.files[:MOST_FILES] if len(file) <= LONGEST_PATH),
        )
        memory = validated(memory, store.redactor_at(last.at))
        memory = placed(memory, None if finding.everywhere else context)
        visible = (GLOBAL,) if finding.everywhere else context.visible
        if kept := deduplicate(store.index, memory, finding, visible, self.memories):
            if kept.project:
                kept = with_file_sketches(kept, project_root(last.capture), store.redactor, last.at)
            self.memories.append(kept)
            # A correction may carry along words that were never meant for a team.
            is_edit = supersedes and finding.kind != "summary"
            intent = sharing.SharingIntent("edit" if is_edit else "new")
            self.drafts += sharing.route(store, Draft(kept, context.scope, last.at), intent).drafts
        return kept

    def may_summarise(self, earlier_id: str) -> bool:
        """Whether a session may get a new summary: not if its last was hidden or erased."""
        earlier = memory_queries.get(self._store.index, earlier_id) if earlier_id else None
        return not earlier_id or (earlier is not None and earlier.state == "current")

    def add_summary(
        self, finding: Finding, context: ProjectContext, origin: str, earlier_id: str
    ) -> str:
        """Draft a session's summary in place of its earlier one. Returns its ID, or ""."""
        earlier = memory_queries.get(self._store.index, earlier_id) if earlier_id else None
        if earlier and self._outlived_its_turns(earlier, finding):
            earlier, earlier_id = None, ""
        memory = self.add(finding, context, origin, [earlier_id] if earlier_id else [])
        if memory and earlier and earlier.pinned:
            self.drafts += first_marks(memory.id, context.scope, ["pinned"])
        return memory.id if memory else ""

    def _outlived_its_turns(self, summary: Memory, finding: Finding) -> bool:
        """Whether retention has removed the summary's turns, so that it must not be replaced."""
        key = key_of(finding.sources[-1].capture)
        return retention_queries.latest_note(self._store.index, key) > summary.position
