import pytest

from lorelog.extract.rules.reversals import reversals
from tests.extract.rules.sessions import person, steps


@pytest.mark.parametrize(
    ("via", "text", "count"),
    [
        ("queued", "scratch that", 1),
        ("rejection", "scratch that", 0),
        ("rejection", "staging moved to stg-7", 1),
        ("answer", "staging moved to stg-7", 0),
    ],
)
def test_the_route_decides_what_a_remark_can_take_back(via, text, count):
    assert len(reversals(*steps(person(text, via=via)))) == count
