"""What a change of mind means for a team."""

from tests.support.teams import meet
from tests.support.transcripts import Claude


def titles(device):
    return sorted(title for title, state, *_ in device.view().values() if state == "current")


def test_the_team_hears_of_a_correction_and_of_what_is_forgotten(ana, ben):
    ana("pool", "bind", "--yes")
    transcript = Claude(ana).prompt("remember that staging is stg-2")
    ana.read(transcript.prompt("staging moved to stg-7"))
    meet(ana, ben)
    assert titles(ben) == ["staging is now stg-7"]
    ana.read(transcript.prompt("forget what I said about staging"))
    meet(ana, ben)
    assert titles(ben) == []


def test_a_teammates_memory_is_not_touched(ana, ben):
    ana("pool", "bind", "--yes")
    ana.read(Claude(ana).prompt("remember that staging is stg-2"))
    meet(ana, ben)
    transcript = Claude(ben).prompt("remember that staging is stg-7")
    ben.read(transcript.prompt("forget that staging is stg-2"))
    assert sorted(ben.titles()) == ["staging is stg-2", "staging is stg-7"]


def test_a_correction_of_a_private_memory_goes_to_no_team(ana, ben):
    ana("pool", "bind", "--yes")
    ana.save("staging is stg-2", "", "--private")
    ana.read(Claude(ana).prompt("remember that staging is stg-7"))
    meet(ana, ben)
    assert "staging is stg-7" in ana.titles()
    assert ben.files_holding("stg-7") == []
