"""Reads Gemini CLI's chat files: `tmp/PROJECT/chats/session-*.jsonl`, or in 2025 one JSON file."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from glob import escape
from pathlib import Path

import msgspec

from lorelog.agents.decoding import read_document, try_read
from lorelog.agents.storage import Storage, StoredSession
from lorelog.system.files import open_without_waiting
from lorelog.text.jsonl import JsonLine, read_lines
from lorelog.text.textfile import decode_leniently

_HEAD_BYTES = 4096
_FIELD = re.compile(r'"(sessionId|projectHash)"\s*:\s*"([\w-]+)"')


class Document(msgspec.Struct, rename="camel"):
    session_id: str
    messages: list[msgspec.Raw]
    kind: str = ""


class Registry(msgspec.Struct):
    projects: dict[str, str]


class Chats(Storage):
    endings = (".jsonl", ".json")
    names_directory = True

    def is_transcript(self, path: str) -> bool:
        """Tell a chat file from the logs and checkpoints in the same tree."""
        file = Path(path)
        is_chat = file.name.startswith("session-") or "chats" in file.parts[-3:-1]
        return is_chat and super().is_transcript(path)

    def found_in(self, file: str) -> list[StoredSession]:
        path = Path(file)
        fields = dict(_FIELD.findall(_head(path)))
        if path.parent.parent.name == "chats":  # A subagent's lies in a folder of its session.
            session, project = path.parent.name, path.parent.parent.parent
        else:
            session, project = fields.get("sessionId", path.stem), path.parent.parent
        cwd = _directory(project, fields.get("projectHash", ""))
        return [StoredSession(file, session, os.stat(file).st_mtime_ns, cwd)]

    def lines(self, path: Path, start: int) -> Iterator[JsonLine]:
        if path.suffix != ".json":
            yield from read_lines(path, start)
        else:
            document = read_document(path, Document, "a chat of Gemini CLI")
            header = {"sessionId": document.session_id, "kind": document.kind}
            yield JsonLine(msgspec.json.encode(header), 0, False)
            yield from (JsonLine(bytes(message), 0, True) for message in document.messages)

    def subagents(self, path: Path) -> list[Path]:
        return sorted(path.parent.glob(f"{escape(path.stem[-8:])}-*/*.jsonl"))


def _directory(project: Path, digest: str) -> str:
    """Return a project's directory. Older versions keep only a hash, so known ones are tried."""
    with suppress(OSError):
        return _head(project / ".project_root").strip()
    registry = try_read(Registry, project.parent.parent / "projects.json")
    known = [os.getcwd(), *(registry.projects if registry else ())]
    hashed = {hashlib.sha256(os.fsencode(folder)).hexdigest(): folder for folder in known}
    return hashed.get(digest, "")


def _head(path: Path) -> str:
    with open_without_waiting(path) as file:
        return decode_leniently(file.read(_HEAD_BYTES) or b"")
