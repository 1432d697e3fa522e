import json

from playwright.sync_api import expect

from lorelog.config import browser_settings
from lorelog.config.settings_editor import EditableSettings
from lorelog.ui.pages import settings_labels
from tests.support.other_tools import ClaudeMem, write
from tests.support.site import MARKUP, Caller, sign_in_link

ITEMS = "Memories for a prompt"


def stored(machine):
    return json.loads(machine.paths.config_file.read_text())


def field(tab, label):
    return tab.page.get_by_label(label, exact=True)


def test_every_editable_setting_and_choice_has_its_words():
    assert tuple(settings_labels.LABELS) == browser_settings.NAMES
    rules = {name: browser_settings.rule_of(name) for name in browser_settings.NAMES}
    choices = {name: set(rule.choices) for name, rule in rules.items() if rule.kind == "choice"}
    assert choices == {name: set(words) for name, words in settings_labels.CHOICES.items()}


def test_the_agents_are_given_as_json_and_the_form_has_a_second_address(machine, caller):
    machine("claude", "install", "--yes")
    reply = caller.get("/ui/api/v1/agents")
    claude = json.loads(reply.text)["agents"][0]
    assert (reply.headers["Content-Type"], claude["capturing"]) == ("application/json", True)
    assert claude == machine("agents")["agents"][0]
    assert ITEMS in caller.get("/ui/settings/injection").text


def test_a_draft_is_mended_reviewed_and_saved_and_the_next_prompt_follows_it(machine, tab):
    question = "Which port does the staging database use?"
    machine.save("The staging database listens on port 5433")
    assert "5433" in machine.prompt(question, session_id="before")
    machine.configure(search_context={"max_items": 9}, redaction={"patterns": ["ACME"]})
    before = stored(machine)
    tab.open("/settings")
    field(tab, "Recall with prompts").uncheck()
    field(tab, "Reset Memories for a search to the default").check()
    field(tab, "Server model").fill(MARKUP)
    field(tab, ITEMS).fill("many")
    expect(tab.page.locator("#pending")).to_have_text("4 unsaved changes")
    with tab.page.expect_navigation():
        tab.page.keyboard.press("Enter")
    expect(field(tab, ITEMS)).to_be_focused()
    expect(field(tab, ITEMS)).to_be_in_viewport()
    expect(field(tab, ITEMS)).to_have_value("many")
    expect(tab.page.locator(".setting", has=field(tab, ITEMS))).to_contain_text("from 1 to 50")
    tab.assert_accessible()

    with tab.page.expect_response("**/draft"):
        field(tab, ITEMS).fill("2")
    tab.press("Agents").press("Memory and recall").press("Review changes")
    expect(tab.page.locator("del")).to_have_text(["empty", "on", "5", "9"])
    expect(tab.page.locator("ins")).to_have_text([MARKUP, "off", "2", "3"])
    tab.assert_accessible()
    assert stored(machine) == before

    assert "Saved and applied" in tab.press("Save").text
    tab.assert_shows_as_text()
    assert stored(machine) == {
        "redaction": {"patterns": ["ACME"]},
        "provider": {"openai": {"model": MARKUP}},
        "prompt_context": {"enabled": False, "max_items": 2},
    }
    assert machine.prompt(question, session_id="after") == ""


def test_a_file_that_changed_meanwhile_is_kept_and_so_are_the_edits(machine, tab):
    tab.open("/settings")
    field(tab, "Provider").select_option("openai")
    assert "are sent there" in tab.press("Review changes").text
    machine.configure(prompt_context={"max_items": 8})
    assert "nothing was saved" in tab.press("Save").text
    assert stored(machine) == {"prompt_context": {"max_items": 8}}
    expect(field(tab, ITEMS)).to_have_value("8")

    outcome = tab.press("Review changes").press("Save").text
    assert "All is applied but the provider" in outcome and "address and model" in outcome
    assert stored(machine) == {"prompt_context": {"max_items": 8}, "provider": {"kind": "openai"}}
    field(tab, ITEMS).fill("1")
    assert "cannot start" in tab.press("Discard").text
    expect(field(tab, ITEMS)).to_have_value("8")


def test_locks_hold_against_any_form_and_no_path_or_credential_is_shown(machine):
    remote = {"base_url": "https://example.com/hunter2/v1", "allow_remote": True, "model": "m"}
    remote["api_key_file"] = str(machine.home / "hunter2")
    machine.configure(provider={"openai": remote})
    machine.environment["LORELOG_EXTRACT_PROVIDER"] = "openai"
    caller, before = Caller(sign_in_link(machine)).sign_in(), stored(machine)
    pages = [caller.get("/ui/settings").text]
    assert "LORELOG_EXTRACT_PROVIDER" in pages[0] and "address or key is unusable" in pages[0]

    def save(form):
        revision = EditableSettings(machine.paths.config_file, {}).revision
        reply = caller.post("/ui/settings/save", revision=revision, **form)
        pages.append(reply.text)
        return reply.status

    for form in (
        {"provider.kind": "rules"},
        {"provider.openai.base_url": "http://127.0.0.1:1/v1"},
        {"provider.claudecli.binary": "sh", "prompt_context.max_items": "2"},
        {"reset": "provider.openai.allow_remote"},
    ):
        assert (save(form), stored(machine)) == (422, before)
    assert save({"prompt_context.max_items": "2"}) == 303

    machine.configure(tracing={"enabled": True})
    assert save({"prompt_context.max_items": "2"}) == 422 and "needs a restart" in pages[-1]
    machine.configure(redaction={"patterns": ["(hunter2"]})
    pages.append(caller.get("/ui/settings").text)
    assert "redaction.patterns" in pages[-1]
    assert not any(word in page for page in pages for word in ("hunter2", str(machine.home)))


def test_an_agent_shows_its_fault_and_the_fix_that_mends_it(machine, tab):
    machine.folder(".claude")
    row = tab.open("/settings/agents").page.locator(".agent", has_text="Claude Code")
    expect(row).to_contain_text("Run lorelog claude install to connect it")
    machine("claude", "install", "--yes")
    tab.page.reload()
    expect(row.locator(".badge")).to_have_text("Recording")
    (machine.home / ".claude.json").write_text("{}")
    machine("pause", "--agent", "claude")
    tab.page.reload()
    expect(row).to_contain_text("MCP missing")
    tab.assert_accessible()
    for command in row.locator("code").all_inner_texts():
        machine(*command.split()[1:], "--yes")
    tab.page.reload()
    expect(row.locator(".badge")).to_have_text("Recording")
    expect(row.locator(".fix")).to_have_count(0)


def test_an_import_is_previewed_run_and_listed(machine, tab):
    other = ClaudeMem(machine)
    session = other.session("one", MARKUP)
    other.observe(session, "Staging runs in Docker")
    other.prompt(session, "Where does staging run?")
    write(machine.home / ".codex/memories_1.sqlite", "This is not a database. " * 10)
    assert "Import 2 records from claude-mem" in tab.open("/memories").text
    listed = tab.open("/settings/imports").text
    assert "2 records found" in listed and "memories_1.sqlite" in listed
    tab.press("Preview claude-mem").assert_shows_as_text()
    expect(tab.page.locator(".figures dd")).to_have_text(["1", "1", "0", "0"])
    tab.assert_accessible()
    assert machine("status")["events"] == 0

    assert "Imported 1 memory and 1 prompt" in tab.press("Import").text
    assert machine.titles("--all-projects") == ["Staging runs in Docker"]
    (past,) = machine("import", "list")["imports"]
    expect(tab.page.locator(".rows code").last).to_have_text(f"lorelog import undo {past['id']}")
    tab.assert_accessible()
    assert "nothing new" in tab.press("Preview claude-mem").text
