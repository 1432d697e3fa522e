import random

import pytest

from tests.support.teams import meet


def shared_view(device):
    found = device("recall", "list", "--all", "--pool", "shop-team", "--limit", 9999)["memories"]
    return {m["id"]: (m["title"], m["state"], m["done"]) for m in found}


@pytest.mark.parametrize("seed", range(2))
def test_whatever_members_do_those_who_only_watch_agree_and_each_equals_its_rebuild(office, seed):
    """Members differ by design in what they hid for themselves, so watchers are compared."""
    dice, ana = random.Random(seed), office.ana
    actors = [ana, office.pair("desktop"), office.admit("ben"), office.admit("cleo")]
    watcher = office.admit("watcher", "reader")
    meet(*actors)
    for step in range(80):
        device = dice.choice(actors)
        view = shared_view(device)
        id, new = dice.choice(sorted(view, key=view.get) or ["mem_none"]), f"fact{step}x"
        often = [
            ("sync", "now"),
            ("recall", "save", "--kind", "todo", "--title", new, "--pool", "shop-team"),
        ]
        words = dice.choice(
            [
                *often * 4,
                *[("recall", "edit", id, "--title", new)] * 2,
                *(("recall", verb, id) for verb in ("retract", "restore", "done")),
                *(("recall", verb, id, "--everyone") for verb in ("retract", "restore")),
                ("pool", "unpublish", id, "--offline"),
                ("pool", "publish", "--all"),
                ("erase", id, "--offline"),
                ("member", "role", "Ben", dice.choice(["admin", "writer"])),
            ]
        )
        office.proxy.lose_replies = dice.random() < 0.2
        output = device.cli(*words, "--yes", "--json")[1]
        assert ['"internal"' in output, '"usage"' in output] == [False, False], output
        office.proxy.behave()
        if dice.random() < 0.2:
            watcher.sync()
    meet(*actors, watcher)
    latecomer = office.admit("latecomer", "reader")
    assert shared_view(watcher) == shared_view(latecomer) != {}
    assert ana.view() == actors[1].view()
    for device in (*actors, watcher):
        device.assert_sound()
