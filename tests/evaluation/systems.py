"""What is measured: lorelog through its commands and its service, and plain BM25."""

import json
import re
import uuid

import apsw

from lorelog.client.connection import exchange
from lorelog.text.words import FUNCTION_WORDS
from tests.support.hooks import ids_in
from tests.support.machine import Machine
from tests.support.models import real_model

DEPTH = 100


class PlainBm25:
    def __init__(self, documents):
        self._file = apsw.Connection(":memory:")
        self._tables = {scope: f"t{n}" for n, scope in enumerate({d["scope"] for d in documents})}
        for scope, table in self._tables.items():
            columns = "id UNINDEXED, title, text, tokenize = 'porter unicode61'"
            self._file.execute(f"CREATE VIRTUAL TABLE {table} USING fts5({columns})")
            rows = [(d["id"], d["title"], d["text"]) for d in documents if d["scope"] == scope]
            self._file.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", rows)

    def search(self, query):
        table = self._tables[query["scope"]]
        words = set(re.findall(r"[^\W_]+", query["text"].lower())) - FUNCTION_WORDS
        sql = f"SELECT id FROM {table} WHERE {table} MATCH ? ORDER BY bm25({table}) LIMIT {DEPTH}"
        expression = " OR ".join(f'"{word}"' for word in words) or '""'
        return [id for (id,) in self._file.execute(sql, (expression,))]


class Lorelog:
    """A project for each scope. Documents that have a session are turns; others are memories."""

    def __init__(self, home, documents):
        self._machine = machine = Machine(home)
        self._are_turns = "session" in documents[0]
        self.scopes = sorted({document["scope"] for document in documents})
        machine.search_with()
        machine.configure(recall_search={"model_dir": real_model()}, provider={"kind": "none"})
        for scope in self.scopes:
            self._load(scope, [document for document in documents if document["scope"] == scope])
        assert machine("sweep")["fallback"] is None
        listed = machine("recall", "list", "--all-projects", "--limit", 100_000)["memories"]
        self._sources = {memory["id"]: memory["source_id"] for memory in listed}

    def __enter__(self):
        self._machine.wake()
        return self

    def __exit__(self, *_):
        self._machine.stop()

    def search(self, query, backend):
        self._machine.environment["LORELOG_RECALL_BACKEND"] = backend
        command = ("session", "search", "--by", "turn") if self._are_turns else ("recall", "search")
        project = self._machine.folder(query["scope"])
        found = self._machine(*command, "--limit", DEPTH, "--", query["text"], cwd=project)
        assert found["backend"] == backend or found["fallback"]["code"] == "not_english", found
        return [hit["source_id"] for hit in found["hits"]]

    def digest(self, prompt, scope, backend):
        """The hook's own request, without the cost of a process for each prompt."""
        fields = {"cwd": str(self._machine.folder(scope)), "session_id": str(uuid.uuid4())}
        payload = self._machine.payload("UserPromptSubmit", prompt=prompt, **fields)
        request = f"hook\0claude\0LORELOG_RECALL_BACKEND={backend}\0\0".encode() + payload
        output = json.loads(exchange(str(self._machine.paths.socket), request, 30) or "{}")
        text = output.get("hookSpecificOutput", {}).get("additionalContext", "")
        return [self._sources[id] for id in ids_in(text)]

    def _load(self, scope, documents):
        path, project = self._machine.home / f"{scope}.jsonl", self._machine.folder(scope)
        shape = _as_turn if self._are_turns else _as_memory
        path.write_text("".join(f"{json.dumps(shape(document))}\n" for document in documents))
        command = ("capture", "reconcile", "--path") if self._are_turns else ("import", "jsonl")
        loaded = self._machine(*command, path, cwd=project)
        assert not loaded["skipped"], loaded


def _as_turn(document):
    same = {name: document[name] for name in ("id", "session", "text", "time")}
    return same | {"role": "user", "speaker": document["title"]}


def _as_memory(document):
    memory = {"kind": document.get("kind", "lesson"), "source_id": document["id"]}
    return memory | {
        "title": document["title"],
        "body": document["text"],
        "time": document.get("time"),
    }
