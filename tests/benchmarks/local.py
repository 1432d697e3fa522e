"""Hooks, search and import on one machine."""

import json
import shutil
import sys
import time
from pathlib import Path

from tests.benchmarks.corpus import Corpus
from tests.benchmarks.measure import Result, bare_python, peak_megabytes, ratio, timed
from tests.support.machine import LORELOG, Machine
from tests.support.transcripts import Claude

MEMORIES = 10_000
HOOK_RUNS = 150


def hooks_and_search(folder):
    machine, corpus = Machine(folder), Corpus()
    machine.repository("shop", "https://example.com/acme/shop.git")
    memories = corpus.write_memories(folder / "memories.jsonl", MEMORIES)
    machine("import", "jsonl", folder / "memories.jsonl")
    wanted = [m["title"] for m in memories if m["kind"] != "summary" and len(m["title"]) > 90]
    command = ["/bin/sh", "-c", machine.hook_command()]
    transcript = Claude(machine)
    answered = []

    def prompt(run):
        """A new question each time, so that no cache has seen it."""
        payload = machine.payload("UserPromptSubmit", prompt=wanted[run], session_id=f"s{run}")
        seconds, output = timed(command, payload, env={})
        answered.append(wanted[run][:60].encode() in output)
        return seconds

    def other(event):
        def hook(run):
            transcript.prompt(corpus.prose(1)).shell("make", corpus.excerpt(800)).reply(
                corpus.prose(3)
            )
            seconds, output = timed(command, machine.payload(event, transcript), env={})
            assert (b"additionalContext" in output) == event.endswith("Start")
            time.sleep(0.05)  # The work that it announced is not to slow the yardstick.
            bare_python(run)  # Nor is the rest: the first process after one starts slowly.
            return seconds

        return hook

    def search(run):
        query = " ".join(sorted(wanted[run].split(), key=len)[-3:])
        arguments = [LORELOG, "recall", "search", "--json", "--", query]
        seconds, output = timed(arguments, cwd=machine.project, env=machine.environment)
        assert json.loads(output)["hits"]
        return seconds

    try:
        machine.wake()
        result = ratio("Prompt hook, 10,000 memories", 2.0, prompt, bare_python, HOOK_RUNS)
        assert sum(answered) >= 0.95 * HOOK_RUNS, f"only {sum(answered)} prompts got their memory"
        yield result
        for event in ("SessionStart", "SubagentStart", "PostToolUse", "Stop", "SessionEnd"):
            yield ratio(f"{event} hook", 1.5, other(event), bare_python, HOOK_RUNS // 3)
        yield ratio("recall search", 15, search, bare_python, 30)
        machine.stop()
        yield ratio("recall search, no service", 15, search, bare_python, 30)
    finally:
        machine.stop()


def imports(folder):
    corpus = Corpus()
    work, recorded, chat = (Machine(folder / name) for name in ("work", "recorded", "chat"))
    for _ in range(100):
        corpus.write_work(Claude(work), 600_000)
        corpus.write_recorded(Claude(recorded), 40)
        corpus.write_chat(Claude(chat), 200)
    yield _import("Import, sessions of tool work", 4, work)
    yield _import("Import, a recorded session repeated", 4, recorded)
    yield _import("Import, bare short messages", None, chat)


def _import(name, goal, machine):
    def ours(_):
        shutil.rmtree(machine.paths.data, ignore_errors=True)
        seconds, output = timed([LORELOG, "claude", "import", "--json"], env=machine.environment)
        assert json.loads(output)["inserted"] and not json.loads(output)["skipped"]
        return seconds

    def bare(run):
        script = Path(__file__).with_name("bare_import.py")
        target = machine.home / f"bare-{run}.db"
        return timed([sys.executable, script, machine.home / ".claude", target])[0]

    return ratio(name, goal, ours, bare, 5)


def huge_transcript(folder):
    machine = Machine(folder)
    transcript = Corpus().write_huge(machine, 300_000_000)
    command = [LORELOG, "claude", "import", "--json", str(transcript.path)]
    peak, output = peak_megabytes(command, env=machine.environment)
    result = json.loads(output)
    assert result["skipped"] == 2
    yield Result(
        "Import, one 300 MB transcript", peak, 150, "MB", f"{result['inserted']:,} records"
    )
