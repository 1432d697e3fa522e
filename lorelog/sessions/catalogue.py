"""Lists and finds sessions, both those recorded here and those known from other devices' cards."""

import re
from collections.abc import Iterator, Sequence

import msgspec

from ledger.errors import LorelogError
from ledger.kinds import Capture, Prompt
from lorelog.agents.harness_text import PLAN
from lorelog.agents.registry import AGENTS, format_of
from lorelog.agents.stored_prompts import reinterpret_prompt
from lorelog.recall.query_syntax import snippet
from lorelog.recall.turn_search import captures_at, missing_transcript
from lorelog.store import Store
from lorelog.text import times
from lorelog.text.jsonl import well_formed
from projections import label_queries, memory_queries, retention_queries, session_queries
from projections.index import Index
from projections.labels import TAG
from projections.session_queries import Session, SessionFilter

_TITLE_LENGTH = 80
_MOST_BEFORE_A_PROMPT = 5
"""How many captures to read for a title. Older versions stored some harness text as prompts."""


class Overview(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    agent: str
    project: str
    started: str
    ended: str
    prompts: int
    captures: int
    title: str
    """The start of the first prompt; empty once retention has removed that."""
    removed: int = 0
    """How many of the session's captures retention has emptied."""
    summary: str = ""
    """The title of the session's summary, given only if `title` was removed."""
    hints: dict[str, str] = {}
    tags: list[str] = []
    card_from: str | None = None
    """The device that has the session's turns, if this one has only a card."""
    remote: str | None = None
    number: int | None = None
    """A short number that stands for the ID, as `#12`, on the device that recorded the session."""
    missing: bool = False
    """Whether the transcript is gone, so that the session can be read but not resumed."""


def newest(store: Store, only: SessionFilter, limit: int, offset: int = 0) -> list[Overview]:
    found = session_queries.newest(store.index, only, offset + limit)
    found += label_queries.newest_cards(store.index, only, offset + limit)
    found.sort(key=lambda session: (-session.ended, session.id))
    return [overview(store, [session]) for session in found[offset:][:limit]]


def find(
    index: Index, id: str, projects: tuple[str, ...] | None = None, *, confined: bool = False
) -> list[Session]:
    """Find a session by ID, unique prefix or `#number`. Return a row for each of its projects.

    The IDs in `records` files may repeat, so one in `projects` is preferred to any other. If
    `confined`, nothing of another project is found at all.
    """
    id = well_formed(id).strip()
    found = session_queries.starting_with(index, id) + label_queries.cards_starting_with(index, id)
    if not found and re.fullmatch(r"#[0-9]{1,15}", id):
        found = _numbered(index, int(id[1:]))
    if confined:
        found = [part for part in found if part.project in (projects or ())]
    found = [session for session in found if session.id == id] or found
    here = {(part.agent, part.id) for part in found if projects and part.project in projects}
    if here:
        found = [part for part in found if (part.agent, part.id) in here]
        found = [part for part in found if part.agent in AGENTS or part.project in (projects or ())]
    if not (id and found):
        raise LorelogError(
            "not_found", f"There is no session `{id[:80]}`.", "`lorelog session list` shows IDs."
        )
    if len(ids := sorted({session.id for session in found})) > 1:
        some = ", ".join(ids[:3])
        raise LorelogError("ambiguous", f"`{id}` starts several IDs: {some}.", "Give more of it.")
    return found


def _numbered(index: Index, number: int) -> list[Session]:
    if (session := session_queries.with_capture(index, number)) is None:
        return []
    namesakes = session_queries.starting_with(index, session.id) if session.agent in AGENTS else []
    return [s for s in namesakes if (s.agent, s.id) == (session.agent, session.id)] or [session]


def require_recorded(index: Index, parts: Sequence[Session]) -> None:
    if parts[0].is_card:
        device = label_queries.card_of(index, parts[0].key).device
        raise LorelogError(
            "only_a_card",
            f"The session {parts[0].id} was recorded on {device}, and only its card is here.",
            "Run this there, or reach that machine with --remote.",
        )


def overview(store: Store, parts: Sequence[Session]) -> Overview:
    first = parts[0]
    card = label_queries.card_of(store.index, first.key) if first.is_card else None
    hints, tags = hints_and_tags(store.index, parts)
    title = card.title if card else snippet(opening(store, first), length=_TITLE_LENGTH)
    removed = retention_queries.count_removed(store.index, [part.key for part in parts])
    return Overview(
        id=first.id,
        agent=first.agent,
        project=first.project,
        started=times.iso(min(part.started for part in parts)),
        ended=times.iso(max(part.ended for part in parts)),
        prompts=sum(part.prompts for part in parts),
        captures=sum(part.captures for part in parts),
        title=title,
        removed=removed,
        summary=_summary(store.index, first) if removed and not title else "",
        hints=hints,
        tags=tags,
        card_from=card.device if card else None,
        number=session_queries.number_of(store.index, first.key),
        missing=bool(missing_transcript(store, first.project, first.agent, first.id)),
    )


def _summary(index: Index, session: Session) -> str:
    memory = memory_queries.get(index, session_queries.progress(index, session.key).summary)
    title = memory.title if memory and memory.state == "current" else ""
    return snippet(title, length=_TITLE_LENGTH)


def hints_and_tags(index: Index, parts: Sequence[Session]) -> tuple[dict[str, str], list[str]]:
    labels = label_queries.labels_of(index, [part.key for part in parts])
    hints = {label.name: label.value for label in labels if label.name != TAG}
    return hints, sorted({label.value for label in labels if label.name == TAG})


def opening(store: Store, session: Session) -> str:
    """The first thing that a person typed, or the plan that the session began with."""
    positions = session_queries.first_incoming(store.index, session.key, _MOST_BEFORE_A_PROMPT)
    for event, stored in captures_at(store, positions, removed_too=True):
        capture = reinterpret_prompt(stored) if event.body else stored
        if isinstance(capture, Prompt):
            return capture.text
        if capture and capture.speaker == PLAN:
            return capture.text.lstrip("# ")
    return ""


def last_compaction(store: Store, parts: Sequence[Session]) -> Capture | None:
    """Return the summary that the agent wrote when it last compacted the session's context."""
    notices = session_queries.newest_notices(store.index, [part.key for part in parts])
    for _, notice in captures_at(store, notices):
        is_own = notice.agent in AGENTS and not (notice.subagent or notice.speaker)
        if is_own and format_of(notice.agent).is_summary(notice.text):
            return notice
    return None


def positions_of(index: Index, parts: Sequence[Session]) -> list[int]:
    """Return the ledger positions of all a session's captures, in order of time."""
    keys = [part.key for part in parts]
    return session_queries.captures_by_time(index, keys, limit=-1, offset=0)


def steps_of(store: Store, parts: Sequence[Session]) -> Iterator[tuple[int, Capture]]:
    """Yield all a session's captures in order, each with its time."""
    for event, capture in captures_at(store, positions_of(store.index, parts)):
        yield event.header.at, capture
