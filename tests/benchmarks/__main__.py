"""`make bench`. Name benchmarks to run only those. Exits 1 if a goal is missed."""

import compileall
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import local, syncing

BENCHMARKS = (local.hooks_and_search, local.imports, local.huge_transcript, syncing.sync)

for package in ("ledger", "identity", "projections", "relay", "lorelog"):
    compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)

missed = False
for benchmark in BENCHMARKS:
    if sys.argv[1:] and benchmark.__name__ not in sys.argv[1:]:
        continue
    with tempfile.TemporaryDirectory(prefix="lorelog-bench-") as folder:
        for name, value, goal, unit, detail in benchmark(Path(folder)):
            missed |= value > goal
            verdict = "MISSED" if value > goal else "ok"
            print(
                f"{name:<38}{value:7.2f} {unit:<5} (goal {goal:g})\t{verdict:<7}{detail}",
                flush=True,
            )
sys.exit(missed)
