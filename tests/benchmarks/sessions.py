"""How importing, sweeping and searching grow with the number of sessions."""

import json
import shutil
import sys
from pathlib import Path

from tests.benchmarks.corpus import Corpus
from tests.benchmarks.measure import Result, peak_megabytes, ratio, timed
from tests.support.machine import LORELOG, Machine
from tests.support.transcripts import Claude

SESSIONS = 200
"""Enough for both imports to use the second process that large ones do."""
TRANSCRIPTS = 5_000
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
    for _ in range(TRANSCRIPTS):
        Claude(machine).prompt(corpus.prose(1)).reply(corpus.prose(2))
    machine("claude", "import")
    machine("sweep")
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
