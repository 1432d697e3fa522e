"""Memories and captures as the command line and MCP give them out."""

from collections.abc import Container, Mapping

import msgspec

from ledger.event import DEVICE, PERSONAL, Event
from ledger.kinds import Capture, MemorySaved, Prompt, ToolUse
from lorelog.recall import feedback
from lorelog.recall.caveats import Caveats
from lorelog.store import Store
from lorelog.text import times
from projections import memory_queries, pools, retention_queries, sightings, team_copy_queries
from projections.memory_queries import Memory
from projections.sessions import ROLES


class Signals(msgspec.Struct, frozen=True):
    words: float
    """The hit's full-text score, as a share of the best."""
    every_word: bool
    meaning: float | None
    factors: dict[str, float]


class GateView(msgspec.Struct, frozen=True):
    """Whether and why the prompt hook would inject a hit, if the query were a prompt."""

    passed: bool
    code: str
    reason: str
    relevance: float | None = None
    needed: float | None = None
    terms: list[str] = []


class Explanation(msgspec.Struct, frozen=True):
    signals: Signals
    gate: GateView


class MemoryHit(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    kind: str
    title: str
    snippet: str
    time: str
    source_id: str | None
    stale: bool = False
    caveats: list[str] = []
    """The labels that say why the memory may not hold here."""
    state: str
    pinned: bool
    done: bool
    archived: bool
    tentative: bool = False
    project: str | None
    """The project's ID, or None for a global memory."""
    shared: bool = False
    pool: str | None = None
    shared_by: str | None = None
    """The teammate who shared the memory, or None for the user's own."""
    score: float | None = None
    explain: Explanation | msgspec.UnsetType = msgspec.UNSET


class TurnView(msgspec.Struct, frozen=True, kw_only=True):
    event: str
    agent: str
    session: str
    source_id: str
    role: str
    time: str
    text: str
    about: str | None = None
    """The question that a prompt answers, or the tool call that it refuses."""
    speaker: str | None = None
    subagent: str | None = None
    tool: str | None = None
    input: str | None = None
    failed: bool | None = None
    removed: bool = False
    """Whether retention has removed the turn's text, tool and input."""


class SourceView(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    kind: str | None = None
    """The cited event's kind, or None if the event is not on this device."""
    time: str | None = None
    erased: bool = False
    payload_pruned: bool = False
    """Whether retention has removed the cited event's text."""
    payload: TurnView | None = None


class SightingView(msgspec.Struct, frozen=True):
    """A session that showed a memory, or an earlier wording of it."""

    time: str
    agent: str
    session: str


class Detail(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    kind: str
    title: str
    body: str
    time: str
    state: str
    pinned: bool
    done: bool
    archived: bool
    tentative: bool = False
    seen: list[SightingView] = []
    """The sessions that showed the memory, oldest first."""
    project: str | None
    shared: bool = False
    pool: str | None = None
    pool_name: str | None = None
    pools: tuple[str, ...] = ()
    shared_by: str | None = None
    member: str | None = None
    """The member who signed the memory into `pool`, once it is there."""
    scope: str
    private: bool
    author: str
    """The public ledger key that signed the memory."""
    origin: str
    inferred: bool
    event: str
    source_id: str | None
    agent: str | None
    session: str | None
    subdirectory: str | None
    branch: str | None
    commit: str | None
    files: tuple[str, ...]
    stale: bool = False
    stale_files: Mapping[str, str] = {}
    """For each stale file, `changed` or `gone`."""
    caveats: list[str] = []
    feedback: dict[str, int] = {}
    supersedes: tuple[str, ...]
    superseded_by: list[str]
    disputed_by: list[str]
    """The IDs of teammates' corrections that have not replaced the memory."""
    retractions: list[str]
    """The reason given for each retraction."""
    sources: list[SourceView]


def hit(memory: Memory, snippet: str, score: float | None, caveats: Caveats) -> MemoryHit:
    return MemoryHit(
        id=memory.id,
        kind=memory.kind,
        title=memory.title,
        snippet=snippet,
        time=times.iso(memory.at),
        source_id=memory.source_id or None,
        stale=bool(caveats.stale_files),
        caveats=caveats.labels,
        state=memory.state,
        pinned=bool(memory.pinned),
        done=bool(memory.done),
        archived=bool(memory.archived),
        tentative=bool(memory.tentative),
        project=memory.project or None,
        shared=bool(memory.pool_list),
        pool=memory.pools[0].hex() if memory.pool_list else None,
        shared_by=memory.teammate or None,
        score=None if score is None else float(f"{score:.4g}"),
    )


def turn(event: Event, capture: Capture) -> TurnView:
    """Build the view of a capture, which is a placeholder if retention removed the event's body."""
    use = capture if isinstance(capture, ToolUse) else None
    return TurnView(
        event=event.id.hex(),
        agent=capture.agent,
        session=capture.session,
        source_id=capture.record,
        role=ROLES[type(capture)],
        time=times.iso(event.header.at),
        text=capture.text,
        about=capture.about or None if isinstance(capture, Prompt) else None,
        speaker=capture.speaker or None,
        subagent=capture.subagent or None,
        tool=use.tool if use and event.body else None,
        input=use.command or use.arguments if use and event.body else None,
        failed=use.failed if use else None,
        removed=event.body is None,
    )


def detail(
    store: Store, memory: Memory, event: Event, saved: MemorySaved, payloads: bool, caveats: Caveats
) -> Detail:
    cited = {source.id: source for source in store.ledger.with_ids(saved.sources)}
    removed = retention_queries.removed_among(store.index, [e.position for e in cited.values()])
    pool = next(iter(memory.pools), None)
    copy = memory_queries.record_of(store.index, memory.id).copy_in(pool) if pool else None
    member = team_copy_queries.carrier_of(store.index, copy.event) if copy else None
    seen = sightings.of(store.index, [memory.id]).get(memory.id, [])
    return Detail(
        id=memory.id,
        kind=memory.kind,
        title=memory.title,
        body=memory.body,
        time=times.iso(memory.at),
        state=memory.state,
        pinned=bool(memory.pinned),
        done=bool(memory.done),
        archived=bool(memory.archived),
        tentative=bool(memory.tentative),
        seen=[SightingView(times.iso(each.at), each.agent, each.session) for each in seen],
        project=memory.project or None,
        shared=pool is not None,
        pool=pool.hex() if pool else None,
        pool_name=pools.name_of(store.index, pool) or None if pool else None,
        pools=tuple(pool.hex() for pool in memory.pools),
        shared_by=memory.teammate or None,
        member=member.hex() if member else None,
        scope={DEVICE: "device", PERSONAL: "personal"}.get(memory.scope, "team"),
        private=saved.private,
        author=event.header.author.hex(),
        origin=saved.origin,
        inferred=saved.inferred,
        event=event.id.hex(),
        source_id=saved.source_id or None,
        agent=saved.agent or None,
        session=saved.session or None,
        subdirectory=saved.subdirectory or None,
        branch=saved.branch or None,
        commit=saved.commit or None,
        files=saved.files,
        stale=bool(caveats.stale_files),
        stale_files=caveats.stale_files,
        caveats=caveats.labels,
        feedback=feedback.tally(memory),
        supersedes=saved.supersedes,
        superseded_by=memory_queries.successors(store.index, memory.id),
        disputed_by=memory_queries.objections(store.index, memory.id),
        retractions=[r.reason for r in memory_queries.retractions(store.index, memory.id)],
        sources=[_source(id, cited.get(id), payloads, removed) for id in saved.sources],
    )


def _source(id: bytes, event: Event | None, payloads: bool, removed: Container[int]) -> SourceView:
    if event is None:
        return SourceView(id=id.hex())
    return SourceView(
        id=id.hex(),
        kind=event.header.kind,
        time=times.iso(event.header.at),
        erased=event.body is None and event.position not in removed,
        payload_pruned=event.position in removed,
        payload=turn(event, event.body) if payloads and isinstance(event.body, Capture) else None,
    )
