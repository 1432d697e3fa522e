"""Works out which events an erasure destroys, from a ledger alone, so that it suits any copy."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from ledger.event import DEVICE, Draft, Event, is_team
from ledger.kinds import (
    AboutAMemory,
    Body,
    Capture,
    Followed,
    KnowledgeDefined,
    MemoryRestored,
    MemoryRetracted,
    MemorySaved,
    MemorySeen,
    ProjectMerged,
    ProjectRelated,
    ProjectRuled,
    ProjectSeen,
    Pruned,
    SessionAnnotated,
    SessionCard,
    SessionCarded,
    SessionHanded,
)
from ledger.store import Head, Ledger
from lorelog.erasure import text_matching
from projections.projects import CARRIERS

_SessionSummary = SessionCard | SessionCarded | SessionHanded


class ErasureTarget(msgspec.Struct, frozen=True, kw_only=True):
    memories: frozenset[str] = frozenset()
    events: frozenset[bytes] = frozenset()
    scope: bytes | None = None
    """If given, `events` names none of another scope."""
    sessions: frozenset[tuple[str, str, str]] = frozenset()
    """Each a project, an agent and an ID."""
    projects: frozenset[str] = frozenset()
    spellings: tuple[str, ...] = ()
    """The spellings of a text to erase, from `spellings_of`."""

    def is_in(self, text: str) -> bool:
        return text_matching.is_in(self.spellings, text)


class ErasurePlan(msgspec.Struct):
    head: Head | None = None
    """The ledger's head when planning began. The plan holds for as long as that stays."""
    positions: dict[bytes, int] = {}
    """The positions of the events to destroy, by their IDs."""
    kinds: Counter[str] = msgspec.field(default_factory=Counter)
    memories: list[str] = []
    sessions: list[str] = []
    """The IDs of the sessions that lose captures."""
    transcripts: set[str] = set()
    retractions: list[Draft] = []
    """Retractions without text, to keep hidden what an erased correction or retraction hid."""
    remainders: list[Draft] = []
    """New `Pruned` events, for the remnants that are not erased with the old ones."""
    uncovered: list[tuple[str, bytes]] = []
    """Memories in teams' pools that may need a retraction too, depending on who hid them."""
    travelled: dict[bytes, list[bytes]] = {}
    """The IDs of the events that may have left the device, by their scope."""
    travelled_memories: set[str] = set()
    spared_rules: int = 0
    """Rules that hold the text. Erasing one would switch capture back on."""
    matches: dict[str, list[str]] = {}
    """For each memory that holds the text itself, the fields that do."""
    capture_matches: Counter[str] = msgspec.field(default_factory=Counter)
    """The number of captures that hold the text, by the first field that does."""
    spared_names: int = 0
    """Events that stay, because the text is only a part of a name in them."""


class _Planner:
    """Plans the erasure of the target, the memories drawn from it, and their copies and changes."""

    def __init__(self, target: ErasureTarget) -> None:
        self._target = target
        self._plan = ErasurePlan()
        self._remarks: list[Event] = []
        self._rules: list[tuple[Event, ProjectRuled]] = []
        self._uncovered: dict[tuple[str, bytes], None] = {}
        self._sessions: dict[str, None] = {}
        self._affected_sessions: set[tuple[str, str, str]] = set()
        self._copies: list[tuple[Event, MemorySaved]] = []
        self._originals_gone: set[str] = set()
        self._spared: set[str] = set()
        self._drawn: set[str] = set()
        """The IDs of the memories that go because they were drawn from what is erased."""
        self._by_name: set[bytes] = set()
        """The events that go only for a name in them. What was drawn from them need not."""
        self._retold: set[tuple[str, str]] = set()
        """The agents and IDs of the sessions whose later summaries may tell what is erased."""

    def see(self, event: Event, body: Body) -> None:
        if isinstance(body, AboutAMemory):
            self._remarks.append(event)  # It may have arrived before its memory.
        elif isinstance(body, ProjectRuled):
            if self._is_targeted(event, body):
                self._rules.append((event, body))
        elif isinstance(body, MemorySaved) and is_team(event.header.scope):
            if self._is_targeted(event, body):
                self._add_memory(event, body)
            else:
                self._copies.append((event, body))  # It too may have come before its original.
        elif self._is_targeted(event, body) or self._is_derived_from_erased(body):
            if isinstance(body, MemorySaved):
                self._add_memory(event, body)
                self._originals_gone.add(body.id)
                self._drawn.update([body.id] if self._is_derived_from_erased(body) else ())
            else:
                self._add_record(event, body)
        elif isinstance(body, MemorySaved):
            self._spared.add(body.id)

    def finish(self) -> ErasurePlan:
        for event, copy in self._copies:
            if copy.id in self._originals_gone:
                self._add_memory(event, copy)
            else:
                self._spared.add(copy.id)
        self._plan.memories = list(dict.fromkeys(self._plan.memories))
        gone = set(self._plan.memories) - self._spared
        self._add_remarks(gone)
        for id, scope in self._uncovered:
            if id not in gone and is_team(scope):
                self._plan.uncovered.append((id, scope))
            elif id not in gone:
                self._plan.retractions.append(Draft(MemoryRetracted(memory=id), scope))
        latest = {(rule.subject, rule.pattern): rule.mode for _, rule in self._rules}
        for event, rule in self._rules:
            if latest[rule.subject, rule.pattern] is None:
                self._add(event)
        self._plan.spared_rules = sum(mode is not None for mode in latest.values())
        self._plan.sessions = list(self._sessions)
        return self._plan

    def _add_remarks(self, gone: set[str]) -> None:
        """Add the changes to erased memories. A team's are left to their carriers if unnamed."""
        restorations = (e.body for e in self._remarks if isinstance(e.body, MemoryRestored))
        cancelled = {id for restoration in restorations for id in restoration.retractions}
        for event in self._remarks:
            body, scope = event.body, event.header.scope
            assert isinstance(body, AboutAMemory)
            goes_along = body.memory in gone and not is_team(scope)
            if goes_along or self._is_targeted(event, body) or self._is_derived_from_erased(body):
                self._add(event)
                if isinstance(body, MemoryRetracted) and event.id not in cancelled:
                    self._uncovered[body.memory, scope] = None

    def _add_memory(self, event: Event, memory: MemorySaved) -> None:
        self._add(event)
        self._plan.memories.append(memory.id)
        self._plan.travelled_memories.update([memory.id] if event.header.scope != DEVICE else ())
        self._uncovered |= {(old, event.header.scope): None for old in memory.supersedes}

    def _add_record(self, event: Event, body: Body) -> None:
        self._add(event)
        if isinstance(body, Followed):
            self._plan.transcripts.add(body.path)
        elif isinstance(body, Capture):
            self._sessions[body.session] = None
            if event.id not in self._by_name:
                self._retold.add((body.agent, body.session))
        if isinstance(body, Capture | SessionAnnotated):
            self._affected_sessions |= _sessions_of(body)

    def _add(self, event: Event) -> None:
        if event.header.scope != DEVICE:
            self._plan.travelled.setdefault(event.header.scope, []).append(event.id)
        self._plan.positions[event.id] = event.position
        self._plan.kinds[event.header.kind] += 1

    def _is_derived_from_erased(self, body: Body) -> bool:
        if isinstance(body, _SessionSummary):  # It may hold a part of what is erased, cut short.
            return not self._affected_sessions.isdisjoint(_sessions_of(body))
        if isinstance(body, MemorySaved) and self._is_retelling(body):
            return True
        return isinstance(body, MemorySaved | MemorySeen | MemoryRetracted) and any(
            id in self._plan.positions and id not in self._by_name for id in body.sources
        )

    def _is_retelling(self, memory: MemorySaved) -> bool:
        """Whether a memory was made from erased text that it does not cite.

        A summary draws on all of its session so far, and a model's rewording on the note before.
        """
        if memory.kind == "summary" and memory.sources:
            return (memory.agent, memory.session) in self._retold
        is_by_a_model = memory.inferred and memory.origin != "rules"
        return is_by_a_model and not self._drawn.isdisjoint(memory.supersedes)

    def _is_targeted(self, event: Event, body: Body) -> bool:
        target = self._target
        if event.id in target.events and target.scope in (None, event.header.scope):
            return True
        if body.HANDLING.subject == "session":
            parts = _sessions_of(body)
            if any(part[0] in target.projects or part in target.sessions for part in parts):
                return True
        elif isinstance(body, ProjectRelated | ProjectMerged):
            other = body.other if isinstance(body, ProjectRelated) else body.into
            return not target.projects.isdisjoint((body.project, other))
        elif isinstance(body, KnowledgeDefined | ProjectSeen) and body.project in target.projects:
            return True
        elif isinstance(body, CARRIERS):
            # To erase a project must not wipe what teammates know of it.
            project = body.project.id if body.project and not is_team(event.header.scope) else None
            is_named = isinstance(body, MemorySaved) and body.id in target.memories
            if is_named or project in target.projects:
                return True
        return bool(target.spellings) and self._holds_the_text(event, body)

    def _holds_the_text(self, event: Event, body: Body) -> bool:
        found = text_matching.fields_holding(self._target.spellings, body)
        if not (fields := [field for field in found if found[field]]):
            self._plan.spared_names += bool(found)
            return False
        if not set(fields).intersection(body.HANDLING.text):
            self._by_name.add(event.id)
        if isinstance(body, MemorySaved):
            self._plan.matches[body.id] = fields
        elif isinstance(body, Capture):
            self._plan.capture_matches[min(fields, key=lambda f: f not in body.HANDLING.text)] += 1
        return True


def plan_in(ledger: Ledger, target: ErasureTarget) -> ErasurePlan:
    """Plan an erasure in a ledger, with a stand-in for each capture that retention has emptied.

    A `Pruned` event that lists an erased capture is erased too, and written again without it.
    """
    head = ledger.head()
    named = {event.position for event in ledger.with_ids(target.events)}
    notes: list[tuple[Event, Pruned]] = []
    stand_ins: dict[int, Capture] = {}
    for event in ledger.read(kinds=[Pruned.KIND]):
        note = event.body
        if isinstance(note, Pruned) and (found := dict(_targeted(note, target, named))):
            notes.append((event, note))
            stand_ins |= found
    planner = _Planner(target)
    for event in ledger.read(captures=target != ErasureTarget(memories=target.memories)):
        body = stand_ins.get(event.position, event.body)
        if body is not None and body.HANDLING.erase != "never":
            planner.see(event, body)
    planned = planner.finish()
    planned.head = head
    gone = set(planned.positions.values())
    for event, note in notes:
        kept = tuple(remnant for remnant in note.remnants if remnant.position not in gone)
        if kept != note.remnants:
            planned.positions[event.id] = event.position
            planned.kinds[note.KIND] += 1
            planned.remainders += [Draft(replace(note, remnants=kept))] if kept else []
    return planned


def _sessions_of(body: Any) -> set[tuple[str, str, str]]:
    """The project, agent and ID of each session that an event about a session names."""
    if isinstance(body, SessionHanded):
        return {(project, body.agent, body.session) for project in body.projects}
    project = body.project.id if isinstance(body, SessionCard) else body.project
    return {(project, body.agent, body.session)}


def _targeted(
    note: Pruned, target: ErasureTarget, named: set[int]
) -> Iterator[tuple[int, Capture]]:
    part = (note.project, note.agent, note.session)
    is_in_a_name = text_matching.is_a_part_of(target.spellings, f"{note.session}/{note.cwd}")
    is_whole = is_in_a_name or note.project in target.projects or part in target.sessions
    for remnant in note.remnants:
        author = f"{remnant.speaker}\0{remnant.subagent}\0{remnant.turn}"
        if is_whole or remnant.position in named or (target.spellings and target.is_in(author)):
            yield remnant.position, note.stand_in(remnant)
