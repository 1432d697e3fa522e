"""Stores as other memory tools lay them out, with the columns that lorelog reads."""

import json
from contextlib import closing

import apsw

OCTOBER = 1_790_848_800  # 2026-10-01T10:00:00Z

CLAUDE_MEM = """
PRAGMA journal_mode = WAL;
CREATE TABLE sdk_sessions (
    id INTEGER PRIMARY KEY, content_session_id TEXT, memory_session_id TEXT, project TEXT,
    platform_source TEXT
);
CREATE TABLE observations (
    id INTEGER PRIMARY KEY, memory_session_id TEXT, project TEXT, merged_into_project TEXT,
    type TEXT, title TEXT, subtitle TEXT, narrative TEXT, text TEXT, facts TEXT,
    files_modified TEXT, created_at TEXT, created_at_epoch INTEGER
);
CREATE TABLE session_summaries (
    id INTEGER PRIMARY KEY, memory_session_id TEXT, project TEXT, request TEXT, learned TEXT,
    completed TEXT, next_steps TEXT, created_at_epoch INTEGER
);
CREATE TABLE user_prompts (
    id INTEGER PRIMARY KEY, content_session_id TEXT, prompt_text TEXT, created_at_epoch INTEGER
)
"""


class Store:
    def __init__(self, path, schema):
        self.path = path
        self.execute(schema)

    def execute(self, sql, values=()):
        with closing(apsw.Connection(str(self.path))) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            return connection.execute(sql, values).fetchall()

    def insert(self, table, **row):
        values = [json.dumps(v) if isinstance(v, list) else v for v in row.values()]
        marks = ",".join("?" * len(row))
        self.execute(f"INSERT INTO {table} ({','.join(row)}) VALUES ({marks})", values)


class ClaudeMem(Store):
    def __init__(self, machine):
        super().__init__(machine.folder(".claude-mem") / "claude-mem.db", CLAUDE_MEM)
        self.project_of, self.clock = {}, OCTOBER * 1000

    def session(self, id, project, agent="claude"):
        self.project_of[id] = project
        names = {"content_session_id": id, "memory_session_id": f"m-{id}"}
        self.insert("sdk_sessions", **names, project=project, platform_source=agent)
        return id

    def observe(self, session, title, type="discovery", **columns):
        self._dated("observations", **self._of(session), type=type, title=title, **columns)

    def summarise(self, session, **columns):
        self._dated("session_summaries", **self._of(session), **columns)

    def prompt(self, session, text):
        self._dated("user_prompts", content_session_id=session, prompt_text=text)

    def _of(self, session):
        return {"memory_session_id": f"m-{session}", "project": self.project_of[session]}

    def _dated(self, table, **row):
        self.insert(table, **{"created_at_epoch": self.clock} | row)
        self.clock += 86_400_000


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    return path
