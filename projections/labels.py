"""Sessions' hints and tags, and the cards that other devices sent of theirs.

`annotations` and `cards` have a row for each event. What stands of them is in `labels`, and
in `label_text` under the session's key.
"""

from collections.abc import Sequence

import msgspec

from ledger.database import Database
from ledger.event import Event
from ledger.kinds import SessionAnnotated, SessionCard, SessionCarded
from projections.sessions import session_key
from projections.tokens import TOKENIZER, for_index

TAG = "tag"
"""The one name that a session may have many values of."""

SCHEMA = f"""
CREATE TABLE annotations (
    position INTEGER PRIMARY KEY, session INTEGER, name TEXT, value TEXT, removed INTEGER
);
CREATE INDEX annotations_by_session ON annotations (session);
CREATE TABLE cards (
    position INTEGER PRIMARY KEY, key INTEGER, project TEXT, agent TEXT, id TEXT,
    started INTEGER, ended INTEGER, prompts INTEGER, captures INTEGER,
    revision INTEGER, event BLOB, card BLOB, standing INTEGER
);
CREATE INDEX cards_by_key ON cards (key);
CREATE TABLE carded (position INTEGER PRIMARY KEY, session INTEGER);
CREATE INDEX carded_by_session ON carded (session);
CREATE TABLE labels (session INTEGER, name TEXT, value TEXT, folded TEXT, position INTEGER);
CREATE INDEX labels_by_session ON labels (session);
CREATE INDEX labels_by_name ON labels (name, folded);
CREATE VIRTUAL TABLE label_text USING fts5(labels, title, tokenize = '{TOKENIZER}');
INSERT INTO label_text (label_text, rank) VALUES ('secure-delete', 1)
"""

_Body = SessionAnnotated | SessionCard | SessionCarded


def apply(file: Database, events: Sequence[Event]) -> None:
    ours = [(event, event.body) for event in events if isinstance(event.body, _Body)]
    for event, body in ours:
        place = (event.position, _key_of(body))
        if isinstance(body, SessionAnnotated):
            change = (body.name, body.value, body.removed)
            file.execute("INSERT INTO annotations VALUES (?, ?, ?, ?, ?)", (*place, *change))
        elif isinstance(body, SessionCarded):
            file.execute("INSERT INTO carded VALUES (?, ?)", place)
        elif event.received:
            names = (body.project.id, body.agent, body.session)
            counts = map(_storable, (body.started, body.ended, body.prompts, body.captures))
            file.execute(
                "INSERT INTO cards VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
                (*place, *names, *counts, body.revision, event.id, msgspec.msgpack.encode(body)),
            )
    for key in {_key_of(body) for _, body in ours}:
        _restate(file, key)


def forget(file: Database, events: Sequence[Event]) -> None:
    ours = {event.position: event.body for event in events if isinstance(event.body, _Body)}
    for table in ("annotations", "cards", "carded"):
        file.execute_many(f"DELETE FROM {table} WHERE position = ?", [(at,) for at in ours])
    for key in {_key_of(body) for body in ours.values()}:
        _restate(file, key)


def _key_of(body: _Body) -> int:
    project = body.project.id if isinstance(body, SessionCard) else body.project
    return session_key(project, body.agent, body.session)


def _storable(number: int) -> int:
    return max(-(2**62), min(number, 2**62))


def _restate(file: Database, key: int) -> None:
    labels, title = _annotated(file, key), ""
    if standing := _choose_card(file, key):
        position, card = standing
        labels = labels or [(name, value, position) for name, value in card.labels]
        title = card.title
    file.execute("DELETE FROM labels WHERE session = ?", (key,))
    file.execute("DELETE FROM label_text WHERE rowid = ?", (key,))
    file.execute_many(
        "INSERT INTO labels VALUES (?, ?, ?, ?, ?)",
        [(key, name, value, value.casefold(), position) for name, value, position in labels],
    )
    if labels or title:
        text = for_index("\n".join(value for _, value, _ in labels))
        sql = "INSERT INTO label_text (rowid, labels, title) VALUES (?, ?, ?)"
        file.execute(sql, (key, text, for_index(title)))


def _annotated(file: Database, key: int) -> list[tuple[str, str, int]]:
    """The name, value and position of each label that stands."""
    standing: dict[tuple[str, str], tuple[str, str, int]] = {}
    sql = "SELECT name, value, position, removed FROM annotations WHERE session = ? ORDER BY 3"
    for name, value, position, removed in file.execute(sql, (key,)):
        slot = (name, value.casefold() if name == TAG else "")
        standing.pop(slot, None)
        if not removed:
            standing[slot] = (name, value, position)
    return list(standing.values())


def _choose_card(file: Database, key: int) -> tuple[int, SessionCard] | None:
    sql = "SELECT position, card FROM cards WHERE key = ? ORDER BY revision DESC, event LIMIT 1"
    for position, card in file.execute(sql, (key,)):
        file.execute("UPDATE cards SET standing = position = ? WHERE key = ?", (position, key))
        return position, msgspec.msgpack.decode(card, type=SessionCard)
    return None
