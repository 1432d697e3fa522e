import json
import random
import socket
import time

import pytest

from lorelog.recall.code_searches import search_by_tool, search_in
from lorelog.text.recall_headings import EVIDENCE, without_recalled_text
from tests.support.hooks import ids_in

OAUTH = ("The provider compares redirect_uri byte for byte", "A trailing slash fails the login.")


@pytest.mark.parametrize(
    ("command", "words", "paths"),
    [
        ("rg redirect_uri", "redirect_uri", ()),
        ("grep -rn 'redirect_uri' src lib 2>/dev/null", "redirect_uri", ("src", "lib")),
        ('rg -A 3 -tpy -g "!vendor" "proxyHost|proxyPort" .', "proxyHost proxyPort", (".",)),
        ("grep -rnA2 -e one_a --regexp=two_b --include '*.py' src", "one_a two_b", ("src",)),
        ("rg --max-count 1 -F -- --dry-run", "--dry-run", ()),
        (r"rg '\bdef\s+parse_\w*header\(' api", "def parse_ header", ("api",)),
        (r"grep -E 'pkg\.Func[0-9]{2,3}$'", "pkg.Func", ()),
        ("cd web && /usr/bin/rg useCart src | grep -v test | head", "useCart", ("web/src",)),
        ("ls; git grep -n retry_after\nrg backOff", "retry_after backOff", ()),
        ("rg '$scope_id' > found.txt", "scope_id", ()),
    ],
)
def test_a_search_is_read_from_a_shell_line(command, words, paths):
    search = search_in(command)
    assert (search.text.split(), search.paths) == (words.split(), paths)


@pytest.mark.parametrize(
    "command",
    [
        "pytest | grep redirect_uri",
        'rg "$NAME" src',
        "rg $(cat names) src",
        "rg `cat names`",
        "rg --files src_dir",
        "grep -f pattern_file src",
        "grep -v redirect_uri log",
        "xargs grep redirect_uri",
        "echo rg redirect_uri",
        "rg 'redirect_uri",
        "cat <<END\nrg redirect_uri\nEND",
        "rg",
        "rg redirect_uri " + "a " * 2_000,
    ],
)
def test_what_is_no_plain_search_of_files_is_skipped(command):
    assert search_in(command) is None


def test_no_shell_line_breaks_the_reader():
    chance = random.Random(5)
    pieces = [*"'\"\\|&;()<>$-[]{}\n ", " rg ", " grep ", " -e", " --", "cd ", "git ", "a_b", "''"]
    lines = ("rg " + "".join(chance.choices(pieces, k=chance.randint(1, 12))) for _ in range(3_000))
    assert 300 < sum(search_in(line) is not None for line in lines) < 3_000


@pytest.mark.parametrize(
    ("glob", "words"), [("src/**/*.py", []), ("**/rate_limit*.{ts,js}", ["rate_limit"])]
)
def test_a_glob_is_a_search_for_the_name_in_it(glob, words):
    assert search_by_tool("Glob", glob, "").text.split() == words


def test_an_identifier_brings_its_memories_once_and_decides_nothing(machine, hooks):
    wanted = machine.save(*OAUTH)
    machine.save("Logins redirect to the dashboard", "Every uri is logged.")
    machine.save("Changed redirect_uri", kind="summary")
    search = {"tool_name": "Grep", "tool_input": {"pattern": "redirect_uri", "path": "src"}}
    output = json.loads(hooks.raw("PreToolUse", **search))
    text = output["hookSpecificOutput"].pop("additionalContext")
    assert output == {"hookSpecificOutput": {"hookEventName": "PreToolUse"}}
    assert (ids_in(text), text.partition("\n")[0]) == ([wanted], EVIDENCE)
    assert without_recalled_text(text) == ""

    assert hooks.before("rg -n redirectUri") == ""
    assert wanted not in hooks.prompt("Where is redirect_uri set?")
    assert ids_in(hooks.before("rg redirect_uri", agent_id="helper")) == [wanted]
    hooks.send("SessionStart", source="compact", variables={"LORELOG_INJECTION_BUDGET_TOKENS": "0"})
    assert ids_in(hooks.before("rg redirect_uri lib")) == [wanted]


def test_a_plain_word_needs_the_task_even_when_prompts_get_no_digest(machine, hooks):
    machine.configure(prompt_context={"enabled": False})
    wanted = machine.save("The webhook timeout is nine seconds")
    machine.save("The database timeout is a minute")
    machine.save("TODO comments about webhook code need a ticket")
    assert hooks.before("rg timeout") == ""
    assert hooks.prompt("Why are webhooks dropped?") == ""
    assert hooks.before("rg TODO") == hooks.before("rg '.*'") == ""
    assert ids_in(hooks.before("rg timeout")) == [wanted]
    assert ids_in(hooks.before("rg timeout", agent_id="helper")) == [wanted]
    assert machine.files_holding("webhooks dropped") == []


def test_an_identifier_that_is_everywhere_needs_the_task_too(machine, hooks):
    ids = [machine.save(f"Table t{n} keeps user_id as text") for n in range(13)]
    invoices = machine.save("Invoices keep user_id as a number")
    assert hooks.before("rg user_id") == ""
    hooks.prompt("Look at the invoices")
    assert ids_in(hooks.before("rg user_id")) == [invoices] != ids


def test_a_turn_has_a_budget_of_searches_for_each_recipient(machine, hooks):
    ids = [machine.save(f"Setting flag_{letter} is read at start") for letter in "abcdefg"]
    hooks.before("ls"), hooks.before("rg TODO")
    given = [ids_in(hooks.before(f"rg flag_{letter}")) for letter in "aabcdef"]
    assert given == [[ids[0]], [], [ids[1]], [ids[2]], [ids[3]], [ids[4]], []]
    assert ids_in(hooks.before("rg flag_f", agent_id="helper")) == [ids[5]]
    hooks.prompt("<task-notification>The helper has finished.</task-notification>")
    assert hooks.before("rg flag_g") == ""
    hooks.prompt("go on")
    assert ids_in(hooks.before("rg flag_g")) == [ids[6]]


def test_an_answer_and_a_turn_keep_to_their_bytes(machine, hooks):
    machine.configure(search_context={"max_bytes": 1000, "max_turn_bytes": 2400})
    for number in range(16):
        machine.save(f"Case {number} of key_{'abcd'[number % 4]}", f'"é\\{number}" ' * 200)
    answers = [
        hooks.raw("PreToolUse", tool_name="Grep", tool_input={"pattern": f"key_{letter}"})
        for letter in "abcd"
    ]
    assert answers[0].count(b"- [mem_") == 3
    assert max(map(len, answers)) <= 1000 < 1500 < sum(map(len, answers)) <= 2400


def test_it_is_silent_when_switched_off_and_in_a_project_that_is_off(machine, hooks):
    machine.save(*OAUTH)
    assert hooks.before("rg redirect_uri", variables={"LORELOG_SEARCH_CONTEXT": "off"}) == ""
    assert hooks.before("rg redirect_uri", cwd=machine.folder("other")) == ""
    machine("project", "set", "off")
    assert hooks.before("rg redirect_uri") == ""
    machine("project", "set", "normal")
    assert OAUTH[0] in hooks.before("rg redirect_uri")


def test_a_tool_does_not_wait_for_a_hung_service_and_its_words_are_not_spooled(machine):
    machine("status")
    machine.paths.socket.parent.mkdir(mode=0o700, exist_ok=True)
    call = {"tool_name": "Bash", "tool_input": {"command": "rg zanzibar_key"}}
    call |= {"transcript_path": str(machine.home / "t.jsonl"), "error": "zanzibar"}
    with socket.socket(socket.AF_UNIX) as hung:
        hung.bind(str(machine.paths.socket))
        hung.listen()
        try:
            assert machine.hook("PreToolUse", **call) == ""
            assert not list(machine.paths.spool.glob("*.note"))  # It left before the time-out.
            assert machine.hook("PostToolUseFailure", **call) == ""
        finally:
            machine.paths.socket.unlink()
    assert list(machine.paths.spool.glob("*.note"))
    assert machine.files_holding("zanzibar") == []


def test_an_answer_that_comes_too_late_is_not_counted_as_given(machine, hooks, monkeypatch):
    wanted = machine.save(*OAUTH)
    with monkeypatch.context() as slow:
        clock = iter(range(1_000))
        slow.setattr(time, "monotonic", lambda: next(clock))
        assert hooks.before("rg redirect_uri", on_time=True) == ""
    assert machine("recall", "served")["served"] == []
    assert ids_in(hooks.before("rg redirect_uri src")) == [wanted]


def test_a_longer_deadline_holds_the_hook_and_lets_a_slow_answer_through(
    machine, hooks, monkeypatch
):
    wanted = machine.save(*OAUTH)
    machine.configure(search_context={"deadline": "2.5s"})
    clock = iter(range(1_000))
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    assert ids_in(hooks.before("rg redirect_uri", on_time=True)) == [wanted]
    assert hooks.holds == [2]


def test_an_idle_session_forgets_what_its_turn_has_used_up(machine, hooks, monkeypatch):
    wanted = machine.save(*OAUTH)
    machine.configure(search_context={"max_turn_attempts": 1, "retention": "1h"})
    hooks.before("rg unknown_name")
    assert hooks.before("rg redirect_uri") == ""
    later = time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later)
    assert ids_in(hooks.before("rg redirect_uri")) == [wanted]
