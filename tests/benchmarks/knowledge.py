"""Building and refreshing a knowledge base of Python's documentation."""

import os
import shutil
import sys
import time
from pathlib import Path

from lorelog.knowledge import bases, indexing
from tests.benchmarks.measure import Result, peak_megabytes, ratio, timed
from tests.support.machine import LORELOG, Machine
from tests.support.python_docs import MISSING, SOURCES

_BARE = Path(__file__).with_name("bare_knowledge.py")


def knowledge(folder):
    if not SOURCES.is_dir():
        sys.exit(MISSING)

    def adding(name, root=SOURCES):
        machine = Machine(folder / name)
        command = [LORELOG, "knowledge", "add", "python", "--path", str(root), "--wait"]
        return {"command": command, "env": machine.environment, "cwd": machine.project}

    yield ratio(
        "Knowledge: searchable by text",
        3,
        lambda run: timed(**adding(f"first-{run}"))[0],
        lambda run: timed([sys.executable, _BARE, SOURCES, folder / f"bare-{run}.db"])[0],
        5,
    )

    # Starting any process costs more than either of these, so they are timed within this one.
    with Machine(folder / "first-0").store() as store:
        (base,) = bases.every(store)
        assert indexing.refresh(store, base).read == 0
        yield ratio(
            "Knowledge: refresh, nothing changed",
            3,
            lambda _: _seconds(lambda: indexing.refresh(store, base)),
            lambda _: _seconds(_stat_walk),
            41,
        )

    for copy in range(10):
        shutil.copytree(SOURCES, folder / "tenfold" / str(copy))
    once, _ = peak_megabytes(**adding("once"))
    tenfold, _ = peak_megabytes(**adding("ten times", folder / "tenfold"))
    detail = f"{tenfold:.0f} MB / {once:.0f} MB"
    yield Result("Knowledge: memory, ten times the files", tenfold / once, 1.5, "times", detail)


def _stat_walk():
    for folder, _, names in os.walk(SOURCES):
        for name in names:
            os.stat(os.path.join(folder, name))


def _seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
