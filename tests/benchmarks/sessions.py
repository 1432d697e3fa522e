"""How importing, sweeping and searching grow with the number of sessions."""

import json
import shutil
import sys
from pathlib import Path

from ledger.kinds import Prompt, Reply
from tests.benchmarks.corpus import Corpus
from tests.benchmarks.measure import Result, peak_megabytes, ratio, timed
from tests.benchmarks.vectors import compose_vectors
from tests.support.machine import LORELOG, Machine
from tests.support.models import real_model
from tests.support.transcripts import Claude

SESSIONS = 200
"""Enough for both imports to use the second process that large ones do."""
TRANSCRIPTS = 5_000
TURNS = 100_000
SEARCHES = 7
IMPORT = [LORELOG, "claude", "import", "--json"]


def import_growth(folder):
    corpus, few, many = Corpus(), Machine(folder / "few"), Machine(folder / "many")
    for machine, count in ((few, SESSIONS), (many, 10 * SESSIONS)):
        for _ in range(count):
            corpus.write_work(Claude(machine), 40_000)

    def importing(machine, measure):
        def run(_=None):
            shutil.rmtree(machine.paths.data, ignore_errors=True)
            cost, output = measure(IMPORT, env=machine.environment)
            assert json.loads(output)["inserted"] and not json.loads(output)["skipped"]
            return cost

        return run

    name = f"Import, {10 * SESSIONS:,} sessions / {SESSIONS}"
    yield ratio(name, 12, importing(many, timed), importing(few, timed), 3)
    large, small = (importing(machine, peak_megabytes)() for machine in (many, few))
    yield Result("Its peak memory", large / small, 1.5, "times", f"{large:.0f} MB / {small:.0f} MB")


def idle_sweep(folder):
    corpus, machine = Corpus(), Machine(folder)
    machine.search_with(model_dir=real_model())
    for _ in range(TRANSCRIPTS):
        Claude(machine).prompt(corpus.prose(1)).reply(corpus.prose(2))
    machine("claude", "import")
    _embed_turns(machine)
    assert machine("sweep")["fallback"] is None
    walk = [sys.executable, Path(__file__).with_name("bare_walk.py"), machine.home / ".claude"]

    def sweep(_):
        seconds, output = timed([LORELOG, "sweep", "--json"], env=machine.environment)
        assert json.loads(output)["transcripts"] == 0
        return seconds

    def bare(_):
        seconds, output = timed(walk, env={})
        assert int(output) == TRANSCRIPTS
        return seconds

    yield ratio(f"Sweep, {TRANSCRIPTS:,} unchanged transcripts", 5, sweep, bare, 21)
    Claude(machine, session=next(machine.home.rglob("*.jsonl")).stem).prompt("One more.")
    assert machine("sweep")["inserted"] == 1


def million_turns(folder):
    corpus, machines = Corpus(), [Machine(folder / "large"), Machine(folder / "small")]
    for machine, turns in zip(machines, (10 * TURNS, TURNS), strict=True):
        _fill(machine, corpus, turns)
    return _searches(corpus, *machines)


def _fill(machine, corpus, turns):
    """All in one project, from few sentences, so that every word's matches grow tenfold too."""
    machine.configure(provider={"kind": "none"}, recall_search={"model_dir": real_model()})
    with (machine.home / "turns.jsonl").open("w") as file:
        for number in range(turns):
            text = corpus.prose(1 + number % 2)
            turn = {"id": str(number), "session": f"s{number // 100}", "text": text}
            print(json.dumps(turn | {"role": ("user", "assistant")[number % 2]}), file=file)
    assert machine("capture", "reconcile", "--path", file.name)["inserted"] == turns
    _embed_turns(machine)


def _embed_turns(machine):
    with machine.store() as store:
        events = store.ledger.read(kinds=[Prompt.KIND, Reply.KIND])
        compose_vectors(store, "turns", ((event.position, event.body.text) for event in events))


def _searches(corpus, large, small):
    sentences = [sentence for sentence in corpus.sentences if len(sentence) > 70]
    sentences = [sentence.split() for sentence in corpus.random.sample(sentences, SEARCHES)]
    queries = {
        "keywords": [" ".join(sorted(words, key=len)[-3:]) for words in sentences],
        "a common word": ["file", "return", "object", "value", "string", "module", "method"],
        "a question": [f"Why {' '.join(words[:9])} on Tuesdays?" for words in sentences],
    }

    def searching(machine, backend, texts):
        def search(run):
            command = [LORELOG, "session", "search", "--json", "--", texts[run]]
            environment = machine.environment | {"LORELOG_RECALL_BACKEND": backend}
            seconds, output = timed(command, cwd=machine.project, env=environment)
            assert json.loads(output)["hits"] and json.loads(output)["backend"] == backend
            return seconds

        return search

    def compared(how, backend, kinds=queries):
        for kind in kinds:
            sides = (searching(machine, backend, queries[kind]) for machine in (large, small))
            yield ratio(f"1M / 100k turns, {how}, {kind}", 3, *sides, SEARCHES)

    yield from compared("words", "fts")
    yield from compared("no service", "hybrid", ["a question"])
    try:
        for machine in (large, small):
            del machine.environment["LORELOG_RECALL_BACKEND"]
            machine.wake()
            searching(machine, "hybrid", ["warming up"])(0)
        yield from compared("hybrid", "hybrid")
    finally:
        large.stop()
        small.stop()
