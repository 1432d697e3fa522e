from ledger.event import PERSONAL, Draft
from ledger.kinds import MemoryRetracted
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
    cleanup = ana("rules", "cleanup", "--apply")["cleanup"]
    with ana.store() as store:  # As from another device, which had not heard of the cleanup.
        store.append([Draft(MemoryRetracted(memory=noise), PERSONAL)])
    assert ana("rules", "cleanup", "--undo", cleanup)["restored"] == []
    assert len(ana("ledger", "log", "--kind", "memory.restored")["events"]) == 3
    meet(ana, ben)
    assert ben.titles("--all-projects") == []
