"""Reads claude-mem's database: its observations, session summaries and prompts."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from ledger.errors import LorelogError
from ledger.files import expanded
from lorelog.agents.claude.harness_text import unwrap
from lorelog.capture.counts import Tally
from lorelog.importers.databases import LONGEST_NAME, LONGEST_TEXT, ForeignDatabase, ForeignRow
from lorelog.importers.entries import ImportEntry
from lorelog.importers.sessions import SessionLookup

SOURCE = "claude-mem"
MOST_SESSION_BYTES = 64 << 20

_NO_TIME = "it has no time that can be read"
_NOTHING = ("", "none", "n/a", "null")
_SUMMARY_PARTS = ("request", "completed", "learned", "investigated", "notes")


def _limits(names: str, texts: str = "") -> dict[str, int]:
    return dict.fromkeys(names.split(), LONGEST_NAME) | dict.fromkeys(texts.split(), LONGEST_TEXT)


_SHARED = "id memory_session_id project merged_into_project created_at_epoch created_at"
_COLUMNS = {
    "sdk_sessions": _limits("id content_session_id memory_session_id project platform_source"),
    "observations": _limits(
        f"{_SHARED} type", "title subtitle narrative text facts files_modified"
    ),
    "session_summaries": _limits(_SHARED, f"{' '.join(_SUMMARY_PARTS)} next_steps files_edited"),
    "user_prompts": _limits(
        "id session_db_id content_session_id created_at_epoch created_at", "prompt_text"
    ),
}
_LINKS = {
    "id": "session_db_id",
    "content_session_id": "content_session_id",
    "memory_session_id": "memory_session_id",
}
"""The columns that name a session, each with the one by which other tables refer to it."""


def usual_database(environment: Mapping[str, str]) -> Path:
    folder = environment.get("CLAUDE_MEM_DATA_DIR") or Path.home() / ".claude-mem"
    return expanded(folder) / "claude-mem.db"


class ClaudeMem:
    def __init__(self, database: ForeignDatabase, sessions: SessionLookup, tally: Tally) -> None:
        if not {"sdk_sessions", "observations"} <= database.tables:
            raise LorelogError(
                "unreadable_source",
                f"{database.path} is not claude-mem's: it lacks `sdk_sessions` or `observations`.",
                "Name claude-mem.db with --db.",
            )
        self._database, self._sessions = database, sessions
        self._by: dict[tuple[str, str], ForeignRow] = {}
        self._merged_into: dict[str, str] = {}
        size = 0
        for _, row in self._rows("sdk_sessions", tally):
            if (size := size + sum(map(len, row.values()))) > MOST_SESSION_BYTES:
                message = f"The sessions in {database.path} take more than 64 MiB."
                raise LorelogError("too_large", message, "Nothing was imported.")
            for column in _LINKS:
                if row[column]:
                    self._by[column, row[column]] = row

    def size(self, *, prompts: bool) -> int:
        tables = ["observations", "session_summaries"]
        if prompts:
            tables.append("user_prompts")
        return sum(map(self._database.count, tables))

    def memories(self, tally: Tally) -> Iterator[ImportEntry]:
        for row, entry in self._entries("observations", tally):
            facts = "\n".join(f"- {fact}" for fact in _listed(row["facts"]))
            parts = (row["subtitle"], row["narrative"] or row["text"], facts)
            yield msgspec.structs.replace(
                entry,
                kind="decision" if row["type"] == "decision" else "lesson",
                title=row["title"],
                body="\n\n".join(filter(None, map(str.strip, parts))),
                files=_listed(row["files_modified"]),
                private=row["type"] in ("sensitive", "security_alert"),
            )
        for row, entry in self._entries("session_summaries", tally):
            told = {part: text for part in _SUMMARY_PARTS if _says_something(text := row[part])}
            body = "\n\n".join(
                f"{part.capitalize()}: {text.strip()}" for part, text in told.items()
            )
            next_steps = row["next_steps"] if _says_something(row["next_steps"]) else ""
            if told or not next_steps:
                title, files = next(iter(told.values()), ""), _listed(row["files_edited"])
                yield msgspec.structs.replace(
                    entry, kind="summary", title=title, body=body, files=files
                )
            if next_steps:
                name = f"{entry.name}:next"
                yield msgspec.structs.replace(entry, name=name, kind="todo", body=next_steps)

    def prompts(self, tally: Tally) -> Iterator[ImportEntry]:
        for row, entry in self._entries("user_prompts", tally):
            text = row["prompt_text"].strip()
            if not (text and entry.session):
                tally.fail(entry.file, entry.line, "it has no text or no session")
                continue
            typed = "" if _is_command(text) else unwrap(text).typed
            yield msgspec.structs.replace(
                entry,
                kind="prompt" if typed else "notice",
                body=typed or text,
                in_transcript=self._sessions.has_prompt(entry.session, typed or text),
            )

    def _rows(self, table: str, tally: Tally) -> Iterator[tuple[int, ForeignRow]]:
        return self._database.rows(table, _COLUMNS[table], tally)

    def _entries(self, table: str, tally: Tally) -> Iterator[tuple[ForeignRow, ImportEntry]]:
        """Yield each row of a table with an entry that holds the fields common to all tables."""
        file = f"{self._database.path}: {table}"
        for number, row in self._rows(table, tally):
            if (at := row.time("created_at_epoch", "created_at")) is None:
                tally.fail(file, number, _NO_TIME)
                continue
            session = self._session_of(row)
            id = session.get("content_session_id") or row.get("content_session_id", "")
            place = msgspec.structs.replace(
                self._sessions.place_of(id), keys=self._keys(row, session)
            )
            name = f"{table}:{row['id'] or number}:{at // 1000}"  # IDs recur in other files.
            agent = (session.get("platform_source") or "claude").lower().removesuffix("-code")
            entry = ImportEntry(
                name=name, file=file, line=number, place=place, at=at, agent=agent, session=id
            )
            yield row, entry

    def _session_of(self, row: ForeignRow) -> Mapping[str, str]:
        found = (self._by.get((column, row.get(link, ""))) for column, link in _LINKS.items())
        return next(filter(None, found), {})

    def _keys(self, row: ForeignRow, session: Mapping[str, str]) -> tuple[str, ...]:
        """Return the keys of a row's project, best first.

        A worktree's key is `parent/worktree`. Its prompts follow its merged observations.
        """
        key = row.get("project") or session.get("project", "")
        if merged := row.get("merged_into_project"):
            self._merged_into[key] = merged
        keys = (merged or self._merged_into.get(key), key, key.rpartition("/")[0])
        return tuple(dict.fromkeys(filter(None, keys)))


def _listed(text: str) -> tuple[str, ...]:
    """Parse a JSON array of strings. The plain text that early versions wrote is one item."""
    try:
        value = json.loads(text or "[]")
    except (ValueError, RecursionError):
        value = text
    items = value if isinstance(value, list) else [value]
    return tuple(item.strip() for item in items if isinstance(item, str) and item.strip())


def _says_something(text: str) -> bool:
    return text.strip().rstrip(".").lower() not in _NOTHING


def _is_command(prompt: str) -> bool:
    first = prompt.split(maxsplit=1)[0]
    return first.startswith("/") and first.count("/") == 1
