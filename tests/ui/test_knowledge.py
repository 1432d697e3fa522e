from playwright.sync_api import expect

from lorelog.ui.rendering import excerpt
from tests.support.site import MARKUP

KEYS = "# Keys\n\n## Rotation\n\nRotate the signing key every quarter.\n"


def test_adding_searching_refreshing_and_removing(machine, tab):
    folder = machine.folder("run books")
    (folder / "keys.md").write_text(KEYS)
    (folder / "logo.png").write_bytes(b"\x89PNG\0\0")
    (folder / "draft.md").write_text("Signing is not decided.")
    assert "No knowledge base yet" in tab.open("/knowledge").text
    page = tab.press("Add a folder").page
    page.get_by_label("Folder", exact=True).fill("~/run boks")
    page.get_by_label("Not these files").fill("draft.md")
    tab.press("Add")
    expect(page.get_by_label("Folder", exact=True)).to_be_focused()
    assert "run boks does not exist" in page.locator("#folder-note").inner_text()
    tab.assert_accessible()
    page.get_by_label("Folder", exact=True).fill("~/run books/")
    assert "Skipped: binary (1), excluded (1)." in tab.press("Add").text
    assert [base["name"] for base in machine("knowledge", "list")["bases"]] == ["run books"]

    page.keyboard.type("/sign")
    hits = page.locator("#results li")
    expect(hits).to_have_count(1)
    expect(hits.locator(".snippet mark")).to_have_text(["signing"])
    (hit,) = machine("knowledge", "search", "signing")["hits"]
    expect(hits).to_contain_text(f"keys.md:{hit['start_line']}-{hit['end_line']}")
    expect(hits.locator(".title")).to_have_text(hit["heading"])
    expect(hits).not_to_contain_text("stale")
    (folder / "keys.md").write_text(KEYS.replace("quarter", "month"))
    page.keyboard.type("ing")
    expect(hits).to_contain_text("stale")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(hits.locator("pre")).to_be_visible()
    tab.assert_accessible()

    assert "1 file read" in tab.press("Refresh").text
    assert "every month" in tab.open("/knowledge?q=signing").text
    page.get_by_role("button", name="Remove…").click()
    assert "No knowledge base yet" in tab.press("Remove").text
    assert (folder / "keys.md").exists()


def test_markup_is_text_and_the_list_keeps_itself_current(machine, tab):
    folder = machine.folder("<img src=x onerror=alert(3)>")
    (folder / "<b>.md").write_text(f"# {MARKUP}\n\n{MARKUP}\n")
    machine("knowledge", "add", MARKUP[:60], "--path", folder, "--description", MARKUP)
    tab.open("/knowledge?q=onerror")
    for part in (".snippet", "pre"):
        expect(tab.page.locator(f"#results {part}")).to_contain_text(MARKUP)
    for text in (MARKUP[:60], folder.name, "<b>.md"):
        tab.assert_shows_as_text(text)
    folder.rename(machine.home / "moved")
    expect(tab.page.locator("#bases")).to_contain_text("unusable", timeout=20_000)


def test_a_bad_form_names_its_field_and_adds_nothing(machine, caller):
    (machine.folder("docs") / "keys.md").write_text(KEYS)
    good = {"folder": "~/docs", "name": "docs", "project": "global"}
    assert caller.post("/ui/knowledge/add", **good).status == 303
    for field, value, message in [
        ("folder", "docs", "whole path"),
        ("folder", "~", "home folder"),
        ("name", "x" * 200, "A name has"),
        ("name", "DOCS", "already"),
        ("description", "x" * 501, "at most"),
    ]:
        reply = caller.post("/ui/knowledge/add", **good | {"name": "other", field: value})
        assert reply.status == 422
        assert message in reply.text.partition(f'class="error" id="{field}-note"')[2][:400]
    assert "no such project" in caller.post("/ui/knowledge/add", **good | {"project": "p"}).text
    assert caller.post("/ui/knowledge/kb_none/remove").status == 404
    assert len(machine("knowledge", "list", "--all-projects")["bases"]) == 1


def test_a_base_is_its_projects_and_can_be_searched_alone(machine, caller):
    machine.save("Makes the project known")
    (project,) = machine("project", "list")["projects"]
    for name, place in (("ours", project["id"]), ("common", "global")):
        (machine.folder(name) / f"{name}.md").write_text(KEYS)
        caller.post("/ui/knowledge/add", folder=f"~/{name}", project=place)
    elsewhere = machine("knowledge", "list", cwd=machine.folder("other"))["bases"]
    assert [base["name"] for base in elsewhere] == ["common"]
    assert "ours.md:" in caller.get("/ui/knowledge?q=rotate").text
    alone = caller.get(f"/ui/knowledge?q=rotate&base={elsewhere[0]['id']}").text
    assert "common.md:" in alone and "ours.md:" not in alone


def test_an_excerpt_is_where_the_words_stand_together():
    filler = "Nothing of note. " * 40
    shown = excerpt(f"A kit. {filler} Keep the recovery\nkit <safe>. {filler}", ["recovery", "kit"])
    assert "<mark>recovery</mark> <mark>kit</mark> &lt;safe&gt;" in shown
    assert shown[0] == shown[-1] == "…" and "A <mark>" not in shown
    assert "<mark>kit</mark>" in excerpt("-" * 900 + "kit", ["kit"])
    assert excerpt("Found by meaning", ["kit"]) == "Found by meaning"
