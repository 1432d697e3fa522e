"""Reads claude-mem's database: its observations, session summaries and prompts."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

import msgspec

from ledger.errors import LorelogError
from ledger.files import expanded
from lorelog.agents.claude.harness_text import unwrap
from lorelog.agents.decoding import try_read
from lorelog.capture.counts import Tally
from lorelog.importers.databases import LONGEST_NAME, LONGEST_TEXT, ForeignDatabase, ForeignRow
from lorelog.importers.entries import ImportEntry, ImportPlace
from lorelog.importers.sessions import SessionLookup

SOURCE = "claude-mem"
MOST_SESSION_BYTES = 64 << 20

_NO_TIME = "it has no time that can be read"
_NOTHING = ("", "none", "n/a", "null")
_CLAUSE_END = re.compile(r"[.;,!]+(?:\s|$)|\s[-–—]\s|[—\n]|\b(?:and|but)\s")
_IDLE = re.compile(
    r"none|n/a|done|nothing(?: (?:else|further|more))?(?: (?:is )?(?:pending|left|remains|to do))?"
    r"|(?:there (?:is|are) )?no (?:[\w/-]+ ){0,3}(?:work|steps?|actions?|tasks?|follow-?ups?)"
    r"(?: (?:is|are|was|were|currently|remain\w*|needed|required|pending|planned|identified"
    r"|specified|indicated|in progress|at this time|(?:in|for) this session))*"
    r"|(?:the |this |all )?(?:[\w']+ ){0,2}(?:work|tasks?|session|requests?|implementation)"
    r"(?: (?:is|are|was|appears|has been|have been|now|fully))* (?:completed?|done|finished)"
    r"|(?:the session is )?(?:awaiting|waiting for|ready for|standing by for) "
    r"(?:[\w']+ ){0,4}(?:instructions?|requests?|input|direction|tasks?)"
)
"""A clause of `next_steps` that leaves nothing to do."""
_SAVED_BY_HAND = "manual-content-"
"""The start of the name of the session that holds a project's hand-saved observations."""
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


class _Settings(msgspec.Struct, rename={"folder": "CLAUDE_MEM_DATA_DIR"}):
    folder: str = ""
    env: "_Settings | None" = None


def usual_database(environment: Mapping[str, str]) -> Path:
    usual = Path.home() / ".claude-mem"
    settings = try_read(_Settings, usual / "settings.json") or _Settings()
    folder = environment.get("CLAUDE_MEM_DATA_DIR") or (settings.env or settings).folder or usual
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
            observation = msgspec.structs.replace(
                entry,
                kind="decision" if row["type"] == "decision" else "lesson",
                title=row["title"],
                body="\n\n".join(filter(None, map(str.strip, parts))),
                files=_listed(row["files_modified"]),
                private=row["type"] in ("sensitive", "security_alert"),
            )
            is_by_hand = entry.session.startswith(_SAVED_BY_HAND)
            yield self._saved_by_hand(row, observation) if is_by_hand else observation
        latest: dict[tuple[str, ...], tuple[int, int]] = {}
        for _, entry in self._entries("session_summaries", Tally()):
            key, order = entry.place.keys[:1], (entry.at, entry.line)
            latest[key] = max(latest.get(key, order), order)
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
                # It sums up every turn, and only a project's last says what is still to be done.
                is_void = _is_idle(next_steps)
                is_open = latest[entry.place.keys[:1]] == (entry.at, entry.line) and not is_void
                yield msgspec.structs.replace(
                    entry,
                    name=f"{entry.name}:next",
                    kind="todo",
                    body=next_steps,
                    flags=() if is_open else ("archived",),
                    is_void=is_void,
                )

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

    def _saved_by_hand(self, row: ForeignRow, entry: ImportEntry) -> ImportEntry:
        """Place a note, which has no real session, with the sessions that have its key."""
        alike = frozenset().union(*(self._places.get(key, ()) for key in entry.place.keys))
        text = row["narrative"].strip()
        return msgspec.structs.replace(
            entry,
            name=f"{entry.name}:by hand",
            place=ImportPlace(keys=entry.place.keys, alike=alike),
            session="",
            title="" if text.startswith(entry.title.removesuffix("...")) else entry.title,
            body=text or entry.body,
            replaces=(entry,),
        )

    @cached_property
    def _places(self) -> dict[str, set[ImportPlace]]:
        """The places of the sessions, by their project's key."""
        found: dict[str, set[ImportPlace]] = {}
        for row in self._by.values():
            place = self._sessions.place_of(row["content_session_id"])
            found.setdefault(row["project"], set()).add(place)
        return found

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


def _is_idle(next_steps: str) -> bool:
    clauses = (clause.strip(" -*") for clause in _CLAUSE_END.split(next_steps.lower()))
    return all(_IDLE.fullmatch(clause) for clause in clauses if clause)


def _is_command(prompt: str) -> bool:
    first = prompt.split(maxsplit=1)[0]
    return first.startswith("/") and first.count("/") == 1
