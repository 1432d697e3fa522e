"""`make eval SETS=FOLDER`. Name sets to run only those. Exits 1 if a goal is missed."""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import mean

from tests.evaluation import sets
from tests.evaluation.systems import Lorelog, PlainBm25

BACKENDS = ("fts", "hybrid")
SEARCH_GOALS = {"bugpairs": 0.78, "gitbugs": 0.787, "locomo": 0.70}
HOOK_GOALS = {"bugpairs": {"R@5": 0.70, "other project": 0.05, "generic": 0.05}}
OTHER_PROJECT = {"bugpairs": "gitbugs", "bugpairs-by-100": "gitbugs"}
NAMES = ("bugpairs", "gitbugs", "locomo", "bugpairs-by-100", "shop", "shop-by-10")
MOST_NEGATIVES = 240


def recall(found, query, depth):
    return len(set(found[:depth]) & set(query["relevant"])) / len(query["relevant"])


def reciprocal_rank(found, query):
    return next((1 / rank for rank, id in enumerate(found, 1) if id in query["relevant"]), 0)


def recall_figures(answers, queries):
    pairs = list(zip(answers, queries, strict=True))
    return {
        "R@5": mean(recall(*pair, 5) for pair in pairs),
        "second half": mean(recall(*pair, 5) for pair in pairs if sets.is_of_second_half(pair[1])),
    }


def search_figures(answers, queries):
    return recall_figures(answers, queries) | {
        "R@10": mean(recall(*pair, 10) for pair in zip(answers, queries, strict=True)),
        "MRR": mean(map(reciprocal_rank, answers, queries)),
    }


def hook_figures(lorelog, backend, queries, negatives):
    """Of each kind of negative prompt, the share that gets any memory."""
    answers = [lorelog.digest(query["text"], query["scope"], backend) for query in queries]
    figures = recall_figures(answers, queries) | {"lines": mean(map(len, filter(None, answers)))}
    for kind, prompts in negatives.items():
        asked = [(prompt, scope) for scope in lorelog.scopes for prompt in prompts[:MOST_NEGATIVES]]
        figures[kind] = mean(bool(lorelog.digest(*each, backend)) for each in asked)
    return figures


def report(name, system, figures, goals):
    """Returns the goals that were missed. Recall is to reach its goal, and noise to stay under."""
    missed = [
        f"{name}, {system}: {what} is {figures[what]:.3f}, and the goal {goal}"
        for what, goal in goals.items()
        if (round(figures[what], 3) < goal if what == "R@5" else figures[what] > goal)
    ]
    shown = "  ".join(f"{what} {figure:.3f}" for what, figure in figures.items())
    print(f"{name:<17}{system:<15}{shown}", flush=True)
    return missed


def evaluate(name, folder, home):
    whole, _, size = name.partition("-by-")
    labelled = sets.shop() if whole == "shop" else sets.read(folder / whole)
    documents, queries = labelled.in_stores_of(int(size)) if size else labelled
    negatives = {
        "other project": sets.read(folder / OTHER_PROJECT.get(name, "bugpairs")).prompts,
        "generic": sets.lines_of(folder / "generic_prompts.txt"),
        "everyday": sets.lines_of(sets.SAMPLES / "everyday.txt"),
        "unanswered": sets.lines_of(sets.SAMPLES / "unanswered.txt"),
    }
    with Lorelog(home, documents) as lorelog:
        if not size:
            plain = [*map(PlainBm25(documents).search, queries)]
            report(name, "plain BM25", search_figures(plain, queries), {})
        for backend in BACKENDS if not size else ():
            answers = [lorelog.search(query, backend) for query in queries]
            goals = {"R@5": SEARCH_GOALS.get(name, 0)} if backend == "hybrid" else {}
            yield from report(name, f"search, {backend}", search_figures(answers, queries), goals)
        for backend in BACKENDS if name != "locomo" else ():
            goals = HOOK_GOALS.get(name, {}) if backend == "hybrid" else {}
            figures = hook_figures(lorelog, backend, queries, negatives)
            yield from report(name, f"hook, {backend}", figures, goals)


parser = argparse.ArgumentParser(prog="make eval", description=__doc__)
parser.add_argument("folder", type=Path, help="It holds bugpairs/, gitbugs/ and locomo/.")
parser.add_argument("names", nargs="*", help=f"Some of: {', '.join(NAMES)}.")
parser.add_argument("--keep", type=Path, help="Keep the stores here, to embed them only once.")
arguments = parser.parse_intermixed_args()
if not (arguments.folder / "bugpairs" / "corpus.jsonl").exists():
    parser.error("give the folder of the sets, as in `make eval SETS=path/to/sets`")
if unknown := set(arguments.names) - set(NAMES):
    parser.error(f"there is no set {', '.join(sorted(unknown))}")

with tempfile.TemporaryDirectory(prefix="lorelog-eval-") as scratch:
    homes = arguments.keep or Path(scratch)
    names = arguments.names or NAMES
    misses = [miss for name in names for miss in evaluate(name, arguments.folder, homes / name)]
print(*(f"MISSED  {miss}" for miss in misses), sep="\n")
sys.exit(bool(misses))
