"""The sessions with captures that are not yet distilled, so that finding them reads no other.

Triggers keep the table, whatever changes the three that it follows from.
"""

PASSES = """FROM distillations WHERE session = {0} AND position > (
    SELECT ifnull(max(position), 0) FROM agreements WHERE session = {0} AND again)"""
"""SQL for a session's distillations since the last agreement to read it again."""

_SOURCES = {"sessions": "key", "distillations": "session", "agreements": "session"}
_ROWS = {"INSERT": "new", "UPDATE": "new", "DELETE": "old"}


def _trigger(table: str, change: str) -> str:
    key = f"{_ROWS[change]}.{_SOURCES[table]}"
    return f"""
    CREATE TRIGGER backlog_{table}_{change} AFTER {change} ON {table} BEGIN
        DELETE FROM backlog WHERE session = {key};
        INSERT INTO backlog SELECT key, ended FROM sessions WHERE key = {key}
        AND last_position > (SELECT ifnull(max(through), 0) {PASSES.format(key)});
    END"""


SCHEMA = ";".join(
    [
        "CREATE TABLE backlog (session INTEGER PRIMARY KEY, ended INTEGER)",
        "CREATE INDEX backlog_by_end ON backlog (ended)",
        *(_trigger(table, change) for table in _SOURCES for change in _ROWS),
    ]
)
