"""Finds Cursor's sessions in its two stores: the editor's `state.vscdb`, and transcript files."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import apsw

from lorelog.agents.editors import folder_of_workspace
from lorelog.agents.sqlite_storage import (
    MessageRow,
    SessionHeader,
    SqliteStorage,
    columns_of,
    nanoseconds,
)
from lorelog.agents.storage import Extent, Storage, StoredSession
from lorelog.text.jsonl import JsonLine

DATABASE = "state.vscdb"

_JSON = "iif(json_valid(CAST({0} AS TEXT)), CAST({0} AS TEXT), '{{}}')"
_VALUE = _JSON.format("value")
_HEADERS = f"""
SELECT substr(key, 14), {_VALUE} ->> 'lastUpdatedAt', {_VALUE} ->> 'createdAt',
       {_VALUE} ->> '$.workspaceIdentifier.uri.fsPath', {_VALUE} ->> '$.workspaceIdentifier.id',
       {_VALUE} ->> '$.subagentInfo.parentComposerId'
FROM cursorDiskKV WHERE key BETWEEN ?1 AND ?1 || ?2
AND json_array_length({_VALUE}, '$.fullConversationHeadersOnly')"""
_IN_A_TABLE = f"""
SELECT composerId, {_VALUE} ->> '$.workspaceIdentifier.uri.fsPath', workspaceId
FROM composerHeaders"""
_IN_A_KEY = f"""
SELECT one.value ->> 'composerId', one.value ->> '$.workspaceIdentifier.uri.fsPath',
       one.value ->> '$.workspaceIdentifier.id'
FROM ItemTable, json_each({_JSON.format("ItemTable.value")}, '$.allComposers') AS one
WHERE ItemTable.key = 'composer.composerHeaders'"""
_OUTLINE = f"""
SELECT bubble.key, octet_length(bubble.value)
FROM cursorDiskKV AS composer,
     json_each({_JSON.format("composer.value")}, '$.fullConversationHeadersOnly') AS listed
JOIN cursorDiskKV AS bubble
     ON bubble.key = 'bubbleId:' || ?1 || ':' || (listed.value ->> 'bubbleId')
WHERE composer.key = 'composerData:' || ?1 AND bubble.value NOTNULL ORDER BY listed.key"""


class Composers(SqliteStorage):
    owner = "Cursor"

    def headers(self, file: apsw.Connection, session: str | None) -> list[SessionHeader]:
        listing = _IN_A_TABLE if columns_of(file, "composerHeaders") else _IN_A_KEY
        places = {id: place for id, *place in file.execute(listing)}
        storage = Path(file.filename).parent.parent / "workspaceStorage"
        rows = file.execute(_HEADERS, (f"composerData:{session or ''}", "" if session else "~"))
        headers = []
        for id, changed, made, *place, parent in rows:
            folder, workspace = place if any(place) else places.get(id, place)
            cwd = folder or (folder_of_workspace(storage / str(workspace)) if workspace else "")
            at = nanoseconds(changed or made)
            headers.append(SessionHeader(id, str(cwd), at, parent=str(parent or "")))
        return headers

    def children(self, file: apsw.Connection, session: str) -> list[str]:
        return []  # An import finds them as sessions of their own, and no hook names the database.

    def outline(self, file: apsw.Connection, session: str) -> list[MessageRow]:
        return [MessageRow("", key, size) for key, size in file.execute(_OUTLINE, (session,))]

    def message(self, file: apsw.Connection, entry: MessageRow) -> bytes:
        query = "SELECT CAST(value AS BLOB) FROM cursorDiskKV WHERE key = ?"
        return bytes(file.execute(query, (entry.id,)).get)


class Transcripts(Storage):
    def found_in(self, file: str) -> list[StoredSession]:
        project = os.path.basename(file.partition("/agent-transcripts/")[0])
        found = {*map(os.path.realpath, _folders_called("/", _slug(project)))}
        cwd = found.pop() if len(found) == 1 else ""
        return [StoredSession(file, Path(file).stem, os.stat(file).st_mtime_ns, cwd)]


class History(Storage):
    """Passes each path to the store that it is in."""

    names_directory = True

    def is_transcript(self, path: str) -> bool:
        """A subagent's transcript is left out, since nothing in it says that it is one."""
        return path.endswith(DATABASE) or (path.endswith(".jsonl") and "/subagents/" not in path)

    def file_of(self, path: str) -> str:
        return _store_of(path).file_of(path)

    def found_in(self, file: str) -> list[StoredSession]:
        return _store_of(file).found_in(file)

    def extent(self, path: Path) -> Extent:
        return _store_of(path).extent(path)

    def lines(self, path: Path, start: int) -> Iterator[JsonLine]:
        return _store_of(path).lines(path, start)

    def checksum(self, path: Path, end: int) -> int:
        return _store_of(path).checksum(path, end)


def _store_of(path: str | Path) -> Storage:
    return Composers() if DATABASE in Path(path).parts[-2:] else Transcripts()


def _folders_called(parent: str, slug: str) -> Iterator[str]:
    """Yield the folders below `parent` whose paths Cursor would shorten to a slug."""
    with suppress(OSError), os.scandir(parent) as entries:
        for entry in entries:
            if (name := _slug(entry.name)) == slug and entry.is_dir():
                yield entry.path
            elif name and slug.startswith(f"{name}-"):
                yield from _folders_called(entry.path, slug.removeprefix(f"{name}-"))


def _slug(name: str) -> str:
    return "-".join(re.findall(r"[A-Za-z0-9]+", name))
