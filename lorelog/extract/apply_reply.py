"""Turns a model's reply into events, as far as it may be trusted.

The model reads text that anyone may have written. So it cannot make a rule or undo what a person
said without citing the person, and it cannot reach beyond its project.
"""

from collections.abc import Sequence

from msgspec.structs import replace
from rapidfuzz.fuzz import partial_ratio

from ledger.event import DEVICE, Draft
from ledger.kinds import MemoryRetracted, MemorySeen
from lorelog.extract import retire_rule_notes
from lorelog.extract.digest import DigestLine
from lorelog.extract.findings import Finding, Step
from lorelog.extract.model_reply import Mention, ModelReply, ProposedNote, SessionSummary
from lorelog.extract.model_request import RequestPart
from lorelog.extract.persist import MemoryBatch
from lorelog.memory import sightings, status
from lorelog.memory.consolidation import retraction_reasons
from lorelog.policy.project_context import ProjectContext
from lorelog.recall.memory_search import as_saved
from lorelog.shell.local_paths import project_files, project_root, without_local_paths
from lorelog.store import Store
from lorelog.text.similarity import Relation, Text, keyword_overlap, relation
from projections import memory_queries
from projections.memory_queries import Memory

_LONGEST_LINE = 300
_LONGEST_BODY = 2_000
_MOST_FILES = 5
_MOST_SOURCES = 200
_COPIED = 0.75


class ReplyChanges:
    """The events that one reply leads to. They are gathered in `batch`."""

    def __init__(
        self, store: Store, context: ProjectContext, origin: str, part: RequestPart
    ) -> None:
        self._store, self._context, self._origin, self._part = store, context, origin, part
        self.batch = MemoryBatch(store)
        self._settled: set[str] = set()
        """The IDs of the notes that this reply has already replaced, dropped or marked."""

    def apply(self, reply: ModelReply, covered: Sequence[Step]) -> None:
        """Draft the reply's new, dropped and seen notes. `covered` are the digest's steps."""
        leftovers = retire_rule_notes.leftovers(self._store, self._context, covered)
        dropped = [self._current(mention.note) for mention in reply.drop]
        for proposal in reply.notes:
            if proposal.kind == "todo" or not proposal.line.rstrip().endswith(("?", "？")):
                self._add(proposal, [*filter(None, dropped)], leftovers)
        for mention in reply.drop:
            self._drop(mention)
        for mention in reply.seen:
            self._see(self._current(mention.note), self._cited(mention.turns))
        for memory in leftovers:
            if memory.id not in self._settled:
                self.batch.drafts += retire_rule_notes.retiring(self._store, memory)

    def summarise(self, summary: SessionSummary | None, earlier_id: str) -> str:
        """Draft the session's new summary, and return its ID, or "" if there is none."""
        is_given = summary and any(map(str.isalnum, summary.purpose))
        if not (summary and is_given and self.batch.may_summarise(earlier_id)):
            return ""
        steps = _steps_of(self._part.entries)
        finding = Finding(
            kind="summary",
            title=_clean_text(summary.purpose, steps[-1], _LONGEST_LINE),
            body=_clean_text(summary.outcome, steps[-1], _LONGEST_BODY),
            sources=steps[-_MOST_SOURCES:],
            inherited=self._sources_of(memory_queries.get(self._store.index, earlier_id)),
        )
        return self.batch.add_summary(finding, self._context, self._origin, earlier_id)

    def _add(self, proposal: ProposedNote, dropped: list[Memory], leftovers: list[Memory]) -> None:
        cited = self._cited(proposal.turns)
        finding = _finding(proposal, cited, self._part.entries)
        named = [*filter(None, map(self._current, dict.fromkeys(proposal.replaces)))]
        if refused := [memory for memory in named if not _may_contradict(cited, memory)]:
            # The two notes conflict, and the one that is newer or a person's stays.
            for kept in (m for m in refused if _says_it_again(finding, m)):
                self._see(kept, cited)
            return
        # A dropped note that resembles the new one is superseded by it, and is not its duplicate.
        named += (m for m in dropped if _may_contradict(cited, m) and _is_related(finding, m))
        old = [memory for memory in named if self._may_change(memory)]
        old = [m for m in dict.fromkeys(old) if m.id not in self._settled]
        guesses = [m for m in leftovers if m.id not in self._settled and _is_related(finding, m)]
        finding = self._inherit_from(finding, old)
        replaced = [memory.id for memory in (*old, *guesses)]
        if self.batch.add(finding, self._context, self._origin, replaced):
            self._settled.update(replaced)
        else:
            known = (note.memory for note in self._part.notes.values())
            duplicate = max(
                known, key=lambda memory: keyword_overlap(finding, memory), default=None
            )
            if duplicate and _says_it_again(finding, duplicate):
                self._see(memory_queries.get(self._store.index, duplicate.id), cited)

    def _inherit_from(self, finding: Finding, old: Sequence[Memory]) -> Finding:
        """Give a finding the confidence and the sources of the notes that it replaces."""
        if not old:
            return finding
        session = finding.sources[-1].capture.session
        was_doubted = all(memory.tentative and memory.session == session for memory in old)
        restates_a_rule = finding.kind == "preference" and all(m.is_instruction for m in old)
        return replace(
            finding,
            tentative=finding.tentative and was_doubted,
            stated=finding.stated or (restates_a_rule and finding.from_person),
            inherited=self._sources_of(*old),
        )

    def _drop(self, mention: Mention) -> None:
        old, cited = self._current(mention.note), self._cited(mention.turns)
        if not old or old.id in self._settled:
            return
        steps = _steps_of(cited)
        if old.kind == "todo":
            if old.at <= steps[-1].at and not old.done:
                self.batch.drafts += status.marking(self._store, old, "done", True)
        elif self._may_change(old) and _may_contradict(cited, old):
            why = self._store.redactor.redact(_clean_text(mention.why, steps[-1], _LONGEST_LINE))
            retraction = MemoryRetracted(
                memory=old.id,
                reason=f"{retraction_reasons.OUTDATED} {why}".strip(),
                sources=_ids(steps),
            )
            first, *shared = status.hiding(self._store, old, retraction)
            self.batch.drafts += [replace(first, at=steps[-1].at), *shared]
        self._settled.add(old.id)

    def _see(self, memory: Memory | None, cited: Sequence[DigestLine]) -> None:
        """Draft a sighting of a memory.

        A preference needs a person's prompt as evidence. An agent that keeps to a habit because it
        was told to is no new sign of the habit.
        """
        if not memory or memory.id in self._settled or memory.state != "current":
            return
        if memory.kind == "preference" and not any(entry.is_typed for entry in cited):
            return
        steps = _steps_of(cited)
        last = steps[-1].capture
        seen = MemorySeen(
            memory=memory.id, agent=last.agent, session=last.session, sources=_ids(steps)
        )
        scope = DEVICE if DEVICE in (self._context.scope, memory.scope) else self._context.scope
        sighting = Draft(seen, scope, steps[-1].at)
        self.batch.drafts += sightings.seen_again(self._store, memory, sighting)
        self._settled.add(memory.id)

    def _cited(self, turns: Sequence[int]) -> list[DigestLine]:
        return [self._part.entries[turn - 1] for turn in sorted(set(turns))]

    def _current(self, name: str) -> Memory | None:
        memory = memory_queries.get(self._store.index, self._part.notes[name].memory.id)
        return memory if memory and memory.state == "current" else None

    def _may_change(self, old: Memory) -> bool:
        """Whether a reply may replace or drop the note. A pinned or a global note stays."""
        context = self._context
        is_here = old.project in context.project.members and old.scope == context.scope
        return is_here and not old.pinned

    def _sources_of(self, *memories: Memory | None) -> tuple[bytes, ...]:
        """The sources of old memories, which a rewording cites so that erasure reaches it too."""
        saved = (as_saved(self._store, memory) for memory in memories if memory)
        return tuple(id for each in saved for id in each.sources)[: 4 * _MOST_SOURCES]


def _finding(
    proposal: ProposedNote, cited: Sequence[DigestLine], digest: Sequence[DigestLine]
) -> Finding:
    steps = _steps_of(cited)
    line = Text(_clean_text(proposal.line, steps[-1], _LONGEST_LINE))
    typed = [Text(entry.text) for entry in cited if entry.is_typed]
    by_person = any(keyword_overlap(line, words) for words in typed)
    is_from_output = _copies(line.title, digest, "failed", "harness")
    is_planted = is_from_output and not _copies(line.title, cited, "person")
    is_rule = proposal.kind == "preference" and bool(typed) and not is_planted
    is_demoted = proposal.kind == "preference" and not is_rule
    return Finding(
        kind="lesson" if is_demoted else proposal.kind,
        title=line.title,
        body=_clean_text(proposal.why, steps[-1], _LONGEST_BODY),
        sources=steps,
        from_person=is_rule or len(typed) == len(cited),
        stated=is_rule and proposal.basis == "stated" and by_person,
        tentative=proposal.basis == "guess" or is_demoted,
        general=proposal.general,
        files=tuple(dict.fromkeys(_files(proposal.files, steps[-1]))),
    )


def _copies(line: str, entries: Sequence[DigestLine], *roles: str) -> bool:
    """Whether the line stands nearly word for word in an entry of one of these roles."""
    texts = (entry.text.lower() for entry in entries if entry.role in roles)
    long_enough = (text for text in texts if len(text) >= _COPIED * len(line))
    return any(partial_ratio(line.lower(), text) >= 100 * _COPIED for text in long_enough)


def _may_contradict(cited: Sequence[DigestLine], old: Memory) -> bool:
    """Whether the cited lines may overrule a memory.

    They must not be older than the memory, and only a person overrules a person.
    """
    is_by_person = not old.inferred or old.kind == "preference"
    has_the_right = not is_by_person or any(entry.is_typed for entry in cited)
    return has_the_right and old.at <= _steps_of(cited)[-1].at


def _is_related(finding: Finding, old: Memory) -> bool:
    return relation(Text(finding.title), Text(old.title)) >= Relation.RELATED


def _says_it_again(finding: Finding, old: Memory) -> bool:
    return relation(Text(finding.title), Text(old.title)) >= Relation.SAME


def _steps_of(entries: Sequence[DigestLine]) -> tuple[Step, ...]:
    steps = {step.id: step for entry in entries for step in entry.steps}
    return tuple(sorted(steps.values(), key=lambda step: step.at))


def _ids(steps: Sequence[Step]) -> tuple[bytes, ...]:
    return tuple(step.id for step in steps)


def _files(named: Sequence[str], step: Step) -> list[str]:
    """Clean the file names that a model gave, which are relative to the project's root."""
    root = replace(step.capture, cwd=project_root(step.capture), subdirectory="")
    return project_files([name for name in named[:_MOST_FILES] if name.isprintable()], root)


def _clean_text(text: str, step: Step, longest: int) -> str:
    text = without_local_paths(text[: 2 * _LONGEST_BODY], step.capture, typed=True)
    if len(text) <= longest:
        return text
    return f"{text[:longest].rpartition(' ')[0] or text[:longest]}…"
