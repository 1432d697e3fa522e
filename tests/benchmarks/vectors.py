"""The prompt hook and search with vectors on."""

import json
import re
import subprocess
from contextlib import closing

import numpy as np

from lorelog.embedding.model import open_model
from lorelog.recall import vector_files
from lorelog.service import client
from projections.neighbours import packed, signs_of
from tests.benchmarks.corpus import Corpus
from tests.benchmarks.measure import Result, bare_python, ratio, timed
from tests.support.machine import LORELOG, Machine, eventually
from tests.support.models import real_model

RUNS = 100
WAITING = 5_000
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
    _compose_vectors(machine)
    titles = (m["title"] for m in memories if m["kind"] != "summary" and len(m["title"]) > 90)
    wanted = iter(dict.fromkeys(titles))
    command = ["/bin/sh", "-c", machine.hook_command()]
    log = "".join(f"2026-10-01 09:{n % 60:02}:07 INFO {corpus.prose(1)}\n" for n in range(1_000))

    def prompts(name, pasted=""):
        """A new question each time, so that no cache has seen it."""
        answered = []

        def prompt(run):
            title = next(wanted)
            fields = {"prompt": pasted + title, "session_id": f"{name}{run}"}
            seconds, output = timed(command, machine.payload("UserPromptSubmit", **fields), env={})
            answered.append(title[:60].encode() in output)
            return seconds

        result = ratio(f"{name}, {size:,}", hook_goal, prompt, bare_python, RUNS)
        assert sum(answered) >= 0.95 * RUNS, f"only {sum(answered)} prompts got their memory"
        return result

    def search(_):
        arguments = [LORELOG, "recall", "search", "--json", "--", next(wanted)]
        seconds, output = timed(arguments, cwd=machine.project, env=machine.environment)
        assert json.loads(output)["hits"] and json.loads(output)["backend"] == "hybrid"
        return seconds

    def made():
        return machine("status")["search"]["made"]

    try:
        machine.wake()
        search(0)
        yield prompts("Prompt hook")
        yield prompts("After a 100 KB log", log)
        yield ratio(f"Hybrid search, {size:,}", 15, search, bare_python, RUNS // 4)
        resident = ["ps", "-o", "rss=", "-p", str(client.status(machine.paths).pid)]
        megabytes = int(subprocess.check_output(resident)) * 1024 / 1e6
        yield Result(f"Service at rest, {size:,}", megabytes, memory_goal, "MB", "")
        corpus.write_memories(folder / "more.jsonl", WAITING)
        machine("import", "jsonl", folder / "more.jsonl")
        eventually(lambda: made() > size)
        before, result = made(), prompts("While embedding")
        assert before < made() < size + WAITING, "it was not embedding throughout"
        yield result
    finally:
        machine.stop()


def _compose_vectors(machine):
    """Embedding 100,000 memories takes half an hour, so each gets the sum of its sentences'."""
    with machine.store() as store:
        model, known = open_model(store.paths, store.settings.recall_search), {}

        def vector_of(text):
            sentences = SENTENCE.split(text)
            for sentence in set(sentences) - known.keys():
                known[sentence] = model.documents([sentence])[0]
            return sum(known[sentence] for sentence in sentences)

        rows = store.index.rows("SELECT position, title || ' ' || body FROM memories")
        vectors = np.stack([vector_of(text) for _, text in rows])
        with closing(vector_files.file_of(store.paths, "local", "memories")) as file:
            file.path.parent.mkdir(parents=True)
            source = vector_files.source_of(store.ledger)
            file.start_afresh(model.space, source)
            keys = [position for position, _ in rows]
            file.add([*zip(keys, packed(vectors), signs_of(vectors), strict=True)], source)
