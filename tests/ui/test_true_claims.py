"""What pages say about counts and states must be what agents get."""

import pytest
from playwright.sync_api import expect

from tests.support.ageing import days_ago
from tests.support.other_tools import ClaudeMem
from tests.support.transcripts import Claude


def test_a_rewrite_is_not_a_memory_made(machine, tab):
    for number in range(2):
        machine("recall", "edit", machine.save(f"Fact {number}"), "--body", "With a reason.")
    figures = tab.open("/insights").page.locator(".figures div")
    expect(figures.filter(has_text="Memories made").locator("dd")).to_have_text("2")


def test_insights_put_each_day_in_its_column_and_the_week_above(machine, tab):
    for age, count in ((0, 1), (2, 3), (12, 2)):
        with days_ago(age):
            for number in range(count):
                machine.save(f"Fact{age}x{number}")
    page = tab.open("/insights").page
    page.get_by_text("As a table").first.click()
    rows = page.locator(".chart").first.locator("tbody tr")
    counts = [sum(map(int, row.locator("td").all_inner_texts())) for row in rows.all()]
    assert counts == [2, 3, 1]
    expect(page.locator("#week dd").first).to_have_text("4")
    tab.assert_accessible()


def test_a_pin_that_does_not_fit_says_so(machine, tab):
    machine.configure(injection={"budget_tokens": 400})
    ids = [machine.save(f"Topic{n} matters", f"Reason{n} " * 15) for n in range(8)]
    tab.open("/memories").page.get_by_label("Select all").check()
    said, frame = tab.press("Pin selected").text, machine.hook("SessionStart")
    assert f"start with only {frame.count('matters')} of 8 pinned" in said
    for id in ids:
        assert ("start with only" in tab.open(f"/memories/{id}").text) == (id[:8] not in frame)


def test_recording_is_on_only_with_hooks_and_sound_settings(machine, tab):
    machine.read(Claude(machine).prompt("Hello"))
    badge = tab.page.locator("li", has_text="Recording").locator(".badge")
    tab.open("/processing")
    expect(badge).to_have_text("not connected")
    machine("claude", "install", "--yes")
    tab.open("/processing")
    expect(badge).to_have_text("on")
    machine.paths.config_file.parent.mkdir(parents=True, exist_ok=True)
    machine.paths.config_file.write_text("{")
    tab.open("/processing")
    expect(badge).to_have_text("stopped")


def test_a_session_lists_a_memory_that_was_retracted(machine, tab):
    machine.read(transcript := Claude(machine).prompt("Remember that staging listens on 5433."))
    machine("recall", "retract", *machine.search("staging"))
    tab.open(f"/activity/session?id={transcript.session}")
    expect(tab.page.locator(".rows li", has_text="Lesson")).to_contain_text("retracted")


@pytest.mark.parametrize("button", ["Pin", "Retract"])
@pytest.mark.parametrize("meanwhile", [["edit", "--title", "Newer"], ["retract"]])
def test_a_stale_tab_says_that_nothing_was_changed(machine, tab, button, meanwhile):
    id = machine.save("Staging listens on 5433")
    tab.open("/memories")
    machine("recall", meanwhile[0], id, *meanwhile[1:])
    said = tab.press(button).text
    assert any(cause in said for cause in ("replaced by", "been retracted", "so already"))
    assert "1 memory. " not in said and machine.titles("--pinned") == []


def test_only_what_an_agent_can_get_is_counted(machine, tab):
    machine.save("Staging listens on 5433")
    other = ClaudeMem(machine)
    other.observe(other.session("one", "nowhere"), "Staging runs in Docker")
    assert "--map nowhere=DIR" in tab.open("/settings/imports/claude-mem").text
    tab.press("Import")
    assert "can recall: 1 memory. Another 1 " in tab.open("/memories").text


def test_projects_with_one_name_are_told_apart(machine, tab):
    machine.save("Ours", cwd=machine.repository("work/app", "git@git.example:us/app.git"))
    machine.save("Mine", cwd=machine.folder("mine/app"))
    names = {"app (git.example/us/app)", f"app ({machine.home / 'mine/app'})"}
    assert names < {*tab.open("/memories").page.locator("option").all_inner_texts()}
    assert all(name in tab.page.locator("#results").inner_text() for name in names)
    tab.assert_accessible()
