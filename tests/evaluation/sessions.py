"""Searches real projects' sessions for the ones that their labels name.

    python -m tests.evaluation.sessions SETS

Exits 1 if vectors do not improve on words alone.
"""

import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean

from ledger.kinds import Followed
from tests.evaluation.replay.projects import TIMESTAMP, read_all, transcripts
from tests.support.machine import Machine
from tests.support.models import real_model

BACKENDS = ("fts", "hybrid")
LONGEST_QUERY = 300


def load(machine, project):
    """Import a project, and return its transcripts' numbers by session, and times by number."""
    cwd, starts = machine.repository(project.name), {}
    for number, lines in transcripts(project, str(cwd)).items():
        file = machine.folder(f"transcripts/{project.name}") / f"{number}.jsonl"
        file.write_text("".join(f"{line}\n" for line in lines), "utf-8")
        starts[number] = min(TIMESTAMP.findall("".join(lines)))
    machine(project.agent, "import", file.parent)
    numbers = defaultdict(set)
    with machine.store() as store:
        for event in store.ledger.read(kinds=[Followed.KIND]):
            numbers[event.body.session].add(Path(event.body.path).stem)
    return numbers, starts


def questions(project):
    """Yield each query's kind and text, the sessions that answer it, and the one that asks it."""
    typed = {f"{row['session']}:{row['line']}": row["text"] for row in project.prompts}
    for need in project.needs:
        if need.get("sessions") and need["at"] in typed:
            yield "prompts", typed[need["at"]], set(need["sessions"]), need["at"].partition(":")[0]
    for fact in project.facts:
        yield "facts", fact["title"], {place.partition(":")[0] for place in fact["at"]}, None


def ranks(machine, project, backend, numbers, starts):
    """Yield each query's kind, and the rank of the first right session, or infinity."""
    machine.environment["LORELOG_RECALL_BACKEND"] = backend
    for kind, text, right, asker in questions(project):
        if words := " ".join(re.findall(r"[\w./]+", text[:LONGEST_QUERY])):
            until = ("--until", starts[asker]) if asker else ()
            command = ("session", "search", *until, "--", words)
            hits = machine(*command, cwd=machine.folder(project.name))["hits"]
            found = [numbers[hit["session"]] for hit in hits]
            yield kind, next((n for n, each in enumerate(found, 1) if each & right), float("inf"))


def main(folder):
    projects, found = read_all(folder / "sessions"), defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="lorelog-eval-") as scratch:
        machine = Machine(Path(scratch))
        machine.search_with(model_dir=real_model())
        loaded = {project.name: load(machine, project) for project in projects}
        assert machine("sweep")["fallback"] is None
        machine.wake()
        try:
            for project in projects:
                for backend in BACKENDS:
                    for kind, rank in ranks(machine, project, backend, *loaded[project.name]):
                        found[kind, backend].append(rank)
        finally:
            machine.stop()
    scores = {key: mean(1 / rank for rank in each) for key, each in found.items()}
    for (kind, backend), each in sorted(found.items()):
        top = mean(rank <= 3 for rank in each)
        print(f"{len(each)} {kind:<9}{backend:<8}top 3 {top:.3f}  MRR {scores[kind, backend]:.3f}")
    return any(scores[kind, "hybrid"] < scores[kind, "fts"] for kind, _ in scores)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
