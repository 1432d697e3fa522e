"""The page of a long session."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from lorelog.ui import markdown, tool_inputs
from lorelog.ui.pages.session import TURNS
from tests.support.machine import eventually
from tests.support.site import Tab
from tests.support.transcripts import Claude


def long_session(machine, prompts=40):
    """Each prompt has nine records, and the last came a minute ago."""
    transcript = Claude(machine)
    for number in range(prompts):
        transcript.time = (datetime.now(UTC) - timedelta(minutes=prompts - number)).isoformat()
        transcript.prompt(f"Do step{number}x")
        for call in range(7):
            transcript.shell(f"make part{call}", f"output{number}x{call}")
        transcript.reply(f"Finished **step{number}x**.")
    machine.read(transcript)
    transcript.time = None
    return transcript


def test_a_long_session_has_an_outline_a_search_and_a_view_of_its_prompts(machine, tab):
    transcript = long_session(machine)
    page = tab.open(f"/activity/session?id={transcript.session}").page
    expect(page.locator(".turn.assistant strong").first).to_have_text("step0x")
    expect(page.locator("#results > ol > .tool").first).to_contain_text("7 tool calls")
    assert page.locator(".turn[id]").count() == TURNS
    tab.press("Do step38x")
    expect(page.locator(":target")).to_be_in_viewport()
    expect(page.locator(":target")).to_contain_text("Do step38x")
    tab.assert_accessible()

    page.get_by_label("Prompts", exact=True).check()
    expect(page.locator(".turn")).to_have_count(40)
    page.get_by_label("Everything").check()
    page.get_by_role("searchbox").fill("output37x4")
    expect(page.locator("#results .title")).to_have_count(1)
    with page.expect_navigation():
        page.locator("#results .title").click()
    expect(page.locator(":target").get_by_text("output37x4")).to_be_in_viewport()


def test_a_live_session_grows_and_a_link_lands_on_its_injection(machine, tab):
    transcript = long_session(machine)
    machine.wake()
    id = machine.save("The invoice renderer needs the Noto font")
    question = "Why does the invoice renderer lack its Noto font?"
    assert "Noto" in machine.hook("UserPromptSubmit", transcript, prompt=question)
    machine.read(transcript.prompt(question))
    eventually(lambda: machine("recall", "served", "--memory", id)["served"])
    page = tab.open(f"/memories/{id}").press(f"claude {transcript.session[:8]}").page
    expect(page.locator(":target")).to_contain_text("gave 1 memory with a prompt")
    expect(page.locator(":target")).to_be_in_viewport()
    machine.read(transcript.reply("It was never installed."))
    expect(page.locator("#results")).to_contain_text("never installed", timeout=20_000)


def test_an_edit_is_a_diff_and_times_are_in_the_browsers_zone(machine, browser):
    transcript = Claude(machine)
    transcript.time = "2026-03-01T23:30:00Z"
    edit = {"file_path": "cart.py", "old_string": "a = 1\nb = 2", "new_string": "a = 1\nb = 3"}
    machine.read(transcript.prompt("Go").result(transcript.call("Edit", **edit), "Updated."))
    with closing(Tab(browser, machine, timezone_id="Asia/Tokyo", locale="en-GB")) as tab:
        page = tab.open(f"/activity/session?id={transcript.session}").page
        page.locator(".turn summary").click()
        assert page.locator(".diff :is(del, ins)").all_inner_texts() == ["-b = 2\n", "+b = 3\n"]
        assert "2 Mar 2026, 08:30 GMT+9" in tab.text
        expect(page.locator(".turn.user time")).to_have_text("08:30")
        tab.assert_accessible()


def test_a_reply_can_run_and_fetch_nothing():
    text = (
        "# Title\n<script>x</script> ![a](https://example.com/a.png) [b](javascript:x) "
        "[c](/ui/sign-out) [d](https://example.com)\n\n| e |\n|--:|\n| f |"
    )
    html = markdown.rendered(text)
    assert not any(
        live in html for live in ("<script", "<img", "<h1", "style=", 'href="/', '"java')
    )
    assert '<a href="https://example.com"' in html and "<td>f</td>" in html


@pytest.mark.parametrize(
    ("given", "summary", "diff"),
    [
        ("make test", "make test", ""),
        ('{"file_path": "a.py", "content": "x\\ny"}', "a.py", "+x\n+y"),
        ('{"path": "a.py", "edits": [{"oldText": "x", "newText": "y"}]}', "a.py", "-x\n+y"),
        ('{"a.py": {"type": "update", "unified_diff": "-x\\n+y"}}', "a.py", "-x\n+y"),
        (
            "*** Begin Patch\n*** Add File: a.py\n+x",
            "a.py",
            "*** Begin Patch\n*** Add File: a.py\n+x",
        ),
        ('{"pattern": "cart", "limit": 3}', "cart", ""),
        ('{"file_path": "a.py", "old_str', '{"file_path": "a.py", "old_str', ""),
    ],
)
def test_each_agents_edits_are_laid_out(given, summary, diff):
    shown = tool_inputs.laid_out(given)
    assert (shown.summary, shown.diff) == (summary, diff)
