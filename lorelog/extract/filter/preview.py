"""Reports what the event filter would do to recorded sessions, and changes nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from ledger.kinds import Capture
from lorelog.extract.filter.matching import Action, FilterRule, as_read, verdict_on
from lorelog.recall.formatting import clipped, flat
from lorelog.store import Store
from projections import retention_queries, session_queries
from projections.session_queries import Session

_PAGE = 1_000


class Match(msgspec.Struct, frozen=True):
    event: str
    session: str
    rule: str
    action: Action
    excerpt: str
    """The start of what would be kept, or of what would be dropped."""


class FilterPreview(msgspec.Struct):
    sessions: int
    events: int = 0
    pruned: int = 0
    """The captures that retention removed, which are not counted in `events`."""
    dropped: int = 0
    cut: int = 0
    characters_left_out: int = 0
    by_rule: Counter[str] = msgspec.field(default_factory=Counter)
    matches: list[Match] = []


def replay(
    store: Store, rules: Sequence[FilterRule], sessions: Sequence[Session], limit: int
) -> FilterPreview:
    """Run the rules over the sessions' captures, count the matches, and list the first `limit`."""
    result = FilterPreview(len({(session.agent, session.id) for session in sessions}))
    result.pruned = sum(retention_queries.count_removed(store.index, [s.key]) for s in sessions)
    for id, capture in _captures(store, sessions):
        result.events += 1
        text, role = as_read(capture)
        if (verdict := verdict_on(text, role, rules)) is None:
            continue
        result.dropped += not verdict.text
        result.cut += bool(verdict.text)
        result.characters_left_out += len(text) - len(verdict.text)
        result.by_rule[verdict.rule] += 1
        if len(result.matches) < limit:
            excerpt = clipped(flat((verdict.text or text)[:400]), 100)
            match = Match(id.hex(), capture.session, verdict.rule, verdict.action, excerpt)
            result.matches.append(match)
    return result


def _captures(store: Store, sessions: Iterable[Session]) -> Iterator[tuple[bytes, Capture]]:
    for session in sessions:
        after = 0
        while page := session_queries.captures_after(store.index, session.key, after, _PAGE):
            events = store.ledger.at(page)
            yield from ((one.id, one.body) for one in events if isinstance(one.body, Capture))
            after = page[-1]
