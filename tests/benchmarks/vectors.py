"""The prompt hook and search with vectors on."""

import json
import re
import subprocess
import time
from contextlib import closing

import numpy as np

from ledger.database import pages
from lorelog.client import control
from lorelog.embedding.opening import open_model
from lorelog.recall import vector_files
from projections.nearest_vectors import packed, signs_of
from tests.benchmarks.corpus import Corpus
from tests.benchmarks.measure import Result, bare_python, ratio, timed
from tests.support.machine import LORELOG, Machine, eventually
from tests.support.models import real_model

RUNS = 100
WAITING = 5_000
PAUSE = 2.5
SENTENCE = re.compile(r"(?<=\.) (?=[A-Z])")


def vectors_10k(folder):
    return _with_vectors(folder, 10_000, hook_goal=2.2, memory_goal=None)


def vectors_100k(folder):
    return _with_vectors(folder, 100_000, hook_goal=3.0, memory_goal=250)


def _with_vectors(folder, size, hook_goal, memory_goal):
    machine, corpus = Machine(folder), Corpus()
    machine.repository("shop", "https://example.com/acme/shop.git")
    machine.search_with(model_dir=real_model())
    memories = corpus.write_memories(folder / "memories.jsonl", size)
    machine("import", "jsonl", folder / "memories.jsonl")
    with machine.store() as store:
        texts = store.index.rows("SELECT position, title || ' ' || body FROM memories")
        compose_vectors(store, "memories", texts)
    titles = (m["title"] for m in memories if m["kind"] != "summary" and len(m["title"]) > 90)
    wanted = iter(dict.fromkeys(titles))
    command = ["/bin/sh", "-c", machine.hook_command()]
    log = "".join(f"2026-10-01 09:{n % 60:02}:07 INFO {corpus.prose(1)}\n" for n in range(1_000))

    def prompts(name, pasted="", before=lambda: None, runs=RUNS):
        """A new question each time, so that no cache has seen it."""
        answered = []

        def prompt(run):
            before()
            title = next(wanted)
            fields = {"prompt": pasted + title, "session_id": f"{name}{run}"}
            seconds, output = timed(command, machine.payload("UserPromptSubmit", **fields), env={})
            answered.append(title[:60].encode() in output)
            return seconds

        result = ratio(f"{name}, {size:,}", hook_goal, prompt, bare_python, runs)
        assert sum(answered) >= 0.95 * runs, f"only {sum(answered)} prompts got their memory"
        return result

    def search(_):
        arguments = [LORELOG, "recall", "search", "--json", "--", next(wanted)]
        seconds, output = timed(arguments, cwd=machine.project, env=machine.environment)
        assert json.loads(output)["hits"] and json.loads(output)["backend"] == "hybrid"
        return seconds

    def learn():
        """As between two prompts of a person's."""
        machine.save(corpus.prose(1), corpus.prose(3))
        time.sleep(PAUSE)

    def made():
        return machine("status")["search"]["made"]

    try:
        machine.wake()
        search(0)
        yield prompts("Prompt hook")
        yield prompts("After a 100 KB log", log)
        yield ratio(f"Hybrid search, {size:,}", 15, search, bare_python, RUNS // 4)
        yield prompts("After a new memory", before=learn, runs=RUNS // 5)
        time.sleep(PAUSE)
        service = str(control.status(machine.paths).pid)
        listing = subprocess.check_output(["ps", "-axo", "rss=,pid=,ppid="], text=True)
        rows = (line.split() for line in listing.splitlines())
        megabytes = sum(int(rss) for rss, *ids in rows if service in ids) * 1024 / 1e6
        yield Result(f"Service at rest, {size:,}", megabytes, memory_goal, "MB", "")
        stored = made()
        corpus.write_memories(folder / "more.jsonl", WAITING)
        machine("import", "jsonl", folder / "more.jsonl")
        eventually(lambda: made() > stored)
        before, result = made(), prompts("While embedding")
        assert before < made() < stored + WAITING, "it was not embedding throughout"
        yield result
    finally:
        machine.stop()


def compose_vectors(store, corpus, texts):
    """Embedding 100,000 texts takes half an hour, so each gets the sum of its sentences'.

    `texts` are pairs of a position and a text.
    """
    model, known = open_model(store.paths, store.settings.recall_search), {}

    def vector_of(text):
        sentences = SENTENCE.split(text)
        for sentence in set(sentences) - known.keys():
            known[sentence] = model.documents([sentence])[0]
        return sum(known[sentence] for sentence in sentences)

    with closing(vector_files.file_of(store.paths, "local", corpus)) as file:
        file.path.parent.mkdir(parents=True, exist_ok=True)
        source = vector_files.source_of(store.ledger)
        file.start_afresh(model.space, source)
        for page in pages(texts, 50_000):
            vectors = np.stack([vector_of(text) for _, text in page])
            keys = [position for position, _ in page]
            file.add([*zip(keys, packed(vectors), signs_of(vectors), strict=True)], source)
