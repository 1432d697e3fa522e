"""What the rules learn from one session's repeating another."""

from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from tests.support.mcp import McpClient
from tests.support.transcripts import Claude, fix_the_tests


@pytest.fixture
def session(machine):
    """Each is an hour after the last, and opens with a task of its own."""
    hours = count()

    def session(task="Look into the queue"):
        transcript = Claude(machine)
        transcript.time = (datetime.now(UTC) - timedelta(hours=50 - next(hours))).isoformat()
        return transcript.prompt(task).reply("Done.")

    return session


def notes(machine):
    found = (m for m in machine("recall", "list")["memories"] if m["kind"] != "summary")
    return [(m["title"], len(machine("recall", "get", m["id"])["seen"])) for m in found]


def glob_fails(transcript, page):
    path = f"app/[{page}]/page.tsx"
    transcript.shell(f"git add {path}", f"zsh: no matches found: {path}", failed=True)
    return transcript.shell("git status", "modified").shell(f"git add '{path}'")


@pytest.mark.parametrize("how", ["live", "imported"])
def test_a_failure_that_recurs_becomes_one_lesson_with_the_command_that_worked(
    machine, session, how
):
    counts = []
    for page in ("slug", "year", "tag"):
        transcript = glob_fails(session(), page)
        if how == "live":
            machine.read(transcript)
            counts.append(len(notes(machine)))
    machine("claude", "import", "--yes")
    ((title, seen),) = notes(machine)
    assert title.startswith("Use `git add 'app/[year]/page.tsx'` if `git add` fails with: ")
    assert (seen, counts) == (3, [0, 1, 1] if how == "live" else [])
    machine.assert_sound()


def test_a_fix_that_only_an_earlier_session_found_is_kept_when_the_error_recurs(machine, session):
    machine.read(glob_fails(session(), "slug"))
    machine.read(session().shell("git add a/[b]", "zsh: no matches found: a/[b]", failed=True))
    ((title, seen),) = notes(machine)
    assert (title.startswith("Use `git add 'app/[slug]/page.tsx'`"), seen) == (True, 2)


@pytest.mark.parametrize("then", ["git log --oneline", "git add README.md", "kill 77678"])
def test_an_unrelated_command_is_never_the_fix(machine, session, then):
    for _ in range(3):
        transcript = session().shell("git add a[1]", "zsh: no matches found: a[1]", failed=True)
        machine.read(transcript.shell(then))
    assert notes(machine) == []


def test_a_plain_fix_is_kept_at_once_seen_again_and_stays_retracted(machine):
    for _ in range(2):
        machine.read(fix_the_tests(Claude(machine)))
    assert [seen for _, seen in notes(machine)] == [2]
    machine("recall", "retract", *machine.search("redis", "--kind", "lesson"))
    machine.read(fix_the_tests(Claude(machine)))
    assert notes(machine) == []


@pytest.mark.parametrize(
    "wordings",
    [
        ("can we add a test?", "ok, can we add a tset?", "Can we also add tests?"),
        (
            "整理一下現況，跟我討論下一步",
            "整理一下，跟我討論下一步",
            "整理現況，跟我討論下一步動作",
        ),
        ("write a regression test", "please add or update some tests", "can you add a test for it"),
        (
            "actualiza el registro de cambios",
            "actualisa el registro de cambios",
            "y actualiza el registro de cambios",
        ),
    ],
)
def test_a_request_that_recurs_is_quoted_with_its_count(machine, session, hooks, wordings):
    tasks = ("Speed up search", "Rename the module", "Draw a logo")
    for task, wording in zip(tasks, wordings, strict=True):
        machine.read(session(task).prompt(wording))
    ((title, seen),) = notes(machine)
    assert (any(title.strip("“”") in wording for wording in wordings), seen) == (True, 3)
    frame = hooks.send("SessionStart")
    assert (f"(the user said, seen 3x) {title}" in frame, "standing" in frame) == (True, False)


def test_a_dictated_list_is_one_habit(machine, session):
    for task in ("Speed up search", "Rename the module"):
        machine.read(session(task).prompt("To finish:\n- run the linter\n- bump the version"))
    assert notes(machine) == [("“To finish: run the linter; bump the version”", 2)]


def test_a_habit_is_seen_again_after_a_prompt_full_of_new_rules(machine, session):
    for task in ("Speed up search", "Rename the module"):
        machine.read(session(task).prompt("can we add a test?"))
    things = ["invoices", "baskets", "coupons", "refunds", "parcels", "vendors", "receipts"]
    things += ["stocks", "tariffs"]
    rules = [f"{thing} should not be {thing[::-1]} or {thing[2:] * 2}ed" for thing in things]
    machine.read(session().prompt("\n".join(rules)).prompt("can we add a test?"))
    assert (len(notes(machine)), ("“can we add a test?”", 3) in notes(machine)) == (9, True)


def test_tasks_pasted_logs_copies_and_repeats_within_a_session_are_not_recurrence(machine, session):
    log = "\n".join(
        [*(f"[pool {n}] id={n} t=3ms" for n in range(9)), "You should upgrade the driver", "[x] 1"]
    )
    for _ in range(4):
        machine.read(session("Deploy the preview site").prompt(f"look:\n{log}"))
    copied = session().prompt("write the migration guide").prompt("write the migration guide")
    machine.read(copied)
    for _ in range(3):  # The same prompt at the same time, under other IDs.
        (copy := Claude(machine)).time = copied.time
        machine.read(copy.prompt("Look into the queue").prompt("write the migration guide"))
    assert notes(machine) == []


def test_the_sessions_model_is_asked_once_to_turn_a_habit_into_a_rule(machine, session, hooks):
    for task in ("Speed up search", "Rename the module"):
        machine.read(session(task).prompt("can we add a test?"))
    (id,) = machine.search("test", "--kind", "preference")
    asked = []
    for name in ("one", "two"):
        hooks.send("SessionStart", session_id=name)
        asked += [hooks.prompt(text, session_id=name) for text in ("go on", "can we add tests?")]
    assert [f"supersedes {id}" in text for text in asked] == [False, True, False, False]
    with McpClient(machine) as client:
        client.call(
            "memory_save", kind="preference", title="Add a test with each change", supersedes=id
        )
    machine.read(session("Draw a logo").prompt("can we add a test?"))
    assert notes(machine) == [("Add a test with each change", 3)]
