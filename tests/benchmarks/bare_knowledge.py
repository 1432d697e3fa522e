"""The yardstick for a first build: read each file, and put its paragraphs into FTS5."""

import sys
from pathlib import Path

import apsw

file = apsw.Connection(sys.argv[2])
file.pragma("journal_mode", "WAL")
file.execute("CREATE VIRTUAL TABLE t USING fts5(text, tokenize = porter)")
with file:
    for path in Path(sys.argv[1]).rglob("*.txt"):
        file.executemany("INSERT INTO t VALUES (?)", zip(path.read_text("utf-8").split("\n\n")))
