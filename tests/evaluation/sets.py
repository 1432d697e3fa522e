"""Labelled sets: a folder of them that the caller names, and the samples beside this file."""

import json
import zlib
from pathlib import Path
from typing import NamedTuple

SAMPLES = Path(__file__).with_name("samples")


class Labelled(NamedTuple):
    documents: list[dict]
    queries: list[dict]

    @property
    def prompts(self):
        return [query["text"] for query in self.queries]

    def in_stores_of(self, size):
        """The documents dealt into scopes of about this size, and each query with its answer."""
        count = max(1, len(self.documents) // size)
        scopes = {doc["id"]: f"part{n % count}" for n, doc in enumerate(self.documents)}
        return Labelled(
            [document | {"scope": scopes[document["id"]]} for document in self.documents],
            [query | {"scope": scopes[query["relevant"][0]]} for query in self.queries],
        )


def read(folder):
    documents, queries = (
        [json.loads(line) for line in lines_of(folder / name)]
        for name in ("corpus.jsonl", "queries.jsonl")
    )
    return Labelled(documents, [query for query in queries if query["category"] != "adversarial"])


def shop():
    documents, queries = [], []
    for line in lines_of(SAMPLES / "coding.txt"):
        if line.startswith("?"):
            queries.append({"scope": "shop", "text": line[2:], "relevant": [documents[-1]["id"]]})
        else:
            kind, title, text = (part.strip() for part in line.split("|"))
            id = f"shop/{len(documents)}"
            documents.append(
                {"id": id, "scope": "shop", "kind": kind, "title": title, "text": text}
            )
    return Labelled(documents, queries)


def lines_of(path):
    lines = path.read_text("utf-8").split("\n")
    return [line for line in lines if line.strip() and not line.startswith("#")]


def is_of_second_half(query):
    """Choose constants on the first, and confirm them here. An answer's queries stay together."""
    return zlib.crc32(query["relevant"][0].encode()) % 2 == 1
