"""What a target is, and one case of it. A case's number is all that it takes to repeat it."""

import signal
import time
from collections.abc import Callable
from contextlib import contextmanager
from random import Random
from typing import NamedTuple

from ledger.errors import LorelogError
from lorelog.text.jsonl import UnreadableRecord
from tests.fuzz import mutation

TARGETS = {}
HANG_SECONDS = 10
"""Of the processor's time, so that a busy machine makes no difference."""


class Target(NamedTuple):
    samples: list[bytes]
    mutate: Callable
    read: Callable[[bytes], object]
    """It may refuse. Any other exception is a fault, as is a failed assertion."""


def target(cases):
    """Registers a generator that is given a machine and yields a `Target`.

    `cases` is how many the quick form runs.
    """

    def register(generator):
        TARGETS[generator.__name__] = (contextmanager(generator), cases)

    return register


def case(target, number):
    random = Random(number)
    return target.mutate(random, *random.choices(target.samples, k=2))


def pumped(target, number):
    random = Random(number)
    return mutation.pump(random, random.choice(target.samples))


def attempt(target, data):
    """Whether the data was accepted, and the processor's seconds that it took."""

    def give_up(*_):
        raise Hang(f"{len(data):,} bytes took over {HANG_SECONDS} seconds")

    before, began = signal.signal(signal.SIGPROF, give_up), time.process_time()
    signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS, HANG_SECONDS)  # A `finally` may hang too.
    try:
        target.read(data)
        accepted = True
    except (LorelogError, UnreadableRecord) as error:
        if getattr(error, "code", "") == "internal":
            raise
        accepted = False
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
    return accepted, time.process_time() - began


class Hang(BaseException):
    """No `except Exception` on its way can swallow it."""
