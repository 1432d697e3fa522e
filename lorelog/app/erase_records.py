"""Erases records on this device, and sends the erasure to the other devices and to teams."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager

import msgspec

from ledger.database import pages
from ledger.event import PERSONAL, Draft, is_team
from ledger.kinds import BODIES, Capture, MemorySaved, MemorySeen
from lorelog.app import ingest
from lorelog.capture.protocols import forwarding
from lorelog.erasure import erasing, notices, tombstones
from lorelog.erasure.plan import ErasurePlan, ErasureTarget
from lorelog.erasure.text_matching import masked, spellings_of
from lorelog.policy import rule_changes
from lorelog.policy.project_context import context_chosen
from lorelog.recall.pools import label_of
from lorelog.redaction import banned_values
from lorelog.sessions import catalogue
from lorelog.store import Store
from lorelog.sync.erasure_status import OUT_OF_REACH, ErasureStatus, other_devices, sentences
from lorelog.sync.erasure_sync import ErasureSync
from lorelog.sync.personal_link import PersonalLink
from lorelog.sync.status import DeviceView
from lorelog.text.amounts import counted, listed
from projections import memory_queries, session_queries
from projections.session_queries import Session

_ID_DIGITS = 20
_FIELDS = {"cwd": "folder", "subdirectory": "folder", "changed": "files", "about": "question"}

Unlock = Callable[[], AbstractContextManager[PersonalLink]]


class EraseRequest(msgspec.Struct, frozen=True):
    """What to erase, as a person named it."""

    ids: Sequence[str] = ()
    sessions: Sequence[str] = ()
    project: str | None = None
    text: str | None = None
    within: tuple[str, ...] = ()
    """The only projects in which to find `sessions`. Without any, the current one is preferred."""


class RemainingSession(msgspec.Struct):
    """A session that erased memories came from, and that stays."""

    overview: catalogue.Overview
    turns: list[str]
    """The event IDs of the turns that those memories cite."""


class DoomedMemory(msgspec.Struct, frozen=True):
    id: str
    title: str
    """Its title, with a mark in place of the text that is to be erased."""
    matched: list[str]
    """The fields that hold the text. There are none if it only came from something that does."""

    @property
    def reason(self) -> str:
        """Why the erasure of a text takes the memory."""
        where = " and ".join(_FIELDS.get(field, field) for field in self.matched)
        return f"in its {where}" if where else "drawn from what holds it"


class Preview(msgspec.Struct, frozen=True):
    events: ErasurePlan
    files: list[str]
    """The files of knowledge bases that contain the text."""
    memories: list[DoomedMemory]


class EraseResult(msgspec.Struct, frozen=True):
    outcome: erasing.ErasureOutcome
    pools: list[ErasureStatus]
    other_devices: list[DeviceView]
    redacted: bool
    notes: list[str]


def preview(store: Store, request: EraseRequest) -> Preview:
    """List what would be erased, without first importing, pulling or changing anything."""
    target = _target(store, request)
    plan = erasing.preview(store, target)
    return Preview(plan, erasing.files_holding(store, target), _memories_in(store, plan, target))


def erase(
    store: Store,
    request: EraseRequest,
    unlock: Unlock | None,
    approve: Callable[[Preview], bool],
    *,
    preview_files: bool,
) -> EraseResult:
    """Import and pull whatever is waiting, erase the records, and sync the erasure.

    `approve` raises to stop, and returns whether the text is to be redacted from now on.
    If `unlock` is None, the device's keys are not available and no relay is contacted.
    """
    text = request.text
    spellings = () if text is None else spellings_of(text)
    ingest.catch_up(store, summarise=False)  # Or a copy not yet read would arrive later.
    forwarding.close_streams(store, patience=0)
    with ErasureSync(store, unlock) as erasure_sync:
        erasure_sync.pull()
        target = _target(store, request)
        plan = erasing.preview(store, target)
        files = erasing.files_holding(store, target) if preview_files else []
        redact = approve(Preview(plan, files, _memories_in(store, plan, target)))
        spared = {note.session for note in _citations(store, plan)} - {"", *plan.sessions}
        along_with = tombstones.drafts_for(store, plan, text)
        if request.project:
            context = context_chosen(store.index, store.settings, request.project)
            rule_changes.keep_names(store, context)
        identity = erasure_sync.identity
        others = other_devices(store, identity) if identity and text else []
        if text:
            along_with += notices.of_text(store, spellings, [bytes.fromhex(d.id) for d in others])
            along_with += [Draft(banned_values.ban(text), PERSONAL)] if redact else []
        outcome = erasing.erase(store, target, along_with=along_with, planned=plan)
        statuses = erasure_sync.send(plan)
    outcome.require_complete(by_text=bool(text))
    notes = list(sentences(statuses))
    if text:
        notes += [*erasure_sync.unsearched, *_about_the_text(plan, others, redact)]
    if spared and not text:
        notes.append("The sessions that these memories came from are still stored where they ran.")
    if outcome.files:
        holding = listed(outcome.files)
        notes.append(f"It is out of the knowledge bases, and still in these files:{holding}")
    notes.append(OUT_OF_REACH)
    return EraseResult(outcome, statuses, others, redact, notes)


def extent(store: Store, plan: ErasurePlan) -> list[str]:
    """Say how much a plan destroys, in which teams' pools, and where its text was found."""
    captures = sum(n for kind, n in plan.kinds.items() if issubclass(BODIES[kind], Capture))
    lines = [
        f"This destroys {counted(len(plan.positions), 'event')}: "
        f"{counted(len(plan.memories), 'memory')}, "
        f"and {counted(captures, 'record')} from {counted(len(plan.sessions), 'session')}."
    ]
    for pool, events in plan.travelled.items():
        if is_team(pool):
            lines.append(f"{len(events):,} of them are in the pool {label_of(store.index, pool)}.")
    for field, count in plan.capture_matches.most_common():
        lines.append(f"It is in the {_FIELDS.get(field, field)} of {counted(count, 'record')}.")
    return lines


def remaining_sessions(store: Store, plan: ErasurePlan) -> list[RemainingSession]:
    """List the sessions that a plan's memories came from and that it leaves untouched.

    Call this before the erasure, which destroys the memories' citations.
    """
    notes = _citations(store, plan)
    turns: dict[Session, list[str]] = {}
    for event in store.ledger.with_ids({id for note in notes for id in note.sources}):
        session = session_queries.with_capture(store.index, event.position)
        if session and event.body:
            turns.setdefault(session, []).append(event.id.hex()[:_ID_DIGITS])
    named = {(note.agent, note.session) for note in notes if note.session}
    for agent, id in sorted(named - {(session.agent, session.id) for session in turns}):
        found = session_queries.starting_with(store.index, id)
        turns |= {part: [] for part in found if (part.agent, part.id) == (agent, id)}
    return [
        RemainingSession(catalogue.overview(store, [session]), cited)
        for session, cited in turns.items()
        if session.id not in plan.sessions
    ]


def _citations(store: Store, plan: ErasurePlan) -> list[MemorySaved | MemorySeen]:
    """The events of a plan that say where a memory came from."""
    parts = pages(sorted(plan.positions.values()), 500)
    bodies = (event.body for part in parts for event in store.ledger.at(part))
    return [body for body in bodies if isinstance(body, MemorySaved | MemorySeen)]


def _target(store: Store, request: EraseRequest) -> ErasureTarget:
    index, settings = store.index, store.settings
    parts: list[Session] = []
    for id in request.sessions:
        here = request.within or context_chosen(index, settings, None).visible
        parts += catalogue.find(index, id, here, confined=bool(request.within))
    whole = context_chosen(index, settings, request.project).project if request.project else None
    named = erasing.records_named(store, request.ids)
    moved = erasing.versions_moved_into(store, whole.members) if whole else frozenset()
    return msgspec.structs.replace(
        named,
        memories=named.memories | moved,
        sessions=frozenset((part.project, part.agent, part.id) for part in parts),
        projects=frozenset(whole.members if whole else ()),
        spellings=() if request.text is None else spellings_of(request.text),
    )


def _memories_in(store: Store, plan: ErasurePlan, target: ErasureTarget) -> list[DoomedMemory]:
    found = ((id, memory_queries.get(store.index, id)) for id in plan.memories)
    titles = {id: masked(target.spellings, memory.title) if memory else "" for id, memory in found}
    return [DoomedMemory(id, titles[id], plan.matches.get(id, [])) for id in titles]


def _about_the_text(plan: ErasurePlan, others: list[DeviceView], redacted: bool) -> Iterator[str]:
    if any(map(is_team, plan.travelled)):
        yield "If a teammate's agent repeated the text, their sessions hold it until they erase it."
    if others:
        names = ", ".join(device.name for device in others)
        yield (
            f"Sessions do not sync, so {names} may have recorded the text too. Erase it there as "
            "well: `lorelog status` shows a notice on each until you have."
        )
    offer = "To redact this text from now on, run `lorelog erase --text --redact`."
    yield "This text is redacted from now on." if redacted else offer
    if plan.spared_names:
        yield (
            f"{counted(plan.spared_names, 'event')} stayed, in which it is only in the name "
            "of a branch, a folder or the like. To erase those, give more of the name or path."
        )
    if plan.spared_rules:
        yield (
            "A project rule holds the text, and was kept so that it goes on applying. Remove it "
            "with `lorelog project set default`, and erase again."
        )
