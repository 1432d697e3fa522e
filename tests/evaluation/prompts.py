"""Compares the prompts that lorelog captures from real sessions with what their people typed.

    python -m tests.evaluation.prompts SETS [PROJECT …] [--growing] [--earlier LORELOG] [--show]

Exits 1 if a prompt is stored twice, a record is skipped, or over 1% are missed or extra.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from ledger.kinds import Prompt
from lorelog.agents.harness_text import without_placeholders
from lorelog.agents.stored_prompts import reinterpret_prompt
from lorelog.app.ingest import read_transcripts
from lorelog.capture.counts import Tally
from lorelog.capture.cursors import Transcript
from lorelog.capture.recorder import Recorder
from tests.support.machine import Machine

TYPED = ("prompt", "queued", "slash", "rejection")
MOST_WRONG = 0.01
COLUMNS = ("typed", "missed", "extra", "twice", "answers", "skipped")


def flat(text):
    return " ".join(without_placeholders(text).split())


def labelled(folder):
    """A session that was saved in two files is labelled in both, with the same times."""
    rows = map(json.loads, (folder / "prompts.jsonl").read_text().splitlines())
    typed = {(row["time"], flat(row["text"])) for row in rows if row["via"] in TYPED}
    return Counter(text for _, text in typed)


def captured(machine):
    """As extraction sees them."""
    with machine.store() as store:
        meant = [reinterpret_prompt(event.body) for event in store.ledger.read(kinds=[Prompt.KIND])]
    return [capture for capture in meant if isinstance(capture, Prompt)]


def import_arguments(agent, file):
    if agent == "records":
        return ["capture", "reconcile", "--format", agent, "--path", str(file)]
    return [agent, "import", str(file)]


def read_as_it_grows(machine, agent, file):
    """As the service does, with a new parser for every line. Returns how many were skipped."""
    copy, tally = machine.folder("growing") / file.name, Tally()
    transcript = Transcript(str(copy), agent, copy.stem, str(machine.project))
    with machine.store() as store, copy.open("wb", buffering=0) as growing:
        for line in file.read_bytes().splitlines(keepends=True):
            growing.write(line)
            read_transcripts(Recorder(store, tally, live=True), [transcript])
    return tally.skipped


def compare(folder, agent, options, home):
    machine, files = Machine(home), sorted((folder / "sessions").glob("*.jsonl"))
    for file in files if options.earlier else ():
        command = [options.earlier, *import_arguments(agent, file)]
        place = {"cwd": machine.project, "env": machine.environment}
        subprocess.run(command, check=True, capture_output=True, **place)
    if options.growing:
        skipped = sum(read_as_it_grows(machine, agent, file) for file in files)
    else:
        skipped = sum(machine(*import_arguments(agent, file))["skipped"] for file in files)
    prompts, wanted = captured(machine), labelled(folder)
    # The labels hold no answers to questions, and only the arguments of a command.
    found = Counter(
        flat(prompt.text.split(None, 1)[1] if prompt.via == "slash" else prompt.text)
        for prompt in prompts
        if prompt.via != "answer"
    )
    surplus = found - wanted
    twice = Counter({text: count for text, count in surplus.items() if text in wanted})
    differences = {"missed": wanted - found, "extra": surplus - twice, "twice": twice}
    for name, texts in differences.items() if options.show else ():
        for text, count in texts.items():
            print(f"  {name} {count}: {text[:160]}")
    answers = sum(prompt.via == "answer" for prompt in prompts)
    counts = {name: texts.total() for name, texts in differences.items()}
    return Counter(typed=wanted.total(), answers=answers, skipped=skipped, **counts)


def print_row(name, cells):
    print(f"{name:14}", *(f"{cell:>8}" for cell in cells), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, help="the folder that holds `sessions`, or that folder")
    parser.add_argument("projects", nargs="*")
    parser.add_argument("--growing", action="store_true", help="read each file line by line")
    parser.add_argument("--earlier", help="another version's command, which imports first")
    parser.add_argument("--show", action="store_true", help="print the differences")
    options = parser.parse_args()
    sets = options.sets.resolve()
    root = sets / "sessions" if (sets / "sessions").is_dir() else sets
    total = Counter()
    print_row("prompts", COLUMNS)
    for project in json.loads((root / "manifest.json").read_text())["projects"]:
        if (name := project["project"]) in (options.projects or [name]):
            with tempfile.TemporaryDirectory() as home:
                figures = compare(root / name, project["format"], options, Path(home))
            print_row(name, [figures[column] for column in COLUMNS])
            total.update(figures)
    print_row("all", [total[column] for column in COLUMNS])
    is_close = max(total["missed"], total["extra"]) <= MOST_WRONG * total["typed"]
    return 0 if total["typed"] and is_close and not (total["twice"] or total["skipped"]) else 1


if __name__ == "__main__":
    sys.exit(main())
