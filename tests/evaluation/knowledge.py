"""`python -m tests.evaluation.knowledge`: questions about Python's docs, beside plain BM25.

A question is answered if one of the first five chunks overlaps a labelled passage. A passage runs
from its first line to the next heading or like directive, and for 40 lines at most.
"""

import re
import sys
import tempfile
from itertools import product
from pathlib import Path

import apsw

from lorelog.knowledge import bases, document_search
from lorelog.recall.backends import Backend
from tests.support.machine import Machine
from tests.support.models import real_model
from tests.support.python_docs import MISSING, SOURCES

_WINDOW = 24  # Lines, which is what our chunks have on average.
_LONGEST_PASSAGE = 40


def lines_of(path):
    return (SOURCES / path).read_text("utf-8").split("\n")


def passage(name, opening):
    lines = lines_of(path := f"{name}.rst.txt")
    first = next(n for n, line in enumerate(lines) if line.strip().startswith(opening))
    indent = len(lines[first]) - len(lines[first].lstrip())
    like = rf" {{0,{indent}}}\.\. \w*(function|method|class|decorator|envvar|option|data)::"
    ending = re.compile(r"([-=~^*\"+'])\1{3,}$" + f"|{like}" * opening.startswith(".."))
    end = next((n for n in range(first + 3, len(lines)) if ending.match(lines[n])), len(lines))
    return path, first + 1, min(end - 1, first + _LONGEST_PASSAGE)


def questions(name):
    for row in (
        (Path(__file__).parent / "samples" / f"python_docs_{name}.txt").read_text().splitlines()
    ):
        if not row.startswith("#"):
            question, *labels = row.split(" | ")
            yield question, list(map(passage, labels[::2], labels[1::2]))


def plain_bm25():
    file = apsw.Connection(":memory:")
    file.execute(
        "CREATE VIRTUAL TABLE t USING fts5(text, path UNINDEXED, line UNINDEXED, tokenize=porter)"
    )
    for path in sorted(str(path.relative_to(SOURCES)) for path in SOURCES.rglob("*.txt")):
        lines = lines_of(path)
        windows = (
            ("\n".join(lines[n : n + _WINDOW]), path, n + 1) for n in range(0, len(lines), _WINDOW)
        )
        file.executemany("INSERT INTO t VALUES (?, ?, ?)", windows)

    def search(question):
        words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
        rows = file.execute(
            "SELECT path, line FROM t WHERE t MATCH ? ORDER BY rank LIMIT 5", (words,)
        )
        return [(path, line, line + _WINDOW - 1) for path, line in rows]

    return search


def ours(store, name):
    backend = Backend(store, name)

    def search(question):
        results = document_search.search(store, bases.every(store), question, 5, 100_000, backend)
        assert not (results.bases[0].problem or results.bases[0].fallback), results.bases
        for hit in results.hits:
            lines = "\n".join(lines_of(hit.path)[hit.start_line - 1 : hit.end_line])
            assert hit.text == lines or "[REDACTED:" in hit.text, hit
        return [(hit.path, hit.start_line, hit.end_line) for hit in results.hits]

    return search


def report(system, search):
    def is_answered(question, wanted):
        pairs = product(search(question), wanted)
        return any(
            p == q and start <= last and first <= end for (p, start, end), (q, first, last) in pairs
        )

    for name in ("held_out", "tuning"):
        found = [is_answered(*row) for row in questions(name)]
        share = f"{sum(found) / len(found):.2f}  ({sum(found)} of {len(found)})"
        print(f"{system:<12}{name:<10}R@5 {share}", flush=True)


def main():
    if not SOURCES.is_dir():
        sys.exit(MISSING)
    report("plain BM25", plain_bm25())
    with tempfile.TemporaryDirectory(prefix="lorelog-eval-") as home:
        machine = Machine(home)
        machine("knowledge", "add", "python", "--path", SOURCES, "--wait")
        with machine.store() as store:
            report("fts", ours(store, "fts"))
        if "--words-only" not in sys.argv:
            machine.search_with(model_dir=real_model())
            machine("knowledge", "refresh", "--wait")
            with machine.store() as store:
                report("hybrid", ours(store, "hybrid"))


if __name__ == "__main__":
    main()
