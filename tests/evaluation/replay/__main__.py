"""Replays real projects through the installed hooks, and scores what the agent was told.

Exits 1 if the projects together miss a goal.
"""

import argparse
import json
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from lorelog.config.providers import Provider
from tests.evaluation.replay import control, goals, projects, running
from tests.evaluation.replay.scoring import figures, score
from tests.support import models

AT_A_TIME = 2


def parse(arguments):
    parser = argparse.ArgumentParser(prog="python -m tests.evaluation.replay", description=__doc__)
    add, source = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("sets", type=Path, help="the folder that holds `sessions`, or that folder")
    add("names", nargs="*", metavar="PROJECT")
    source("--oracle", action="store_true", help="save the labelled facts, and extract nothing")
    source("--control", action="store_true", help="give the newest typed text, without lorelog")
    add("--bytes", type=int, default=goals.GOALS["no model"]["bytes"], help="for the control")
    add("--crowd", action="store_true", help="add the other projects' facts as sessions go by")
    add("--config", type=Path, help="a settings file, such as one with a model")
    add("--log", type=Path, help="a folder for all that was told and kept")
    options = parser.parse_intermixed_args(arguments)
    root = options.sets / "sessions" if (options.sets / "sessions").is_dir() else options.sets
    if not (root / "manifest.json").exists():
        parser.error("give the folder of the sets, as in `make eval-replay SETS=path/to/sets`")
    if options.control and (options.crowd or options.config):
        parser.error("the control takes neither --crowd nor --config")
    options.projects = projects.read_all(root)
    if unknown := set(options.names) - {project.name for project in options.projects}:
        parser.error(f"there is no project {', '.join(sorted(unknown))}")
    try:
        options.settings = json.loads(options.config.read_bytes()) if options.config else {}
    except (OSError, ValueError) as error:
        parser.error(f"{options.config} cannot be read: {error}")
    return options


def kind_of(options):
    if options.control:
        return "control"
    has_model = Provider(options.settings.get("provider", {}).get("kind", "rules")).is_model
    kind = "oracle" if options.oracle else "model" if has_model else "no model"
    return f"{kind} with crowd" if options.crowd else kind


def count(options, project):
    if options.control:
        (told, memories), usage = control.run(project, options.bytes), Counter()
    else:
        others = sorted(p for p in options.projects if options.crowd and p is not project)
        crowd = [fact for other in others for fact in other.facts]
        told, memories, usage = running.run(
            project, options.settings, oracle=options.oracle, crowd=crowd
        )
    if options.log:
        options.log.mkdir(parents=True, exist_ok=True)
        log = json.dumps({"told": told, "memories": memories}, ensure_ascii=False)
        (options.log / f"{project.name}.json").write_text(log, "utf-8")
    return score(told, memories, project.facts, project.needs) + usage


def report(name, kind, counts, **more):
    shown = figures(counts) | more
    if kind.startswith("model"):
        shown["sent_bytes"] = round(counts["sent_bytes"] / counts["sessions"])
        shown["calls"] = round(counts["calls"] / counts["sessions"], 2)
        shown["unread"] = counts["unread"]
    print(f"{name:<13}{kind:<19}", *(f"{k} {v} " for k, v in shown.items()), flush=True)


def main(arguments=None):
    options = parse(arguments)
    kind, total, helped = kind_of(options), Counter(), []
    chosen = [p for p in options.projects if p.name in options.names or not options.names]
    if not options.control and options.settings.get("recall_search", {}).get("backend") != "fts":
        models.real_model()
    with ThreadPoolExecutor(AT_A_TIME) as pool:
        for project, counts in zip(chosen, pool.map(partial(count, options), chosen), strict=True):
            report(project.name, kind, counts)
            total += counts
            helped.append(figures(counts)["helped"])
    report("all", kind, total, helped_by_project=round(sum(helped) / len(helped), 3))
    for miss in (misses := goals.missed(kind, figures(total))):
        print(f"MISSED  {miss}")
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
