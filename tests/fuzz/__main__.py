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

FOUND = Path(__file__).resolve().parents[2] / ".cache" / "fuzz"
SMALL, LARGE = 8_000, 32_000
MOST_GROWTH = 10  # Linear time gives 4, and quadratic time 16.
NOTICEABLE_SECONDS = 0.02


def fault_in(target, number):
    """Its kind, a description and the input; or None."""
    is_growth = number % 4 == 3
    grown = pumped(target, number)
    data = grown(SMALL) if is_growth else case(target, number)
    try:
        seconds = attempt(target, data)[1]
        if is_growth and seconds > NOTICEABLE_SECONDS:
            seconds, data = min(seconds, attempt(target, data)[1]), grown(LARGE)
            if (longer := attempt(target, data)[1]) > MOST_GROWTH * seconds:
                told = f"{seconds:.2f} s grew to {longer:.2f} s for four times the input"
                return ("growth", data[len(data) // 2 :][:1]), told, data
    except (Exception, Hang) as error:  # noqa: BLE001 - they are what is looked for
        frames = traceback.extract_tb(error.__traceback__)
        ours = [frame for frame in frames if "site-packages" not in frame.filename]
        ours = [frame for frame in ours if frame.filename.startswith(str(FOUND.parents[1]))]
        last = ours[-2] if isinstance(error, Hang) else ours[-1]
        place = f"{last.filename}:{last.lineno}"
        return (type(error), place), f"{error!r:.200} at {place}", data
    return None


def fuzz(name, seconds, start):
    """The number of faults."""
    seen, deadline = set(), time.process_time() + seconds
    with tempfile.TemporaryDirectory(prefix="lorelog-fuzz-") as folder:
        machine = Machine(folder)
        with (
            mock.patch.dict(os.environ, machine.environment, clear=True),
            TARGETS[name][0](machine) as target,
        ):
            for number in itertools.count(start):
                if (fault := fault_in(target, number)) and fault[0] not in seen:
                    seen.add(fault[0])
                    FOUND.mkdir(parents=True, exist_ok=True)
                    (FOUND / f"{name}-{number}").write_bytes(fault[2])
                    print(f"  {name}-{number}: {fault[1]}", flush=True)
                if time.process_time() > deadline:
                    break
    print(f"{name}: {number - start + 1:,} cases, {len(seen)} faults", flush=True)
    return len(seen)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=30, help="of processor time for each")
    parser.add_argument("--start", type=int, default=random.randrange(10**9), help="first case")
    options = parser.parse_args()
    if unknown := set(options.names) - set(TARGETS):
        parser.error(f"there is no target {', '.join(unknown)}")
    faults = [fuzz(name, options.seconds, options.start) for name in options.names or TARGETS]
    sys.exit(1 if any(faults) else 0)


main()
