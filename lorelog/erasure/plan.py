"""Works out which events an erasure destroys, from a ledger alone, so that it suits any copy."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from ledger.errors import LorelogError
from ledger.event import DEVICE, Draft, Event, is_team
from ledger.kinds import (
    AboutAMemory,
    AgentPaused,
    AgentResumed,
    Body,
    Capture,
    Carried,
    Distilled,
    Erased,
    ExtractionAgreed,
    Followed,
    Imported,
    ImportUndone,
    KnowledgeDefined,
    KnowledgeRemoved,
    MemoryRestored,
    MemoryRetracted,
    MemorySaved,
    MemorySeen,
    Paused,
    PoolBound,
    PoolJoined,
    ProjectMerged,
    ProjectRelated,
    ProjectRuled,
    ProvidersForbidden,
    Pruned,
    RecallJudged,
    Resumed,
    SessionAnnotated,
    SessionCard,
    SessionCarded,
    SessionHanded,
    SessionImported,
    SessionServed,
)
from ledger.store import Ledger
from projections.projects import CARRIERS

SHORTEST_TEXT = 4
LONGEST_TEXT = 65_536

_SessionSummary = SessionCard | SessionCarded | SessionHanded
_Extraction = Distilled | SessionImported | SessionServed | ExtractionAgreed
_OfASession = Capture | Followed | RecallJudged | SessionAnnotated | _Extraction | _SessionSummary
_BOOKKEEPING = (
    Imported,
    ImportUndone,
    Erased,
    Pruned,
    Carried,
    PoolJoined,
    PoolBound,
    ProvidersForbidden,
    KnowledgeRemoved,
    # Erasing one of these would have what was said off the record captured, or never end a pause.
    Paused,
    Resumed,
    AgentPaused,
    AgentResumed,
)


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
        text = _folded(text)
        if any(" " in spelling for spelling in self.spellings):
            text = " ".join(text.split())
        return any(spelling in text for spelling in self.spellings)


class ErasurePlan(msgspec.Struct):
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
    spared_rules: int = 0
    """Rules that hold the text. Erasing one would switch capture back on."""


def spellings_of(text: str) -> tuple[str, ...]:
    """Return the forms of a text to look for: folded in case and spacing, and JSON-escaped."""
    text = text.strip()
    if not SHORTEST_TEXT <= len(text) <= LONGEST_TEXT:
        raise LorelogError(
            "invalid_text",
            f"The text to erase must have {SHORTEST_TEXT} to {LONGEST_TEXT:,} characters.",
            "Nothing was erased.",
        )
    forms = (text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1])
    return tuple({" ".join(_folded(form).split()) for form in forms})


def plan(events: Iterable[Event], target: ErasureTarget) -> ErasurePlan:
    """Plan the erasure of the target, the memories drawn from it, and their copies and changes."""
    planner = _Planner(target)
    for event in events:
        if event.body is not None and not isinstance(event.body, _BOOKKEEPING):
            planner.see(event, event.body)
    return planner.finish()


class _Planner:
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
                return
            self._add(event)
            if isinstance(body, Followed):
                self._plan.transcripts.add(body.path)
            elif isinstance(body, Capture):
                self._sessions[body.session] = None
            if isinstance(body, Capture | SessionAnnotated):
                self._affected_sessions |= _sessions_of(body)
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
        self._uncovered |= {(old, event.header.scope): None for old in memory.supersedes}

    def _add(self, event: Event) -> None:
        if event.header.scope != DEVICE:
            self._plan.travelled.setdefault(event.header.scope, []).append(event.id)
        self._plan.positions[event.id] = event.position
        self._plan.kinds[event.header.kind] += 1

    def _is_derived_from_erased(self, body: Body) -> bool:
        if isinstance(body, _SessionSummary):  # It may hold a part of what is erased, cut short.
            return not self._affected_sessions.isdisjoint(_sessions_of(body))
        return isinstance(body, MemorySaved | MemorySeen | MemoryRetracted) and any(
            id in self._plan.positions for id in body.sources
        )

    def _is_targeted(self, event: Event, body: Body) -> bool:
        target = self._target
        if event.id in target.events and target.scope in (None, event.header.scope):
            return True
        if isinstance(body, _OfASession):
            parts = _sessions_of(body)
            if any(part[0] in target.projects or part in target.sessions for part in parts):
                return True
        elif isinstance(body, ProjectRelated | ProjectMerged):
            other = body.other if isinstance(body, ProjectRelated) else body.into
            return not target.projects.isdisjoint((body.project, other))
        elif isinstance(body, KnowledgeDefined) and body.project in target.projects:
            return True
        elif isinstance(body, CARRIERS):
            # To erase a project must not wipe what teammates know of it.
            project = body.project.id if body.project and not is_team(event.header.scope) else None
            if project in target.projects or (
                isinstance(body, MemorySaved) and body.id in target.memories
            ):
                return True
        return bool(target.spellings) and target.is_in("\0".join(_texts(body)))


def plan_in(ledger: Ledger, target: ErasureTarget) -> ErasurePlan:
    """Plan an erasure in a ledger, with a stand-in for each capture that retention has emptied.

    A `Pruned` event that lists an erased capture is erased too, and written again without it.
    """
    named = {event.position for event in ledger.with_ids(target.events)}
    notes: list[tuple[Event, Pruned]] = []
    stand_ins: dict[int, Capture] = {}
    for event in ledger.read(kinds=[Pruned.KIND]):
        if isinstance(note := event.body, Pruned) and (
            found := dict(_targeted(note, target, named))
        ):
            notes.append((event, note))
            stand_ins |= found
    events = (
        replace(event, body=stand_ins[event.position]) if event.position in stand_ins else event
        for event in ledger.read()
    )
    planned = plan(events, target)
    gone = set(planned.positions.values())
    for event, note in notes:
        kept = tuple(remnant for remnant in note.remnants if remnant.position not in gone)
        if kept != note.remnants:
            planned.positions[event.id] = event.position
            planned.kinds[note.KIND] += 1
            planned.remainders += [Draft(replace(note, remnants=kept))] if kept else []
    return planned


def _sessions_of(body: _OfASession) -> set[tuple[str, str, str]]:
    if isinstance(body, SessionHanded):
        return {(project, body.agent, body.session) for project in body.projects}
    project = body.project.id if isinstance(body, SessionCard) else body.project
    return {(project, body.agent, body.session)}


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, msgspec.Struct | tuple):
        for part in value if isinstance(value, tuple) else msgspec.structs.astuple(value):
            yield from _texts(part)


def _targeted(
    note: Pruned, target: ErasureTarget, named: set[int]
) -> Iterator[tuple[int, Capture]]:
    part = (note.project, note.agent, note.session)
    is_whole = note.project in target.projects or part in target.sessions
    is_whole = is_whole or target.is_in("\0".join((*part, note.cwd)))
    for remnant in note.remnants:
        author = f"{remnant.speaker}\0{remnant.subagent}\0{remnant.turn}"
        if is_whole or remnant.position in named or (target.spellings and target.is_in(author)):
            yield remnant.position, note.stand_in(remnant)
