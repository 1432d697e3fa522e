"""`make bench`. Name benchmarks to run only those. Exits 1 if a goal is missed."""

import compileall
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import (
    growth,
    knowledge,
    local,
    pages,
    previous_release,
    relaying,
    retention,
    sessions,
    syncing,
    tools,
    vectors,
)

BENCHMARKS = (
    local.hooks_and_search,
    vectors.vectors_10k,
    vectors.vectors_100k,
    tools.tool_hooks,
    local.imports,
    local.huge_transcript,
    growth.awkward_text,
    sessions.import_growth,
    sessions.idle_sweep,
    sessions.million_turns,
    retention.retention,
    knowledge.knowledge,
    pages.pages,
    syncing.sync,
    syncing.token_pull,
    relaying.relay,
    previous_release.previous_release,
)

for package in ("ledger", "identity", "projections", "relay", "lorelog"):
    compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)

missed = False
for benchmark in BENCHMARKS:
    if sys.argv[1:] and benchmark.__name__ not in sys.argv[1:]:
        continue
    with tempfile.TemporaryDirectory(prefix="lorelog-bench-") as folder:
        for name, value, goal, unit, detail in benchmark(Path(folder)):
            is_miss = goal is not None and value > goal
            missed |= is_miss
            verdict = "no goal" if goal is None else f"{'MISSED' if is_miss else 'within'} {goal:g}"
            print(f"{name:<44}{value:7.2f} {unit:<6}{verdict:<12}{detail}", flush=True)
sys.exit(missed)
