from playwright.sync_api import expect

from tests.cli.test_review import HABIT, queue, teach
from tests.support.site import MARKUP
from tests.support.transcripts import Claude


def test_one_key_decides_each_note_and_nothing_changes_before_saving(machine, tab):
    assert "nothing to review" in tab.open("/review").text
    teach(machine, "apples are red", "builds take ages", "caches are cold", "deploys are slow")
    page = tab.open("/review").page
    assert "Remember that deploys are slow." in tab.text
    page.keyboard.type("dukdpe")
    page.keyboard.type("Apples are green\n")
    assert len(queue(machine)) == 4
    tab.assert_accessible()
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert "Saved: 1 kept, 1 dropped, 1 pinned, 1 edited." in tab.text
    assert machine.titles("--pinned") == ["builds take ages"]
    assert len(machine.titles("--kind", "lesson")) == 3
    assert "Apples are green" in machine.titles() and queue(machine) == []


def test_a_note_that_changed_meanwhile_is_named_and_the_others_are_saved(machine, tab):
    teach(machine, "apples are red", f"builds {MARKUP}")
    tab.open("/review").assert_shows_as_text(MARKUP[:50])
    machine("recall", "edit", *machine.search("builds", "--kind", "lesson"), "--title", "Newer")
    tab.page.keyboard.type("dp")
    assert "has been replaced by" in tab.press("Save decisions").text
    assert machine.titles("--pinned") == ["apples are red"] and "Newer" in machine.titles()


def test_a_recurring_rule_goes_into_agents_md_once_its_diff_has_been_shown(machine, tab):
    machine.git(machine.project, "init", "-q")
    for task in ("Fix the cart.", "Rename the invoice.", "Tidy the tests."):
        machine.read(Claude(machine).prompt(task).reply("Done.").prompt(f"{HABIT}.").reply("Yes."))
        machine("sweep")
    tab.open("/review").page.keyboard.press("a")
    expect(tab.page.locator("ins").last).to_be_visible()
    expect(tab.page.locator("ins").last).to_contain_text(HABIT)
    tab.press("Save decisions")
    assert f"- {HABIT}" in (machine.project / "AGENTS.md").read_text()
