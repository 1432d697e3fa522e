"""Scores a provider's memories against model-labelled sessions, in a scratch data directory."""

import argparse
import os
import tempfile
from pathlib import Path

from ledger.kinds import MEMORY_KINDS
from tests.evaluation.extraction import sessions
from tests.evaluation.extraction.feeding import memories_from
from tests.evaluation.extraction.scoring import WRONG, judge, precision, recall
from tests.support.machine import Machine

CLAIMS = [kind for kind in MEMORY_KINDS if kind != "summary"]
ROWS = {"all but summaries": CLAIMS} | {kind: [kind] for kind in (*CLAIMS, "summary")}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.evaluation.extraction")
    parser.description = __doc__
    parser.add_argument("--config", type=Path, help="settings that name a provider")
    parser.add_argument("--split", choices=sessions.SPLITS, help="only this part")
    parser.add_argument("--mistakes", action="store_true", help="list those of the tuning part")
    options = parser.parse_args()
    if options.config and not options.config.is_file():
        parser.error(f"{options.config} is not a file")
    print(f"{'Provider':<11}{'Split':<10}{'Kind':<19}{'Precision':<15}{'Recall':<15}Forbidden")
    for split in [options.split] if options.split else sessions.SPLITS:
        provider, judged = evaluate(sessions.load(split), options.config)
        for name, kinds in ROWS.items():
            outcomes = [one for part in judged.values() for one in part if one.kind in kinds]
            forbidden = sum(outcome.verdict == "forbidden" for outcome in outcomes)
            shares = f"{shown(*precision(outcomes)):<15}{shown(*recall(outcomes)):<15}"
            print(f"{provider:<11}{split:<10}{name:<19}{shares}{forbidden}", flush=True)
        if options.mistakes and split == "tuning":
            print_mistakes(judged)


def evaluate(chosen, config):
    with tempfile.TemporaryDirectory(prefix="lorelog-eval-") as folder:
        machine = Machine(folder)
        if config:  # A provider needs the person's own login and keys.
            own = {name: os.environ[name] for name in os.environ if not name.startswith("LORELOG_")}
            machine.environment |= own | {"LORELOG_CONFIG": str(config.absolute())}
        try:
            found = memories_from(machine, chosen)
            provider = machine("status")["provider"]
        finally:
            machine.stop()
    return provider, {one.name: judge(found[one.name], one.labels) for one in chosen}


def shown(part, whole):
    return f"{part / whole:.2f} {part}/{whole}" if whole else "-"


def print_mistakes(judged):
    for name, outcomes in judged.items():
        for verdict, kind, text in outcomes:
            if verdict in (*WRONG, "missed"):
                print(f"{name}: {verdict} {kind}: {' / '.join(text.splitlines())}")


if __name__ == "__main__":
    main()
