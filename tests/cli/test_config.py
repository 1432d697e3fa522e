import json
from pathlib import Path

import pytest

from lorelog.config.loading import keys
from lorelog.config.settings import Settings


def write(machine, text, encoding="utf-8"):
    machine.configure()
    machine.paths.config_file.write_bytes(text.encode(encoding))


def test_variables_override_the_file_key_by_key(machine):
    machine.configure(prompt_context={"max_items": 3, "max_bytes": 1000})
    machine.environment |= {
        "LORELOG_PROMPT_CONTEXT_MAX_ITEMS": "2",
        "LORELOG_PROMPT_CONTEXT": "Off",
    }
    settings = machine("config")["prompt_context"]
    assert (settings["max_items"], settings["max_bytes"], settings["enabled"]) == (2, 1000, False)
    machine.environment["LORELOG_PROMPT_CONTEXT_MAX_ITEMS"] = "many"
    assert "LORELOG_PROMPT_CONTEXT_MAX_ITEMS" in machine.error("config")["message"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"prompt_context": {"max_item": 3}}', "Did you mean `prompt_context.max_items`"),
        ('{"prompt_context": {"max_items": "3"}}', "`prompt_context.max_items`"),
        ('{"prompt_context": {"max_items": -1}}', "`prompt_context.max_items`"),
        ('{"provider": {"kind": "magic"}}', "`provider.kind`"),
        ('{"redaction": {"patterns": ["("]}}', "`redaction.patterns`"),
        ('{"capture": {}, "capture": {}}', "`capture` stands twice"),
        ('{\n"capture": {},\n}', "line "),
        ("[]", "Expected `object`"),
        (" " * 2_000_000, "larger than"),
    ],
    ids=range(9),
)
def test_a_broken_setting_is_named(machine, text, words):
    write(machine, text)
    assert words in machine.error("config", "validate")["message"]
    assert words in machine("doctor", status=1)["checks"][0]["detail"]
    assert machine.error("recall", "save", "--title", "x")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_settings_are_read_however_they_were_saved(machine, encoding):
    write(machine, '{\r\n"redaction": {"allow": ["café"]}\r\n}\r\n', encoding)
    assert machine("config")["redaction"]["allow"] == ["café"]


def test_a_draft_can_be_validated_and_must_exist(machine):
    (machine.home / "draft.json").write_text('{"nonsense": 1}')
    assert (
        "nonsense"
        in machine.error("config", "validate", "--config", machine.home / "draft.json")["message"]
    )
    assert machine.error("config", "validate", "--config", "missing.json")["code"] == "not_found"


def test_the_manual_lists_every_setting_with_its_default():
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text("utf-8")
    for key, default in keys(Settings()):
        assert f"| `{'.'.join(key)}` | `{json.dumps(default)}` |" in manual
