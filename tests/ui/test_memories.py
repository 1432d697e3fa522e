from playwright.sync_api import expect

from tests.support.site import MARKUP
from tests.support.transcripts import Claude, fix_the_tests


def titles(tab):
    return tab.page.locator("#results .title")


def test_each_empty_page_says_what_to_do_next(tab):
    for path, advice in [
        ("/memories", "lorelog init"),
        ("/activity", "lorelog claude import"),
        ("/insights", "lorelog doctor"),
    ]:
        assert advice in tab.open(path).text
        tab.assert_accessible()


def test_searching_and_filtering_by_keyboard(machine, tab):
    machine.save("Staging runs in Docker", "The compose file is in ops.")
    machine.save("Deploy on Tuesdays", kind="decision")
    machine.save("Docker needs 8 GB", cwd=machine.folder("other"))
    page = tab.open("/memories").page
    expect(titles(tab)).to_have_text(
        ["Docker needs 8 GB", "Deploy on Tuesdays", "Staging runs in Docker"]
    )

    page.keyboard.type("/dock")
    expect(titles(tab)).to_have_count(2)
    expect(page.locator("mark")).to_have_text(["Docker", "Docker"])
    tab.assert_accessible()
    page.get_by_label("Project").select_option(label="shop")
    expect(titles(tab)).to_have_text(["Staging runs in Docker"])
    page.reload()
    expect(titles(tab)).to_have_text(["Staging runs in Docker"])

    page.get_by_label("Kind").select_option("decision")
    expect(page.get_by_text("No memory matches")).to_be_visible()
    page.get_by_role("searchbox").fill("")
    expect(titles(tab)).to_have_text(["Deploy on Tuesdays"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Deploy on Tuesdays")


def test_a_memory_shows_its_sources_signer_and_staleness(machine, tab):
    machine.read(fix_the_tests(Claude(machine)))
    (lesson,) = machine.search("redis", "--kind", "lesson")
    tab.open(f"/memories/{lesson}")
    assert machine("recall", "get", lesson)["author"][:16] in tab.text
    tab.page.locator(".turn summary").first.click()
    assert "Error 111 connecting" in tab.page.locator(".turns").inner_text()
    tab.assert_accessible()
    tab.press("See it in the session")
    expect(tab.page.locator(":target")).to_contain_text("test_checkout.py")

    (machine.project / "cart.py").write_text("def total(items):\n    return sum(items)\n")
    about_a_file = machine.save("Totals are in cents", "", "--file", "cart.py")
    assert "out of date" not in tab.open(f"/memories/{about_a_file}").text
    (machine.project / "cart.py").unlink()
    assert "cart.py has gone" in tab.open(f"/memories/{about_a_file}").text
    assert "stale: cart.py gone" in tab.open("/memories").text


def test_correcting_retracting_restoring_and_erasing(machine, tab):
    old = machine.save("Staging listens on 5433", "First line\nSecond line")
    page = tab.open(f"/memories/{old}").press("Correct").page
    page.get_by_label("Title").fill(" ")
    page.get_by_label("Body").fill("\nSince the zebra move\nin May")
    tab.press("Save the correction")
    expect(page.get_by_label("Title")).to_have_accessible_description(
        "The title is empty. Nothing was saved."
    )
    expect(page.get_by_label("Body")).to_have_value("\nSince the zebra move\nin May")
    tab.assert_accessible()
    page.get_by_label("Title").fill("Staging listens on 5434")
    assert "Staging listens on 5433\n\nearlier version" in tab.press("Save the correction").text
    (new,) = machine.search("staging")
    assert machine("recall", "get", new)["body"] == "Since the zebra move\nin May"

    tab.press("Pin")
    assert machine.titles("--pinned") == ["Staging listens on 5434"]
    page.get_by_role("button", name="Retract…").click()
    page.keyboard.type("It moved again")
    assert "Retracted: It moved again" in tab.press("Retract").text
    assert machine.titles() == []
    tab.open("/memories?show=retracted").press("Staging listens on 5434").press("Restore")
    assert machine.search("staging") == [new]

    tab.press("Erase…").assert_accessible()
    assert machine.files_holding("zebra")
    assert "Erased." in tab.press("Erase for good").text
    assert machine.files_holding("zebra") == []
    machine.assert_sound()


def test_markup_is_text_on_every_page(machine, tab):
    project = machine.folder("<img src=x onerror=alert(3)>")
    old = machine.save(MARKUP, MARKUP, "--global", kind="preference")
    id = machine.save(f"{MARKUP} `{MARKUP}`", MARKUP, "--supersedes", old, kind="preference")
    transcript = Claude(machine, project).prompt(MARKUP).shell(MARKUP, MARKUP).reply(MARKUP)
    machine.read(transcript)
    machine("session", "annotate", transcript.session, "--note", MARKUP, cwd=project)
    assert id[:8] in machine.hook("SessionStart", transcript)
    machine("recall", "retract", old, "--reason", MARKUP)
    for path in (
        "/memories",
        "/memories?q=onerror+script",
        f"/memories?q={MARKUP}",
        *(f"/memories/{id}{page}" for page in ("", "/correct", "/erase", "/publish?to=personal")),
        f"/memories/{old}",
        "/activity?show=prompts",
        "/activity?q=onerror",
        f"/activity/session?id={transcript.session}",
    ):
        tab.open(path).assert_shows_as_text()
    tab.open("/activity").assert_shows_as_text(MARKUP[:60])
    tab.open("/insights").press("Compare").assert_shows_as_text(project.name)


def test_rows_are_changed_from_the_list_which_keeps_its_filter_page_and_scroll(machine, tab):
    for number in range(55):
        machine.save(f"Topic{number} matters", kind="decision")
    page = tab.open("/memories?kind=decision").press("Older").page
    listing, row = page.url, page.locator(".rows li", has_text="Topic8 ")
    row.scroll_into_view_if_needed()
    scroll = page.evaluate("scrollY")
    assert scroll > 500

    def assert_as_it_was():
        assert page.url == f"{listing}#back"
        expect(row).to_be_in_viewport()
        assert abs(page.evaluate("scrollY") - scroll) < 100

    tab.press("Topic8 matters")
    with page.expect_navigation():
        page.locator(".back").click()
    assert_as_it_was()
    with page.expect_navigation():
        row.get_by_role("button", name="Pin").click()
    assert_as_it_was()
    assert machine.titles("--pinned") == ["Topic8 matters"]

    for number in (7, 9):
        page.get_by_label(f"Select Topic{number} ").check()
    tab.assert_accessible()
    assert "Retracted 2 memories." in tab.press("Retract selected").text
    tab.open("/memories?show=retracted").page.get_by_label("Select all").check()
    assert "Restored 2 memories." in tab.press("Restore selected").text


def test_a_corrected_title_takes_the_old_fact_out_of_the_body(machine, tab):
    id = machine.save("Staging is on port 5433", "Use port 5433. It needs the VPN.")
    page = tab.open(f"/memories/{id}/correct").page
    page.get_by_label("Title").fill("Staging is on port 6543")
    assert "Left out of the body" in tab.press("Save the correction").text
    assert "5433" not in machine.hook("SessionStart")


def test_a_stale_memory_that_is_still_true_can_be_confirmed(machine, tab):
    (file := machine.project / "cart.py").write_text("def total(items):\n    return sum(items)\n")
    id = machine.save("Totals are in cents", "", "--file", "cart.py")
    file.write_text("class Cart:\n    lines = []\n")
    assert "out of date" not in tab.open(f"/memories/{id}").press("Still true").text
    assert [hit["stale"] for hit in machine("recall", "list")["memories"]] == [False]
