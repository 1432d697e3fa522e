"""Text made to send an expression back and forth must still cost in proportion to its size."""

import time

from lorelog.redaction.redactor import Redactor
from tests.benchmarks.measure import ratio
from tests.extract.rules.sessions import summarise
from tests.extract.rules.test_session_findings import REPETITIONS, repeating
from tests.redaction.test_redactor import NEAR_MISSES

SMALL, LARGE = 16_384, 65_536
MOST = 8  # Linear time gives 4, and quadratic time 16.
RUNS = 5


def awkward_text(folder):
    redact = Redactor().redact
    yield _worst("Redacting", NEAR_MISSES, lambda unit, size: redact(unit * (size // len(unit))))
    yield _worst("Distilling", REPETITIONS, lambda unit, size: summarise(repeating(unit, size)))


def _worst(name, units, read):
    def seconds(unit, size):
        began = time.process_time()
        read(unit, size)
        return time.process_time() - began

    def growth(unit):
        large, small = (lambda _: seconds(unit, LARGE)), (lambda _: seconds(unit, SMALL))
        result = ratio(f"{name} four times the text, at worst", MOST, large, small, RUNS)
        return result._replace(detail=f"{result.detail} for {unit[:20]!a}")

    return max(map(growth, units), key=lambda result: result.value)
