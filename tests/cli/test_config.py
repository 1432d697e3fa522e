import pytest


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


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_settings_are_read_however_they_were_saved(machine, encoding):
    write(machine, '{\r\n"redaction": {"allow": ["café"]}\r\n}\r\n', encoding)
    assert machine("config")["redaction"]["allow"] == ["café"]


def test_settings_in_a_legacy_encoding_are_refused_since_a_guess_could_change_a_rule(machine):
    write(machine, '{\n"redaction": {"allow": ["café"]}\n}', "cp1252")
    assert "line 2, is not valid UTF-8" in machine.error("config")["message"]


def test_a_draft_can_be_validated_and_must_exist(machine):
    (machine.home / "draft.json").write_text('{"nonsense": 1}')
    assert (
        "nonsense"
        in machine.error("config", "validate", "--config", machine.home / "draft.json")["message"]
    )
    assert machine.error("config", "validate", "--config", "missing.json")["code"] == "not_found"


def test_other_spellings_mean_what_they_say(machine):
    server = {"kind": "ollama", "base_url": "http://127.0.0.1:9", "model": "any"}
    machine.environment.pop("LORELOG_RECALL_BACKEND")
    machine.configure(
        embeddings={"mine": server},
        recall_search={"backend": "hybrid:mine"},
        agent_feedback={"disabled": True},
        recall_comparison={"disabled": False, "embeddings_disabled": True},
        service={"idle_timeout": 60},
    )
    settings = machine("config")
    assert settings["recall_search"]["embeddings"]["mine"]["model"] == "any"
    assert settings["agent_feedback"] == {"enabled": False}
    assert settings["recall_comparison"].items() >= {"enabled": True, "embeddings": False}.items()
    assert settings["service"]["idle_seconds"] == 60


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"agent_feedback": {"disabled": True, "enabled": True}}, "are one setting"),
        ({"agent_feedback": {"disabled": "no"}}, "`agent_feedback.disabled` is wrong"),
        ({"embeddings": {}, "recall_search": 3}, "`recall_search` is wrong"),
        ({"database": {"driver": "postgres"}}, "`remote_database_file`"),
        ({"search_context": {"deadline": "9s"}}, "3 seconds at most"),
        ({"extract": {"lease": "long"}}, "not a duration"),
        ({"data_dir": "here"}, "starts with /"),
    ],
)
def test_a_key_that_cannot_be_followed_says_why(machine, settings, words):
    machine.configure(**settings)
    assert words in machine.error("config", "validate")["message"]


def test_the_file_names_the_data_directory_unless_a_variable_does(machine):
    machine.configure(data_dir="~/elsewhere")
    assert machine("config")["data_dir"] == str(machine.paths.data)
    del machine.environment["LORELOG_HOME"]
    machine.environment["LORELOG_CONFIG"] = str(machine.paths.config_file)
    machine.save("Kept elsewhere")
    assert (machine.home / "elsewhere" / "ledger.db").exists()
    machine.configure(data_dir="~/elsewhere", nonsense=1)
    assert machine("status", status=1)["memories"] == 1
    write(machine, '{"data_dir": "~/elsewhere"')
    assert machine.error("status")["code"] == "invalid_config"
    assert not (machine.home / ".local").exists()


def test_a_posix_class_in_an_expression_means_what_it_does_in_grep(machine):
    machine.configure(redaction={"patterns": ["acme[[:punct:]][[:upper:][:digit:]]{4}"]})
    machine.save("Use acme-A1B2, not acme-next")
    assert machine.titles() == ["Use [REDACTED:custom], not acme-next"]


def test_an_expression_with_two_opening_brackets_applies_without_a_warning(machine):
    machine.configure(redaction={"patterns": [r"[[(]acme-\d+[])]"], "allow": [r"[[]acme-0[]]"]})
    words = ("recall", "save", "--kind", "lesson", "--title", "Use [acme-12], not [acme-0]")
    process = machine.start(*words)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 0
    assert "Warning" not in errors
    assert machine.titles() == ["Use [REDACTED:custom], not [acme-0]"]
