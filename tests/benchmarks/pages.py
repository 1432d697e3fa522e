"""The browser's pages, in a large store against a small one."""

import json
import time
from datetime import UTC, datetime, timedelta

from lorelog.recall import served
from tests.benchmarks.corpus import Corpus
from tests.benchmarks.measure import ratio
from tests.support.machine import Machine
from tests.support.site import Caller, sign_in_link

PROJECTS = 5
RUNS = 40
PAGES = {
    "Memories": "/memories",
    "Memories, filtered": "/memories?kind=decision&project={project}",
    "Memories, searched": "/memories?q={words}",
    "One memory": "/memories/{memory}",
    "Activity": "/activity",
    "Prompts": "/activity?show=prompts",
    "One session": "/activity/session?id=session-0-0001",
    "Insights": "/insights?days=90",
    "Processing": "/processing",
    "Sharing": "/sharing",
    "Knowledge": "/knowledge",
    "Settings": "/settings",
    "Imports": "/settings/imports",
}


class Site:
    """For every ten memories there is a session, which was given three. They span 90 days."""

    def __init__(self, home, memories):
        self.machine, corpus = Machine(home), Corpus()
        for number in range(PROJECTS):
            self._fill(corpus, number, memories // PROJECTS)
        self.machine("sweep")
        self.memories = self.machine("recall", "list", "--all-projects", "--limit", memories)[
            "memories"
        ]
        with self.machine.store() as store:
            for number in range(memories // 10):
                session = f"session-{number % PROJECTS}-{number // PROJECTS:04}"
                given = [memory["id"] for memory in self.memories[3 * number : 3 * number + 3]]
                served.record(
                    store.state, served.Recipient(session, "records", ""), given, "prompt"
                )
        self.caller = Caller(sign_in_link(self.machine)).sign_in()
        self.queries = ["+".join(sorted(s.split(), key=len)[-2:]) for s in corpus.sentences[::7]]

    def _fill(self, corpus, number, count):
        def some_time():
            return (datetime.now(UTC) - timedelta(corpus.random.uniform(0, 90))).isoformat()

        folder = self.machine.folder(f"project-{number}")
        file = folder / "lines.jsonl"
        memories = [memory | {"time": some_time()} for memory in corpus.write_memories(file, count)]
        file.write_text("\n".join(map(json.dumps, memories)))
        self.machine("import", "jsonl", file, cwd=folder)
        with file.open("w") as lines:
            for session, when in ((n, some_time()) for n in range(count // 10)):
                for turn, role in enumerate(["user", "assistant"] * 2):
                    where = {"id": f"{session}-{turn}", "session": f"session-{number}-{session:04}"}
                    said = {"role": role, "text": corpus.prose(2), "time": when}
                    print(json.dumps(where | said), file=lines)
        self.machine("capture", "reconcile", "--path", file, "--format", "records", cwd=folder)

    def timer(self, page):
        def load(run):
            memory = self.memories[run]
            path = page.format(
                memory=memory["id"], project=memory["project"], words=self.queries[run]
            )
            start = time.perf_counter()
            reply = self.caller.get(f"/ui{path}")
            seconds = time.perf_counter() - start
            assert reply.status == 200, path
            return seconds

        return load


def pages(folder):
    sites = []
    try:
        sites += (Site(folder / str(size), size) for size in (100_000, 1_000))
        for name, page in PAGES.items():
            yield ratio(f"Page: {name}", 3, *(site.timer(page) for site in sites), RUNS)
        common = (site.timer("/memories?q=return") for site in sites)
        yield ratio("Page: a search for the commonest word", None, *common, RUNS)
    finally:
        for site in sites:
            site.machine.stop()
