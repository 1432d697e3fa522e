"""Reads Codex's memories: `memories_N.sqlite`, and `memories/rollout_summaries/*.md`."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ledger.errors import LorelogError
from ledger.files import expanded
from lorelog.agents.homes import home_of
from lorelog.capture.counts import Tally
from lorelog.importers.databases import LONGEST_NAME, LONGEST_TEXT, ForeignDatabase
from lorelog.importers.entries import ImportEntry, ImportPlace
from lorelog.importers.files import LARGEST_FILE, require_folder, try_read_markdown
from lorelog.importers.sessions import SessionLookup
from lorelog.store import Store
from lorelog.text import textfile, times
from lorelog.text.markdown import files_below, split_front_matter

SOURCE = "codex"
NO_DIRECTORY = "unknown"
"""The project key of the memories whose directory is unknown."""

_OUTPUTS = dict.fromkeys(("thread_id", "source_updated_at", "generated_at"), LONGEST_NAME)
_OUTPUTS |= dict.fromkeys(("raw_memory", "rollout_summary"), LONGEST_TEXT)
_THREADS = dict.fromkeys(("id", "cwd"), LONGEST_NAME)
_HEADER_FIELDS = ("thread_id", "updated_at", "rollout_path", "cwd", "git_branch")


class CodexMemories:
    def __init__(self, store: Store, environment: Mapping[str, str], tally: Tally) -> None:
        home = home_of("codex", environment)
        require_folder(home, "Codex's home", "Set CODEX_HOME, or give --dir.")
        folder = _database_folder(home, environment)
        self._databases = _newest_first(folder, "memories")
        self._summaries = home / "memories" / "rollout_summaries"
        if not (self._databases or self._summaries.is_dir()):
            message = f"{folder} holds no memories_*.sqlite, and there is no {self._summaries}."
            raise LorelogError("not_found", message, "Codex keeps memories only if told to.")
        self._sessions, self._tally = SessionLookup(store, environment), tally
        self._directories: dict[str, str] = {}
        for path in _newest_first(folder, "state")[:1]:
            with ForeignDatabase(path) as state:
                rows = state.rows("threads", _THREADS, Tally())
                self._directories = {row["id"]: row["cwd"] for _, row in rows}

    def entries(self) -> Iterator[ImportEntry]:
        """Yield each memory once, though files repeat rows and older databases repeat newer."""
        seen = set[str]()
        in_files = list(self._in_files())
        for entry in (*self._in_databases(), *in_files):
            if entry.name not in seen:
                seen.add(entry.name)
                yield entry

    def _in_databases(self) -> Iterator[ImportEntry]:
        for path in self._databases:
            with ForeignDatabase(path) as database:
                if "stage1_outputs" not in database.tables:
                    message = f"{path} is not Codex's memories: it lacks `stage1_outputs`."
                    raise LorelogError("unreadable_source", message, "Move it away, and try again.")
                for number, row in database.rows("stage1_outputs", _OUTPUTS, self._tally):
                    thread, at = row["thread_id"], row.time("source_updated_at", "generated_at")
                    fields, learned = split_front_matter(row["raw_memory"])
                    if not (thread and at and (learned + row["rollout_summary"]).strip()):
                        self._tally.fail(str(path), number, "it has no thread, no time or no text")
                        continue
                    self._note_directory(thread, fields.get("cwd", ""))
                    summary = self._summary(thread, row["rollout_summary"], at, str(path), number)
                    if summary.body.strip():
                        yield summary
                    if learned.strip():
                        name, title = f"{thread}:memory", fields.get("description", "")
                        yield replace(summary, name=name, kind="lesson", title=title, body=learned)

    def _in_files(self) -> Iterator[ImportEntry]:
        for file in files_below(self._summaries) if self._summaries.is_dir() else ():
            if page := try_read_markdown(file, self._tally):
                fields, text = _split_header(page.text)
                thread = fields.get("thread_id", "")[:256] or file.stem
                self._note_directory(thread, fields.get("cwd", ""))
                at = times.parse(fields.get("updated_at", "")) or page.at
                yield self._summary(thread, text, at, page.file, 0)

    def _note_directory(self, thread: str, directory: str) -> None:
        self._directories[thread] = self._directories.get(thread) or directory

    def _summary(self, thread: str, text: str, at: int, file: str, line: int) -> ImportEntry:
        place = self._sessions.place_of(thread)
        if place == ImportPlace() and self._directories.get(thread):
            place = ImportPlace(directory=self._directories[thread])
        is_placed = place.project or os.path.isabs(place.directory)
        keys = (place.directory, "" if is_placed else NO_DIRECTORY)
        return ImportEntry(
            name=f"{thread}:summary",
            file=file,
            line=line,
            place=replace(place, keys=tuple(filter(None, keys))),
            kind="summary",
            body=text,
            at=at,
            agent="codex",
            session=thread,
        )


def _database_folder(home: Path, environment: Mapping[str, str]) -> Path:
    """Return where Codex keeps its SQLite files. Its setting outranks the variable."""
    with suppress(OSError, LorelogError, tomllib.TOMLDecodeError):
        textfile.require_regular_file(file := home / "config.toml")
        match tomllib.loads(textfile.read_text(file, LARGEST_FILE)):
            case {"sqlite_home": str(folder)}:
                return home / expanded(folder)
    return expanded(environment.get("CODEX_SQLITE_HOME", "").strip() or home)


def _newest_first(folder: Path, stem: str) -> list[Path]:
    files = folder.glob(f"{stem}_*.sqlite")
    return sorted(files, key=lambda file: (len(file.name), file.name), reverse=True)


def _split_header(text: str) -> tuple[dict[str, str], str]:
    fields, lines = {}, text.strip().split("\n")
    while lines:
        name, _, value = lines[0].partition(":")
        if lines[0].strip() and name.strip() not in _HEADER_FIELDS:
            break
        fields[name.strip()] = value.strip()
        del lines[0]
    return fields, "\n".join(lines)
