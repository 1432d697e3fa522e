"""The prompt hook while the service removes old turns, and what the disk gets back."""

import re
import time
from contextlib import closing
from statistics import quantiles

from ledger.database import Database
from lorelog.health.disk import disk_of
from tests.benchmarks.corpus import Corpus
from tests.benchmarks.local import HOOK_RUNS, MEMORIES
from tests.benchmarks.measure import Result, bare_python, ratio, timed
from tests.support.ageing import distil, keep_for
from tests.support.machine import Machine, eventually
from tests.support.transcripts import Claude

SESSIONS = 20


def retention(folder):
    machine, corpus = Machine(folder), Corpus()
    machine.repository("shop", "https://example.com/acme/shop.git")
    sessions = [Claude(machine) for _ in range(SESSIONS)]
    for transcript in sessions:
        corpus.write_work(transcript, 600_000)
    distil(machine, *sessions)
    memories = corpus.write_memories(folder / "memories.jsonl", MEMORIES)
    machine("import", "jsonl", folder / "memories.jsonl")
    wanted = [m["title"] for m in memories if m["kind"] != "summary" and len(m["title"]) > 90]
    command, answered, times = ["/bin/sh", "-c", machine.hook_command()], [], []

    def prompt(_):
        title, session = wanted[len(answered)], f"s{len(answered)}"
        payload = machine.payload("UserPromptSubmit", prompt=title, session_id=session)
        seconds, output = timed(command, payload, env={})
        answered.append(title[:60].encode() in output)
        times.append(seconds)
        return seconds

    def ending():
        return re.search(r"retention removed (\d+), .* (\d+) ms", machine.paths.log.read_text())

    before = _disk(machine)
    try:
        machine.wake()
        yield ratio("Prompt hook before retention", None, prompt, bare_python, HOOK_RUNS)
        keep_for(machine, 90)
        eventually(lambda: _disk(machine).removed)
        started = time.monotonic()
        result = ratio("Prompt hook while retention runs", 2.0, prompt, bare_python, HOOK_RUNS)
        assert not ending(), "retention was over before the last prompt"
        assert sum(answered) >= 0.95 * len(answered), f"only {sum(answered)} got their memory"
        yield result
        # Retention mostly rests, so a median alone would hide the prompts that meet it at work.
        calm, busy = (quantiles(part, n=20)[-1] for part in (times[:HOOK_RUNS], times[HOOK_RUNS:]))
        detail = f"{busy * 1e3:,.1f} ms / {calm * 1e3:,.1f} ms"
        yield Result("Its 95th percentile / before", busy / calm, None, "times", detail)
        removed, longest = map(int, eventually(ending, 600).groups())
        detail = f"{removed:,} records in {time.monotonic() - started:.0f} s"
        yield Result("Retention's longest hold of the lock", longest, None, "ms", detail)
        after = _disk(machine)
    finally:
        machine.stop()
    machine("rebuild")
    for path in (machine.paths.ledger, machine.paths.index):
        with closing(Database(path)) as file:
            file.purge()
    was, now, least = (
        d.parts["ledger"] + d.parts["index"] for d in (before, after, _disk(machine))
    )
    detail = f"from {was / 1e6:.1f} MB to {now / 1e6:.1f} MB / {least / 1e6:.1f} MB"
    yield Result("Disk after retention / written afresh", now / least, 1.15, "times", detail)


def _disk(machine):
    with machine.store() as store:
        return disk_of(store)
