"""Queries about sessions' hints and tags, and about the cards of other devices' sessions."""

import json
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from ledger.database import marks
from ledger.kinds import SessionCard
from projections.index import Index
from projections.session_queries import Session, SessionFilter

# A copied data directory gives two devices one session. Each then has more than the card tells.
_CARDS = """SELECT key, project, agent, id, started, ended, prompts, captures, position, 1
            FROM cards WHERE standing AND key NOT IN (SELECT key FROM sessions)"""


class Label(NamedTuple):
    session: int
    name: str
    value: str
    position: int


def labels_of(index: Index, keys: Sequence[int]) -> list[Label]:
    """Return the hints and tags of these sessions, oldest first."""
    sql = f"SELECT session, name, value, position FROM labels WHERE session IN ({marks(keys)})"
    return [Label(*row) for row in index.rows(f"{sql} ORDER BY position, rowid", keys)]


def card_of(index: Index, key: int) -> SessionCard:
    encoded = index.value("SELECT card FROM cards WHERE key = ? AND standing", (key,))
    return msgspec.msgpack.decode(encoded, type=SessionCard)


def cards_starting_with(index: Index, prefix: str) -> list[Session]:
    return _cards(index, "substr(id, 1, length(?1)) = ?1 ORDER BY id, started", [prefix])


def newest_cards(index: Index, only: SessionFilter, limit: int) -> list[Session]:
    where, values = only.sql("started", "ended")
    return _cards(index, f"{where} ORDER BY ended DESC, id LIMIT ?", [*values, limit])


def search(
    index: Index, column: Literal["labels", "title"], expression: str, only: SessionFilter
) -> dict[Session, float]:
    """The sessions that match, with their BM25 scores. Only a card has a title here."""
    sql = "SELECT rowid, -bm25(label_text) FROM label_text(?)"
    scores: dict[int, float] = dict(index.rows(sql, (f"{column}: {expression}",)))
    if not scores:
        return {}
    where, values = only.sql("started", "ended")
    rows = index.rows(
        f"""SELECT * FROM (SELECT *, 0 FROM sessions UNION ALL {_CARDS}) AS sessions
            WHERE key IN (SELECT value FROM json_each(?)) AND {where} ORDER BY ended DESC""",
        [json.dumps([*scores]), *values],
    )
    found = sorted((Session(*row) for row in rows), key=lambda session: -scores[session.key])
    return {session: scores[session.key] for session in found}


def due_a_card(index: Index, ended_before: int | None, among: Sequence[int] = ()) -> list[Session]:
    """The sessions that have grown, or been annotated, since their last card."""
    chosen = f"AND key IN ({marks(among)})" if among else ""
    rows = index.rows(
        f"""SELECT * FROM sessions WHERE ended < ifnull(?, ended + 1) {chosen}
           AND max(last_position,
                   (SELECT ifnull(max(position), 0) FROM annotations WHERE session = key))
               > (SELECT ifnull(max(position), 0) FROM carded WHERE session = key)
           ORDER BY ended DESC""",
        (ended_before, *among),
    )
    return [Session(*row) for row in rows]


def last_carded(index: Index, key: int) -> int:
    """Return the position of a session's latest `SessionCarded` event, or 0."""
    return index.value("SELECT max(position) FROM carded WHERE session = ?", (key,)) or 0


def _cards(index: Index, rest: str, values: Sequence[Any]) -> list[Session]:
    rows = index.rows(f"SELECT * FROM ({_CARDS}) AS sessions WHERE {rest}", values)
    return [Session(*row) for row in rows]
