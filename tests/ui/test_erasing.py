"""Erasing in the browser, and what it says remains."""

from tests.support.transcripts import Claude

LESSON = "Remember that the zebra job runs at night."


def taught(machine):
    machine.read(transcript := Claude(machine).prompt("Look at the heron").prompt(LESSON))
    return transcript, *machine.search("zebra", "--kind", "lesson")


def test_erasing_a_memory_names_the_session_that_stays_and_offers_its_turn(machine, tab):
    transcript, id = taught(machine)
    tab.open(f"/memories/{id}").press("Erase…").press("Erase for good").assert_accessible()
    assert f"claude session {transcript.session[:8]}" in tab.text
    assert "zebra" in machine.words_held("zebra")
    tab.press("Erase the 1 cited turn…").press("Erase for good")
    assert machine.words_held("zebra", "heron") == {"heron"}
    assert "zebra" not in tab.open("/activity?show=prompts").text
    machine.assert_sound()


def test_erasing_a_turn_and_then_the_session_from_its_page(machine, tab):
    here = f"/activity/session?id={taught(machine)[0].session}"
    assert "1 record" in tab.open(here).press("Erase…").text
    tab.press("Erase for good")
    assert "heron" not in tab.open(here).text + tab.open("/activity").text
    assert "The zebra job runs at night" in tab.open(here).press("Erase the session…").text
    tab.press("Erase for good")
    assert machine.words_held("zebra", "heron") == set()


def test_erasing_a_text_keeps_it_out_of_addresses_and_stops_if_more_would_go(machine, tab):
    taught(machine)
    page = tab.open("/activity").press("Erase a text…").page
    tab.assert_accessible()
    page.get_by_label("The text").fill("Zebra Job")
    assert "The […] runs at night (in its title" in tab.press("Show what holds it").text
    assert "zebra" not in page.url.lower() + page.content().lower()
    machine.save("The zebra job is slow")
    assert "has changed since it was shown" in tab.press("Erase for good").text
    assert "redacted from now on" in tab.press("Erase for good").text
    assert machine.words_held("zebra", "heron") == {"heron"}
