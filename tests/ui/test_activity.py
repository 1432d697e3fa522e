import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from lorelog.ui.pages import memories
from lorelog.ui.pages.session import TURNS
from tests.support.ageing import distil, prune
from tests.support.machine import eventually
from tests.support.transcripts import Claude, Codex, fix_the_tests

QUESTION = "Why do the checkout integration tests fail with a redis ConnectionError?"


def ask_with_hooks(machine):
    transcript = Claude(machine)
    assert "docker compose" in machine.hook("UserPromptSubmit", transcript, prompt=QUESTION)
    transcript.prompt(QUESTION).reply("Redis is down.")
    transcript.time = (datetime.now(UTC) + timedelta(minutes=1)).isoformat()
    machine.read(transcript.prompt("Remember that Redis needs 2 GB.").reply("Noted."))
    eventually(lambda: machine("recall", "served")["served"])
    return transcript


def test_a_session_shows_its_turns_what_it_was_given_and_what_it_taught(machine, tab):
    machine.read(fix_the_tests(Codex(machine)))
    machine.wake()
    ask_with_hooks(machine)
    page = tab.open("/activity").page
    rows = page.locator("#results .title")
    expect(rows).to_have_text([QUESTION, "Get the checkout integration tests passing."])
    tab.assert_accessible()
    page.get_by_label("Agent").select_option("codex")
    expect(rows).to_have_count(1)
    page.get_by_label("Agent").select_option("")
    page.get_by_label("Prompts").check()
    expect(rows).to_have_count(3)
    page.get_by_role("searchbox").press_sequentially("rememb")
    expect(rows).to_have_text(["Remember that Redis needs 2 GB."])

    tab.open("/activity").press(QUESTION)
    steps = page.locator(".turn .who")
    expect(steps).to_have_text(["You", "lorelog", "claude", "You", "claude"])
    expect(page.locator(".injection")).to_contain_text(
        re.compile("with a prompt.*docker compose", re.S)
    )
    expect(page.locator(".rows .title")).to_have_text(["Redis needs 2 GB"])
    tab.assert_accessible()
    page.locator(".injection a").first.click()
    expect(page.locator(".rows.compact")).to_contain_text("with a prompt")


def test_insights_count_what_happened_and_compare_backends(machine, tab):
    machine.read(fix_the_tests(Codex(machine)))
    machine.wake()
    assert machine.prompt("Please rename the kiwi variable") == ""
    ask_with_hooks(machine)
    (lesson,) = machine.search("ConnectionError", "--kind", "lesson")
    machine("recall", "feedback", lesson, "useful")
    page = tab.open("/insights").page
    legends = page.locator(".legend").all_inner_texts()
    assert "Lesson 2" in legends[0] and "With prompts 1" in legends[1]
    assert 50 < int(re.search(r"With prompts (\d+)", legends[2])[1]) < 700
    assert legends[3:] == ["Useful 1", "Prompts 2"]
    assert "50%\n1 of 2" in tab.text

    tab.press("Compare")
    card = page.get_by_role("row", name="fts live")
    assert card.locator("td").all_inner_texts()[:5] == ["1", "1", "0", "100%", "1"]
    assert "--embed" in page.get_by_role("row", name="hybrid").inner_text()
    tab.assert_accessible()
    assert "state.db" not in machine.files_holding("checkout integration")


def pages_from(caller, path, pattern):
    found = []
    while path:
        page = caller.get(path).text
        found += re.findall(pattern, page)
        following = re.search(r'rel="next" href="([^"]+)"', page)
        path = following and following[1].replace("&amp;", "&")
    return found


def test_paging_shows_everything_once_and_in_order(machine, caller):
    count = 2 * memories.PAGE + 1
    for number in range(count):
        machine.save(f"Fact {number}.", cwd=machine.folder(f"project-{number % 3}"))
    newest_first = [str(number) for number in reversed(range(count))]
    assert pages_from(caller, "/ui/memories?kind=lesson", r">Fact (\d+)\.") == newest_first
    found = pages_from(caller, "/ui/memories?q=fact", r"</mark> (\d+)\.")
    assert sorted(found) == sorted(newest_first)

    transcript, start = Claude(machine), datetime.now(UTC) - timedelta(hours=1)
    for number in range(TURNS + 2):
        transcript.time = (start + timedelta(seconds=number)).isoformat()
        transcript.prompt(f"Step {number}." + " Zebra." * (number > TURNS))
    machine.read(transcript)
    steps = [str(number) for number in range(TURNS + 2)]
    session = f"/ui/activity/session?id={transcript.session}"
    assert pages_from(caller, session, r'class="text" dir="auto">Step (\d+)') == steps
    assert pages_from(caller, "/ui/activity?show=prompts", r"Step (\d+)") == steps[::-1]
    link = re.search(r'href="(/ui/activity/session[^"#]+)', caller.get("/ui/activity?q=zebra").text)
    assert "Zebra" in caller.get(link[1].replace("&amp;", "&")).text


def test_what_retention_removed_is_said_to_be(machine, caller):
    session = distil(machine, fix_the_tests(Claude(machine))).session
    (lesson,) = machine.search("redis", "--kind", "lesson")
    prune(machine)
    assert caller.get(f"/ui/activity/session?id={session}").text.count("removed by retention") == 5
    assert "Removed by retention" in caller.get("/ui/activity?show=prompts").text
    assert "Get the checkout integration tests passing" in caller.get("/ui/activity").text
    assert "This source was removed by retention." in caller.get(f"/ui/memories/{lesson}").text
