"""The rules for changing settings from a browser."""

import json
import random

import pytest

from ledger.errors import LorelogError
from lorelog.config import browser_settings, reloading
from lorelog.config.browser_settings import DEADLINE, ENDPOINT
from lorelog.config.loading import load
from lorelog.config.settings_editor import EditableSettings

ITEMS = "prompt_context.max_items"
TEXT = '{\r\n\t"redaction": {"patterns": ["café"]},\r\n\t"prompt_context": {"max_items": 3}\r\n}'


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "config.json"
    path.write_bytes(TEXT.encode())
    return path


def save(file, edits, sheet=None):
    sheet = sheet or EditableSettings(file, {})
    proposal = sheet.propose(edits)
    assert proposal.errors == {}
    sheet.save(proposal.changes)


def test_each_setting_says_where_it_comes_from(file):
    entries = EditableSettings(file, {"LORELOG_PROMPT_CONTEXT_MAX_BYTES": "300"}).entries
    names = (ITEMS, "prompt_context.max_bytes", "prompt_context.enabled")
    assert [(e.value, e.in_file, e.default, e.origin) for e in map(entries.get, names)] == [
        ("3", "3", "5", "file"),
        ("300", None, "2048", "environment"),
        ("on", None, "on", "default"),
    ]


@pytest.mark.parametrize(
    ("variable", "value", "locked"),
    [
        ("LORELOG_PROMPT_CONTEXT", "off", {"prompt_context.enabled"}),
        ("LORELOG_PROMPT_CONTEXT", "auto", {"prompt_context.enabled", "prompt_context.planner"}),
        ("LORELOG_EXTRACT_PROVIDER", "none", {"provider.kind"}),
        ("LORELOG_AGENT_FEEDBACK", "off", {"agent_feedback.enabled"}),
        ("LORELOG_SEARCH_CONTEXT", " ", set()),
    ],
)
def test_a_variable_locks_its_own_keys_only(file, variable, value, locked):
    errors = (
        EditableSettings(file, {variable: value})
        .propose(dict.fromkeys(browser_settings.NAMES))
        .errors
    )
    assert errors.keys() == locked and all(variable in error for error in errors.values())


@pytest.mark.parametrize(
    ("name", "typed", "says"),
    [
        (ITEMS, "51", "whole number from 1 to 50"),
        (ITEMS, "2.5", "whole number"),
        (ITEMS, "", "whole number"),
        (ITEMS, "9" * 5000, "200 characters"),
        ("prompt_context.min_relevance", "nan", "from 0 to 1"),
        ("prompt_context.enabled", "maybe", "on, off"),
        ("provider.kind", "gpt", "rules"),
        ("provider.claudecli.model", "--dangerous", "dash"),
        ("provider.openai.model", "a\nb", "one line"),
        (DEADLINE, "1m", "20 seconds"),
        (DEADLINE, "soon", "such as 2s"),
        ("search_context.deadline", "4s", "3 seconds"),
        (ENDPOINT, "https://api.example.com/v1", "another machine"),
        (ENDPOINT, "http://me:hunter2@127.0.0.1/v1", "no password"),
        (ENDPOINT, "http://127.0.0.1/v1?key=hunter2", "no password or query"),
        (ENDPOINT, "http://127.0.0.1:hunter2/v1", "an address"),
        (ENDPOINT, "hunter2", "an address"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_value_is_told_what_would_be_right(file, name, typed, says):
    proposal = EditableSettings(file, {}).propose({name: typed})
    assert proposal.changes == []
    assert says in proposal.errors[name] and "hunter2" not in proposal.errors[name]


def test_numbers_may_be_typed_as_people_write_them(file):
    save(file, {"prompt_context.max_bytes": " 4,096 ", "prompt_context.min_relevance": "0,25"})
    context = load(file, {}).prompt_context
    assert (context.max_bytes, context.min_relevance) == (4096, 0.25)


def test_whatever_is_accepted_loads_and_is_shown_as_the_review_said(file):
    chance = random.Random(7)
    pieces = ["1", "0", "50", "600", ".", ",", "s", "ms", "on", "auto", "é", '"', "\\", "-", " "]
    accepted = 0
    for _ in range(40):
        typed = "".join(chance.choices(pieces, k=chance.randint(0, 3)))
        sheet = EditableSettings(file, {})
        changes = sheet.propose(dict.fromkeys(browser_settings.NAMES, typed)).changes
        sheet.save(changes)
        entries = EditableSettings(file, {}).entries
        assert [entries[c.entry.name].value for c in changes] == [c.after for c in changes]
        accepted += len(changes)
    assert accepted > 40


@pytest.mark.parametrize(
    "name", ["provider.claudecli.binary", "provider.openai.allow_remote", "provider", ""]
)
def test_other_keys_are_refused(file, name):
    with pytest.raises(LorelogError, match="Only the settings on this page"):
        EditableSettings(file, {}).propose({name: "on"})


def test_no_key_of_the_safe_list_needs_a_restart():
    assert not [name for name in browser_settings.NAMES if name.startswith(reloading.SERVICE_START)]


def test_a_remote_endpoint_is_kept_and_its_path_is_not_shown(file):
    remote = {"base_url": "https://gateway.example.com/hunter2/v1", "allow_remote": True}
    file.write_text(json.dumps({"provider": {"openai": remote}}))
    sheet = EditableSettings(file, {})
    assert sheet.entries[ENDPOINT].value == "https://gateway.example.com/…"
    assert "hunter2" not in repr(sheet.entries)
    assert ENDPOINT in sheet.propose({ENDPOINT: None}).errors
    save(file, {"provider.openai.model": "large"})
    assert load(file, {}).provider.openai.base_url == remote["base_url"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_save_changes_its_own_bytes_and_no_others(file, encoding):
    file.write_bytes(TEXT.encode(encoding))
    save(file, {ITEMS: "7", "search_context.enabled": "off"})
    assert not load(file, {}).search_context.enabled
    save(file, {"search_context.enabled": None})
    assert file.read_bytes() == TEXT.replace("3", "7").encode(encoding)


def test_a_link_and_its_targets_mode_stay_and_a_new_file_is_private(file, tmp_path):
    file.chmod(0o640)
    link, new = tmp_path / "link.json", tmp_path / "new" / "config.json"
    link.symlink_to(file)
    save(link, {ITEMS: "7"})
    save(new, {ITEMS: "7"})
    assert link.is_symlink() and load(file, {}).prompt_context.max_items == 7
    assert [path.stat().st_mode & 0o777 for path in (file, new)] == [0o640, 0o600]


@pytest.mark.parametrize("meanwhile", ["edited", "retargeted"])
def test_nothing_is_written_over_a_change(file, tmp_path, meanwhile):
    link, twin = tmp_path / "link.json", tmp_path / "twin.json"
    link.symlink_to(file)
    twin.write_bytes(file.read_bytes())
    sheet = EditableSettings(link, {})
    if meanwhile == "edited":
        file.write_text("{}")
    else:
        link.unlink()
        link.symlink_to(twin)
    before = file.read_bytes(), twin.read_bytes()
    with pytest.raises(LorelogError, match="has changed since"):
        EditableSettings(link, {}).require_revision(sheet.revision)
    with pytest.raises(LorelogError, match="has changed since"):
        save(link, {ITEMS: "7"}, sheet)
    assert (file.read_bytes(), twin.read_bytes()) == before


def test_a_file_that_cannot_be_saved_says_why_without_its_path(file, tmp_path):
    assert EditableSettings(file, {}).refusal() is None
    assert "`local_listen`" in EditableSettings(file, {}).refusal(["local_listen"]).message
    (link := tmp_path / "link.json").symlink_to("nowhere")
    assert EditableSettings(link, {}).refusal().code == "not_found"
    file.chmod(0o400)
    assert EditableSettings(file, {}).refusal().code == "read_only"
    with pytest.raises(LorelogError) as caught:
        EditableSettings(tmp_path, {})
    assert "/" not in caught.value.message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"redaction": {"patterns": ["(hunter2"]}}', "`redaction.patterns` is wrong."),
        ('{"provider": {"kind": "hunter2"}}', "`provider.kind` is wrong."),
        ('{"provider": {"openai": {"timeout": "hunter2"}}}', "`provider.openai` is wrong."),
        ('{"provider": {"kinds": "hunter2"}}', "Did you mean `provider.kind`?"),
        ('{\n"provider": hunter2}', "line 2, column 13"),
    ],
)
def test_a_broken_file_has_its_cause_named_and_no_value_quoted(file, text, cause):
    file.write_text(text)
    with pytest.raises(LorelogError) as caught:
        EditableSettings(file, {})
    message = caught.value.message
    assert cause in message and "hunter2" not in message and "/" not in message


def test_a_key_in_its_other_spelling_is_shown_changed_and_reset(file):
    for typed, in_file in (("on", {"agent_feedback": {"enabled": True}}), (None, {})):
        file.write_text('{"agent_feedback": {"disabled": true}}')
        assert EditableSettings(file, {}).entries["agent_feedback.enabled"].in_file == "off"
        save(file, {"agent_feedback.enabled": typed})
        assert json.loads(file.read_text()) == in_file
