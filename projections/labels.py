"""Sessions' hints and tags, and the cards that other devices sent of their sessions.

`annotations` and `cards` have a row for each event. The labels in force are in `labels`, and in
`label_text` under the session's key.
"""

from collections.abc import Sequence

import msgspec

from ledger.database import Database
from ledger.event import Event
from ledger.kinds import SessionAnnotated, SessionCard, SessionCarded
from projections.event_table import EventTable
from projections.sessions import session_key
from projections.tokens import TOKENIZER, for_index

TAG = "tag"
"""The one name that a session may have many values of."""

_Body = SessionAnnotated | SessionCard | SessionCarded


def _key_of(body: _Body) -> int:
    project = body.project.id if isinstance(body, SessionCard) else body.project
    return session_key(project, body.agent, body.session)


TABLES = (
    EventTable(
        "annotations",
        [SessionAnnotated],
        "session INTEGER, name TEXT, value TEXT, removed INTEGER",
        session=_key_of,
        indexed="session",
    ),
    EventTable(
        "cards",
        [SessionCard],
        """key INTEGER, project TEXT, agent TEXT, id TEXT, started INTEGER, ended INTEGER,
           prompts INTEGER, captures INTEGER, revision INTEGER, event BLOB, card BLOB,
           standing INTEGER""",
        key=_key_of,
        project=lambda card: card.project.id,
        id=lambda card: card.session,
        card=msgspec.msgpack.encode,
        standing=lambda _: False,
        only=lambda event, _: event.received,
        indexed="key",
    ),
    EventTable("carded", [SessionCarded], "session INTEGER", session=_key_of, indexed="session"),
)
SCHEMA = f"""
CREATE TABLE labels (session INTEGER, name TEXT, value TEXT, folded TEXT, position INTEGER);
CREATE INDEX labels_by_session ON labels (session);
CREATE INDEX labels_by_name ON labels (name, folded);
CREATE VIRTUAL TABLE label_text USING fts5(labels, title, tokenize = '{TOKENIZER}');
INSERT INTO label_text (label_text, rank) VALUES ('secure-delete', 1)
"""


def apply(file: Database, events: Sequence[Event]) -> None:
    """Work out again the labels of each session that these events concern."""
    for key in {_key_of(event.body) for event in events if isinstance(event.body, _Body)}:
        _update_labels(file, key)


forget = apply


def _update_labels(file: Database, key: int) -> None:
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
    """Return the name, value and position of each label that is now set on a session."""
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
