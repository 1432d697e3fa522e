"""The long run: each target gets damaged samples, and then samples that grow.

It prints each kind of fault once, and leaves its input in `.cache/fuzz/`.
"""

import argparse
import itertools
import os
import random
import sys
import tempfile
import time
import traceback
from pathlib import Path
from unittest import mock

from tests.fuzz import formats, services, texts  # noqa: F401 - they register their targets
from tests.fuzz.running import TARGETS, Hang, attempt, case, pumped
from tests.support.machine import Machine

ROOT = Path(__file__).resolve().parents[2]
FOUND = ROOT / ".cache" / "fuzz"
SMALL, LARGE = 4_000, 16_000
MOST_GROWTH = 10  # Linear time gives 4, and quadratic time 16.
NOTICEABLE_SECONDS = 0.002


def damage(target, number, tried):
    tried.append(case(target, number))
    attempt(target, tried[-1])


def growth(target, number, tried):
    def seconds_for(size, times):
        tried.append(pumped(target, number)(size))
        return min(attempt(target, tried[-1])[1] for _ in range(times))

    # Each is measured a second time only if the first looks bad.
    if (small := seconds_for(SMALL, 1)) < NOTICEABLE_SECONDS:
        return
    if seconds_for(LARGE, 1) > MOST_GROWTH * small:
        small, large = seconds_for(SMALL, 2), seconds_for(LARGE, 2)
        if large > MOST_GROWTH * max(small, NOTICEABLE_SECONDS):
            middle = tried[-1][len(tried[-1]) // 2 :][:12]
            raise TooSlow(
                f"four times as much of {middle!r} took {large / small:.0f} times as long"
            )


class TooSlow(Exception):
    pass


def place_of(error):
    frames = traceback.extract_tb(error.__traceback__)
    ours = [f for f in frames if f.filename.startswith(str(ROOT)) and ".venv" not in f.filename]
    last = ours[-2] if isinstance(error, Hang) else ours[-1]
    return str(error)[:26] if isinstance(error, TooSlow) else f"{last.filename}:{last.lineno}"


def fuzz(name, target, trial, seconds, start):
    """The number of faults."""
    seen, deadline = set(), time.monotonic() + seconds
    for number in itertools.count(start):
        tried = []
        try:
            trial(target, number, tried)
        except (Exception, Hang) as error:  # noqa: BLE001 - they are what is looked for
            if (kind := (type(error), place_of(error))) not in seen:
                seen.add(kind)
                FOUND.mkdir(parents=True, exist_ok=True)
                (FOUND / f"{name}-{number}").write_bytes(b"".join(tried[-1:]))
                print(f"  {name}-{number}: {error!r:.200} at {kind[1]}")
        if time.monotonic() > deadline:
            break
    print(f"{name}, {trial.__name__}: {number - start + 1:,} cases, {len(seen)} faults", flush=True)
    return len(seen)


def faults_of(name, seconds, start):
    with tempfile.TemporaryDirectory(prefix="lorelog-fuzz-") as folder:
        machine = Machine(folder)
        with (
            mock.patch.dict(os.environ, machine.environment, clear=True),
            TARGETS[name][0](machine) as target,
        ):
            return sum(fuzz(name, target, trial, seconds / 2, start) for trial in (damage, growth))


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=30, help="for each target")
    parser.add_argument("--start", type=int, default=random.randrange(10**9), help="first case")
    options = parser.parse_args()
    if unknown := set(options.names) - set(TARGETS):
        parser.error(f"there is no target {', '.join(unknown)}")
    faults = [faults_of(name, options.seconds, options.start) for name in options.names or TARGETS]
    sys.exit(1 if any(faults) else 0)


main()
