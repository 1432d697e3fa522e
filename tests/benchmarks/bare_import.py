"""The yardstick for imports: parse each line as JSON, and insert its text into FTS5."""

import json
import sys
from pathlib import Path

import apsw


def _content(record):
    return record["message"]["content"] if record["type"] in ("user", "assistant") else []


def texts(folder):
    for path in Path(folder).rglob("*.jsonl"):
        with path.open("rb") as file:
            for line in file:
                content = _content(json.loads(line))
                for block in [{"text": content}] if isinstance(content, str) else content:
                    yield (str(block.get("text") or block.get("content") or block.get("input")),)


connection = apsw.Connection(sys.argv[2])
connection.execute("CREATE VIRTUAL TABLE turns USING fts5(text, tokenize = 'porter unicode61')")
with connection:
    connection.executemany("INSERT INTO turns VALUES (?)", texts(sys.argv[1]))
