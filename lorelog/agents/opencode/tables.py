"""Reads `opencode.db`. Version 2.x copies the sessions of 1.x to its own tables, with their IDs."""

from collections.abc import Iterator

import apsw
import msgspec

from ledger.database import Row
from lorelog.agents.sqlite_storage import (
    MessageRow,
    SessionHeader,
    SqliteStorage,
    columns_of,
    nanoseconds,
)

_MILLISECOND = 1_000_000
_MESSAGES = {"session": "message", "session_v2": "session_message"}
_ORDER = {"message": ("time_created", "id"), "session_message": ("seq",)}
_ROLE = {"message": "iif(json_valid(data), data ->> 'role', '')", "session_message": "type"}
# 1.x goes on changing a message's own row for the rest of the turn, but not its parts.
_SIZE = {
    "message": "(SELECT total(octet_length(data)) FROM part WHERE message_id = message.id)",
    "session_message": "octet_length(data)",
}
_UNFINISHED = {
    "message": "data ->> '$.time.completed' IS NULL",
    "session_message": """type = 'assistant' AND data ->> '$.time.completed' IS NULL
        OR data ->> 'status' = 'running'""",
}


class OpenCodeTables(SqliteStorage):
    owner = "OpenCode"

    def headers(self, file: apsw.Connection, session: str | None) -> list[SessionHeader]:
        return [header for _, header in _latest(file, session).values()]

    def children(self, file: apsw.Connection, session: str) -> list[str]:
        queries = (f"SELECT id FROM {table} WHERE parent_id = ?" for table in _session_tables(file))
        return sorted({id for query in queries for (id,) in file.execute(query, (session,))})

    def outline(self, file: apsw.Connection, session: str) -> list[MessageRow]:
        """List a session's finished messages, less a fork's copies, which predate the session."""
        if not (found := _latest(file, session)):
            return []
        table, header = found[session]
        rows: list[Row] = file.execute(
            f"""SELECT id, {_SIZE[table]}, {_ROLE[table]} FROM {table}
                WHERE session_id = ? AND time_created >= ? ORDER BY {", ".join(_ORDER[table])}""",
            (session, header.started // _MILLISECOND),
        ).fetchall()
        # A message that comes before a later reply will not change again.
        replies = (n for n, (_, _, role) in enumerate(rows) if role in ("assistant", "idle"))
        end = max(replies, default=0)
        unfinished = f"SELECT json_valid(data) AND ({_UNFINISHED[table]}) FROM {table} WHERE id = ?"
        while end < len(rows) and not file.execute(unfinished, rows[end][:1]).get:
            end += 1
        return [MessageRow(table, id, int(size)) for id, size, _ in rows[:end]]

    def message(self, file: apsw.Connection, entry: MessageRow) -> bytes:
        role, at, data = file.execute(
            f"""SELECT {_ROLE[entry.table]}, time_created, CAST(data AS BLOB)
                FROM {entry.table} WHERE id = ?""",
            (entry.id,),
        ).get
        parts = "SELECT CAST(data AS BLOB) FROM part WHERE message_id = ? ORDER BY id"
        rows = file.execute(parts, (entry.id,)) if entry.table == "message" else ()
        line = {"id": entry.id, "role": role, "at": at, "data": msgspec.Raw(data)}
        return msgspec.json.encode(line | {"parts": [msgspec.Raw(part) for (part,) in rows]})


def _session_tables(file: apsw.Connection) -> list[str]:
    """Return the session tables present, or else one whose query fails with a clear error."""
    return [table for table in _MESSAGES if columns_of(file, table)] or ["session_v2"]


def _latest(file: apsw.Connection, session: str | None) -> dict[str, tuple[str, SessionHeader]]:
    """Map each session to the message table in which it was last continued, and its header."""
    found = [each for table in _session_tables(file) for each in _sessions(file, table, session)]
    return {each[1].session: each for each in sorted(found, key=lambda each: each[1].modified)}


def _sessions(
    file: apsw.Connection, table: str, session: str | None
) -> Iterator[tuple[str, SessionHeader]]:
    messages = _MESSAGES[table]
    backwards = ", ".join(f"{column} DESC" for column in _ORDER[messages])
    for id, cwd, parent, started, modified in file.execute(
        f"""SELECT id, directory, parent_id, time_created,
                   (SELECT time_updated FROM {messages} WHERE session_id = {table}.id
                    ORDER BY {backwards} LIMIT 1)
            FROM {table} WHERE {"id = ?" if session else "? IS NULL"}""",
        (session or None,),
    ):
        times = (nanoseconds(modified or started), nanoseconds(started))
        yield messages, SessionHeader(str(id), str(cwd), *times, parent=parent or "")
