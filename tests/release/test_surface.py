import pytest

from lorelog.agents.registry import INSTALLABLE
from tests.release import surface
from tests.release.tour import Tour, fields_of

# They print no object, or need a terminal, another program or a second relay.
NOT_TOURED = {
    *(f"{agent} hook" for agent in INSTALLABLE),
    *(
        "mcp",
        "serve local",
        "serve remote",
        "session answer",
        "session browse",
        "sync host",
        "relay move",
    ),
}


def test_nothing_that_was_promised_is_gone_and_nothing_new_is_unrecorded(tmp_path):
    (tmp_path / "tour").mkdir()
    promised, declared = surface.read(), surface.declared()
    offered = declared | Tour(tmp_path / "tour").take()
    assert surface.breaks(promised, offered) == []
    unrecorded = [owner for owner, items in declared.items() if items - promised.get(owner, set())]
    assert unrecorded == [], "`make surface` records them"
    assert {name for name in surface.commands() if f"json {name}" not in offered} == NOT_TOURED


@pytest.mark.parametrize(
    ("now", "broken"),
    [
        ({"hits": [{"id": "a", "score": 1.5}], "more": True}, []),
        ({"hits": [{"id": "a"}]}, ["hits[].score", "hits[].score:number"]),
        ({"hits": [{"id": 1, "score": 1}]}, ["hits[].id:text"]),
    ],
)
def test_a_field_may_come_but_not_go_or_change_its_type(now, broken):
    then = fields_of({"hits": [{"id": "a", "score": 1}]})
    assert surface.breaks({"it": then}, {"it": fields_of(now)}) == [
        f"it has lost {item}" for item in broken
    ]


def test_a_demand_may_go_but_not_come():
    optional, required = {"it": {"--title="}}, {"it": {"--title=", "!--title="}}
    assert surface.breaks(required, optional) == []
    assert surface.breaks(optional, required) == ["it now needs --title="]
    assert surface.breaks(optional, {}) == ["it is gone"]
