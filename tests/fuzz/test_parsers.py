"""The first few cases of each target. `make fuzz` goes on from there."""

import pytest

from tests.fuzz import formats, services, texts  # noqa: F401 - they register their targets
from tests.fuzz.running import TARGETS, attempt, case


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_is_read_or_refused(name, quick_machine):
    opened, cases = TARGETS[name]
    with opened(quick_machine) as target:
        assert attempt(target, target.samples[0])[0], "the target does not reach its parser"
        for number in range(cases):
            data = case(target, number)
            try:
                attempt(target, data)
            except BaseException as error:
                error.add_note(f"Case {number}: {data[:2_000]!r}")
                raise
