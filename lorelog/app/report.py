"""Sums up some days on this device: what was learned and recalled, its cost, and what came back."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from ledger.event import Event, now
from ledger.kinds import MemorySaved, MemorySeen, Prompt, ToolUse
from lorelog.llm import scheduler
from lorelog.recall import hook_usage, served
from lorelog.recall.formatting import BYTES_IN_A_TOKEN
from lorelog.recall.note_ranking import KINDS
from lorelog.store import Store
from lorelog.text import times
from lorelog.text.times import DAY, SECOND
from projections import memory_queries, sightings
from projections.memory_queries import Memory, MemoryFilter

_MOST_LISTED = 5
_MOST_RECURRING = 200


class Listed(msgspec.Struct, frozen=True):
    id: str
    kind: str
    title: str
    sessions: int
    """The number of sessions that were given it in these days."""


class Recurrence(msgspec.Struct, frozen=True):
    """The sessions in which the person gave one instruction, or one failure happened."""

    id: str
    what: str
    """`instruction` or `failure`."""
    title: str
    before: int
    """Those from before any agent was given the note."""
    after: int
    given_to: int
    """The number of sessions that have been given the note."""


class Report(msgspec.Struct, frozen=True, kw_only=True):
    since: str
    learned: int
    """New notes that still stand. Summaries, imports and teammates' notes are not counted."""
    newest: list[Listed]
    recalled: int
    """The number of different memories that hooks gave to agents."""
    sessions: int
    most_recalled: list[Listed]
    tokens_injected: int
    model_calls: int
    tokens_spent: int
    """What lorelog sent to models and got from them. Tokens are estimated from bytes."""
    recurring: list[Recurrence]


def of_last(store: Store, days: int) -> Report:
    """Report on today and the days before it. Days are in UTC, as the hooks' counts are."""
    index, first_day = store.index, now() // DAY - days + 1
    since = first_day * DAY
    sessions, given = served.sessions_since(store.state, since)

    def listed(memory: Memory) -> Listed:
        return Listed(memory.id, memory.kind, memory.title, given[memory.id])

    new = MemoryFilter(kinds=KINDS, since=since, trusted=(), learned_here=True)
    leading = given.most_common(4 * _MOST_LISTED)
    found = filter(None, (memory_queries.get(index, id) for id, _ in leading))
    calls, exchanged = scheduler.use_since(store.state, since / SECOND)
    recurring = sorted(_recurring(store, since), key=lambda each: (-each.after, -each.before))
    return Report(
        since=times.iso(since),
        learned=sum(memory_queries.count_by_kind(index, new).values()),
        newest=[*map(listed, memory_queries.latest(index, new, _MOST_LISTED))],
        recalled=len(given),
        sessions=sessions,
        most_recalled=[listed(m) for m in found if m.kind != "summary"][:_MOST_LISTED],
        tokens_injected=sum(row.tokens for row in hook_usage.since(store.state, first_day)),
        model_calls=calls,
        tokens_spent=exchanged // BYTES_IN_A_TOKEN,
        recurring=recurring[: 2 * _MOST_LISTED],
    )


def _recurring(store: Store, since: int) -> Iterator[Recurrence]:
    """Yield what has happened in several sessions, if it or its note came up since a time."""
    only = MemoryFilter(kinds=("preference", "lesson"), trusted=())
    notes = memory_queries.most_seen(store.index, only, _MOST_RECURRING)
    wordings = {note.id: sightings.wordings_of(store.index, note.id) for note in notes}
    cited = {id: _cited_by(store, each) for id, each in wordings.items()}
    # The turns are read together, since many of them share a block.
    turns = {event.id: event for event in store.ledger.with_ids(set().union(*cited.values()))}
    for memory in notes:
        rows = (served.history(store.state, "", id) for id in wordings[memory.id])
        given = [row for each in rows for row in each if row.via != served.SUGGESTION]
        occurred = _occurrences(memory, (turns[id] for id in cited[memory.id] if id in turns))
        if len(occurred) > 1 and max([*occurred, *(row.at for row in given)]) >= since:
            first = min((row.at for row in given), default=now())
            is_after = Counter(at > first for at in occurred)
            what = "instruction" if memory.kind == "preference" else "failure"
            told = len({row.session for row in given})
            yield Recurrence(memory.id, what, memory.title, is_after[False], is_after[True], told)


def _cited_by(store: Store, wordings: Sequence[str]) -> set[bytes]:
    """The IDs of the turns that a note's wordings, or their sightings, cite."""
    index = store.index
    saved = filter(None, (memory_queries.get(index, id) for id in wordings))
    positions = [each.position for each in saved]
    positions += (position for id in wordings for position in sightings.positions_of(index, id))
    bodies = (event.body for event in store.ledger.at(positions))
    return {id for b in bodies if isinstance(b, MemorySaved | MemorySeen) for id in b.sources}


def _occurrences(memory: Memory, cited: Iterable[Event]) -> list[int]:
    """The last time in each session that the person said a rule, or a lesson's command failed.

    A note is also seen when a session merely relies on it, so only the cited turns can tell.
    """
    latest: dict[str, int] = {}
    for event in cited:
        match memory.kind, event.body:
            case ("preference", Prompt(session=id)) | ("lesson", ToolUse(session=id, failed=True)):
                latest[id] = max(latest.get(id, 0), event.header.at)
    return [*latest.values()]
