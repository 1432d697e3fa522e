"""Consolidation without a model."""

import json
import time

import pytest

from lorelog.memory.consolidation import daily
from lorelog.recall import served
from tests.support.devices import Household
from tests.support.teams import meet
from tests.support.transcripts import Claude
from tests.sync.conftest import cheap_passphrases  # noqa: F401 - a fixture

LONG_AGO = "2024-01-02T03:04:05Z"


def imported(machine, *titles, kind="lesson", time=None):
    lines = [
        {"kind": kind, "title": t, "source_id": f"{n}{t}", "time": time}
        for n, t in enumerate(titles)
    ]
    (file := machine.home / "notes.jsonl").write_text("\n".join(map(json.dumps, lines)))
    machine("import", "jsonl", file)


def standing(machine):
    found = machine("recall", "list", "--all")["memories"]
    return {m["id"]: (m["state"], m["done"], m["archived"]) for m in found}


@pytest.mark.parametrize(
    ("other", "folds"),
    [
        ("the staging database listens on port 5433.", True),
        ("Our staging database is listening on port 5433", True),
        ("The staging database listens on port 5434", False),
        ("The staging database never listens on port 5433", False),
        ("The staging database listens on port 5433 only behind the VPN, since the audit", False),
    ],
)
def test_only_what_adds_nothing_is_folded(machine, other, folds):
    imported(machine, "The staging database listens on port 5433", other)
    assert machine("consolidate", "--yes")["counts"] == ({"fold": 1} if folds else {})


@pytest.mark.parametrize(
    "titles",
    [
        ("Pin the parser to 1.2.1", "Pin the parser to 1.2.2"),
        ("Never commit the env file, never the lock file", "Never commit the env file; lock file"),
        ("Keep each upload over 5 MB", "Keep each upload under 5 MB"),
        ("Der Import läuft nachts nicht auf Staging", "Der Import läuft nachts auf Staging"),
        ("Legacy imports run nightly, disabled", "Legacy imports run nightly"),
    ],
)
def test_another_claim_in_the_same_words_is_not_folded(machine, titles):
    imported(machine, titles[0], time=LONG_AGO)
    imported(machine, titles[1])
    assert "fold" not in machine("consolidate")["counts"]


def test_what_a_fold_keeps_is_not_archived_in_spite_of_its_duplicates_use(machine):
    imported(machine, "Use pnpm", time="2023-01-01T00:00:00Z")
    with machine.store() as store:
        recipient = served.Recipient("s", "claude", "")
        served.record(store.state, recipient, machine.search("pnpm"), "prompt")
    imported(machine, "Use pnpm.", time=LONG_AGO)
    assert [machine("consolidate", "--yes")["counts"] for _ in range(2)] == [{"fold": 1}, {}]


def test_an_undo_brings_back_what_two_devices_folded_apart(tmp_path):
    with Household(tmp_path) as house:
        laptop, desktop = house.laptop, house.pair("desktop")
        laptop.save("Use pnpm")
        laptop.save("Use pnpm.")
        meet(laptop, desktop)
        for device in (laptop, desktop):
            assert device("consolidate", "--all-projects", "--yes")["counts"] == {"fold": 1}
        meet(laptop, desktop)
        assert laptop.titles() == ["Use pnpm."]
        laptop("consolidate", "--undo", "last")
        assert len(laptop.titles()) == 2


def test_a_private_memory_or_another_projects_is_never_folded_into_one_that_is_not(machine):
    for options in ([], ["--private"], ["--global"]):
        machine.save("Use pnpm", "", *options)
    machine.save("Use pnpm", cwd=machine.folder("other"))
    assert machine("consolidate", "--all-projects", "--yes")["counts"] == {}


@pytest.mark.parametrize(
    ("said", "closes"),
    [
        ("I added rate limiting to the login endpoint. Tests pass.", True),
        ("Rate limiting for the login endpoint is now in place.", True),
        ("I haven't added rate limiting to the login endpoint.", False),
        ("Once we have added rate limiting to the login endpoint, we can ship.", False),
        ("I added rate limiting to the signup endpoint. The login page is next.", False),
        ("Rate limiting for the login endpoint looks hard.", False),
        ("Make sure rate limiting is added to the login endpoint.", False),
        ("I removed the rate limiting from the login endpoint.", False),
        ("I added a test for rate limiting to the login endpoint.", False),
        ("I added rate limiting to the login endpoint mock.", False),
        ("I added rate limiting to the login endpoint. It broke SSO, so I reverted it.", False),
        ("Added rate limiting to the login endpoint?", False),
        ("A message for later:\n```\nAdded rate limiting to the login endpoint\n```", False),
        ("Done when:\n- rate limiting for the login endpoint is in place", False),
        ("Changes:\n- Implemented rate limiting on the `login` endpoint", True),
        ("Good. Check that rate limiting for the login endpoint is in place.", False),
    ],
)
def test_a_todo_closes_when_a_later_session_says_that_it_was_done(machine, said, closes):
    earlier = Claude(machine)
    earlier.time = LONG_AGO
    machine.read(earlier.reply("I added rate limiting to the login endpoint."))
    todo = machine.save("Add rate limiting to the login endpoint later", kind="todo")
    machine.read(Claude(machine).reply(said))
    machine("consolidate", "--yes")
    assert machine("recall", "get", todo)["done"] == closes


@pytest.mark.parametrize(
    ("replies", "closes"),
    [
        (["I've fixed the flaky checkout test."], True),
        (["The flaky checkout test is now fixed."], True),
        (["I added a skip marker to the flaky checkout test."], False),
        (["I deleted the flaky checkout test."], False),
        (["I fixed a typo in the flaky checkout test."], False),
        (["I fixed the flaky checkout test.", "The flaky checkout test is red again."], False),
        (["The flaky checkout test is red again.", "I fixed the flaky checkout test."], True),
    ],
)
def test_only_the_todos_own_action_closes_it_and_the_last_word_counts(machine, replies, closes):
    todo = machine.save("We still need to fix the flaky checkout test", kind="todo")
    session = Claude(machine)
    for reply in replies:
        machine.read(session.prompt("Go on").reply(reply))
    machine("consolidate", "--yes")
    assert machine("recall", "get", todo)["done"] == closes


@pytest.mark.parametrize(
    ("subject", "closes"),
    [
        ("feat(auth): add rate limiting to the login endpoint", True),
        ("docs: add rate limiting to the login endpoint", False),
        ("Remove rate limiting from the login endpoint", False),
        ("Prepare rate limiting for the login endpoint", False),
    ],
)
def test_a_commit_closes_the_todo_that_its_subject_states(machine, subject, closes):
    todo = machine.save("Add rate limiting to the login endpoint", kind="todo")
    session = Claude(machine)
    session.result(session.call("Bash", command=f'git add . && git commit -m "{subject}"'), "ok")
    machine.read(session)
    machine("consolidate", "--yes")
    assert machine("recall", "get", todo)["done"] == closes


def test_the_old_and_unused_are_archived_stay_searchable_and_come_back_when_useful(machine):
    imported(
        machine, "The fax gateway needs tiff_g4 files", "Served lately", "Pinned", time=LONG_AGO
    )
    imported(machine, "Never force-push", kind="preference", time=LONG_AGO)
    imported(machine, "Recent")
    (fax,) = machine.search("fax")
    machine("recall", "pin", *machine.search("pinned"))
    with machine.store() as store:
        served.record(
            store.state, served.Recipient("s", "claude", ""), machine.search("served"), "prompt"
        )
    assert [change["memories"] for change in machine("consolidate", "--yes")["changes"]] == [[fax]]
    machine.wake()
    question = "Why does the fax gateway reject tiff_g4 files?"
    assert (machine.search("fax"), machine.prompt(question)) == ([fax], "")
    machine("recall", "restore", fax)
    assert fax in machine.prompt(question)
    assert machine("consolidate")["counts"] == {}


def test_a_preview_changes_nothing_and_an_undo_holds_without_index_or_state(machine):
    imported(machine, "Use pnpm", "Use pnpm")
    imported(machine, "The fax gateway", time=LONG_AGO)
    machine.save("Remove the legacy exporter", kind="todo")
    machine.read(Claude(machine).prompt("I removed the legacy exporter."))
    before = standing(machine)
    for options in ([], ["--dry-run", "--yes"]):
        assert machine("consolidate", *options)["counts"] == {"fold": 1, "close": 1, "archive": 1}
    assert standing(machine) == before
    run = machine("consolidate", "--yes")["run"]
    assert sum(now != before[id] for id, now in standing(machine).items()) == 3
    machine.assert_sound()
    for file in (*machine.paths.data.glob("index.db*"), *machine.paths.data.glob("state.db*")):
        file.unlink()
    assert machine("consolidate", "--undo", run, "--dry-run")["would_undo"] == run
    assert standing(machine) != before
    machine("consolidate", "--undo", run)
    assert (standing(machine), machine("consolidate")["counts"]) == (before, {})
    assert machine.error("consolidate", "--undo", "last")["code"] == "not_found"


def test_the_service_tidies_daily_and_gives_new_arrivals_a_month(machine, monkeypatch):
    imported(machine, "Use pnpm", "Use pnpm")
    imported(machine, "The fax gateway", "Served on this device", time=LONG_AGO)
    start = time.time()

    def on_day(day):
        monkeypatch.setattr(time, "time", lambda: start + day * 86_400 + day)
        with machine.store() as store:
            daily.consolidate_if_due(store)
        return [run["counts"] for run in machine("consolidate", "--runs")["runs"]]

    with machine.store() as store:
        served.record(
            store.state, served.Recipient("s", "claude", ""), machine.search("served"), "prompt"
        )
    assert (on_day(0), on_day(1), on_day(29)) == ([], [{"fold": 1}], [{"fold": 1}])
    with machine.store() as store:
        store.state.execute("DELETE FROM served")
    assert on_day(31) == [{"archive": 1}, {"fold": 1}]
