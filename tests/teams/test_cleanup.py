from tests.support.orchestrators import dispatched
from tests.support.teams import meet
from tests.support.transcripts import Claude


def test_a_cleanup_and_its_undo_reach_the_team(ana, ben):
    ana.configure(event_filter={"mode": "off"})
    ana.read(Claude(ana).prompt(dispatched("Find the slow query.")))
    (noise,) = (memory["id"] for memory in ana("rules", "cleanup")["chatter"])
    ana("pool", "publish", noise, "--yes")
    meet(ana, ben)
    assert ben.titles("--all-projects") == ana.titles() != []
    cleanup = ana("rules", "cleanup", "--apply")["cleanup"]
    meet(ana, ben)
    assert ben.titles("--all-projects") == []
    ana("rules", "cleanup", "--undo", cleanup)
    meet(ana, ben)
    assert ben.titles("--all-projects") == ana.titles() != []
