"""Leave to share is for the very project that got it."""

import shutil

from tests.support.teams import meet


def test_another_repository_at_a_bound_projects_path_is_not_bound(office, ana, ben):
    app = ana.repository("app")
    ana("pool", "bind", office.pool, "--yes", cwd=app)
    ana.save("The heron job runs at night", cwd=app)
    shutil.rmtree(app)
    ana.git(ana.home, "clone", "-q", ana.repository("client"), app)
    ana.save("The flamingo job runs at night", cwd=app)
    meet(ana, ben)
    assert ben.words_held("heron", "flamingo") == {"heron"}


def test_a_memory_that_was_moved_out_does_not_go_back_when_it_is_edited(office, ana, ben):
    ana("pool", "bind", office.pool, "--yes")
    shared = ana.save("The heron job runs at night")
    meet(ana, ben)
    assert ben.titles() == ["The heron job runs at night"]
    moved = ana("recall", "move", shared, "--to", ana.repository("client"))["id"]
    ana("recall", "edit", moved, "--title", "The flamingo job runs at night")
    meet(ana, ben)
    assert (ben.titles(), ben.files_holding("flamingo")) == ([], [])


def test_an_erased_secret_does_not_return_by_an_edit_made_offline(office, ana, ben):
    desktop = office.pair("desktop")
    id = office.share(ana, "The gateway's code is zanzibar42")
    meet(ana, desktop, ben)
    desktop("recall", "edit", id, "--body", "Ask before you change it.")
    ana("erase", "--text-file", ana.new_file("zanzibar42"), "--no-redact", "--yes")
    meet(desktop, ana, ben)
    assert [each.files_holding("zanzibar42") for each in (ana, desktop, ben)] == [[], [], []]
