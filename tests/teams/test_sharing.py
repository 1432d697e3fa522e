"""What goes to a team, and the ways back."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.ageing import days_ago, distil, learn_as_0_1, prune
from tests.support.mcp import McpClient
from tests.support.providers import memory, mention, reply, talk
from tests.support.teams import meet
from tests.support.terminal import converse
from tests.support.transcripts import Claude


def test_a_teammates_disk_holds_only_what_was_published(office, ana, ben):
    ana.save("Older aardvark")
    private = ana.save("Private pangolin", "", "--private")
    chosen = ana.save("Chosen chinchilla", f"See {ana.project}/db.py and {ana.home}/notes")
    ana("pool", "bind", "--yes")
    ana.save("Later private lemur", "", "--private")
    ana.save("Global gecko", "", "--global")
    ana.save("Todo tapir", kind="todo")
    ana.save("Elsewhere emu", cwd=ana.folder("other"))
    ana("recall", "pin", chosen)
    ana.read(Claude(ana).prompt("Captured capybara"))
    assert ana.error("pool", "publish", private, "--yes")["code"] == "private"
    assert ana.error("pool", "publish", chosen)["code"] == "confirmation_required"
    (shown,) = ana("pool", "publish", chosen, "--yes")["memories"]
    meet(ana, ben)
    assert ben.view() == {chosen: ("Chosen chinchilla", "current", False, False)}
    assert ben("recall", "get", chosen)["body"] == shown["body"] == "See ./db.py and ~/notes"
    words = ["aardvark", "pangolin", "lemur", "gecko", "tapir", "elsewhere emu", "capybara"]
    assert [word for word in (*words, str(ana.home)) if ben.files_holding(word)] == []


def test_publishing_all_leaves_out_the_private_the_global_summaries_and_todos(ana):
    wanted = ana.save("A lesson")
    summary = ana.save("A summary", kind="summary")
    todo = ana.save("Ask for a raise", kind="todo")
    ana.save("Private", "", "--private")
    ana.save("Global", "", "--global")
    named = [(("--kinds", "Summaries"), summary), (("--kinds", "todo"), todo)]
    for options, id in [((), wanted), *named]:
        shown = ana("pool", "publish", "--all", "--dry-run", *options)["memories"]
        assert [memory["id"] for memory in shown] == [id]
    assert ana("pool", "list")["pools"][0]["memories"] == 0


def test_publishing_all_leaves_out_what_was_quoted_from_prompts_unasked(ana):
    for day, task in enumerate(("Speed up search", "Rename the module", "Draw a logo")):
        session = Claude(ana)
        session.time = (datetime.now(UTC) - timedelta(days=3 - day)).isoformat()
        ana.read(session.prompt(task).reply("Done.").prompt("ugh, can you add a test for it"))
    ana.read(Claude(ana).prompt("Never touch the migrations again, you useless tool."))
    ana.read(Claude(ana).prompt("Remember that we never force-push to main."))
    ids = {m["title"]: m["id"] for m in ana("recall", "list", "--kind", "preference")["memories"]}
    (scolding,) = (id for title, id in ids.items() if "useless" in title)
    assert any("add a test" in title for title in ids)
    for options in ((), ("--kinds", "preference")):
        (copy,) = ana("pool", "publish", "--all", "--dry-run", *options)["memories"]
        assert "force-push" in copy["title"]
    assert ana("pool", "publish", scolding, "--yes")["published"] == 1


def test_a_binding_covers_what_is_saved_after_the_clock_was_set_back(ana):
    ana("pool", "bind", "--yes")
    with days_ago(2):
        ana.save("A lesson")
    assert ana("pool", "list")["pools"][0]["memories"] == 1


def test_a_binding_shares_its_kinds_until_it_ends(ana, ben):
    ana("pool", "bind", "shop-team", "--kinds", "todo, attempt", "--yes")
    todo = ana.save("Rotate the logs", kind="todo")
    ana.save("A lesson")
    ana("pool", "unbind")
    ana.save("Another todo", kind="todo")
    ana("recall", "done", todo)
    meet(ana, ben)
    assert ben.view() == {todo: ("Rotate the logs", "current", False, True)}


def test_an_old_session_that_is_imported_after_the_binding_is_not_shared(ana, ben):
    ana("pool", "bind", "--yes")
    old = Claude(ana)
    old.time = "2020-01-02T03:04:05Z"
    ana.read(old.prompt("Remember that the staging database is on port 5433."))
    ana.read(Claude(ana).prompt("Remember that invoices are in the archive bucket."))
    ana("sweep")
    meet(ana, ben)
    assert (len(ana.search("staging", "--kind", "lesson")), ben.search("staging")) == (1, [])
    assert len(ben.search("invoices")) == 1


def test_under_review_nothing_goes_until_it_is_approved(office, ana, ben):
    ana("pool", "bind", "--review", "--yes")
    first, second, third, fourth = (ana.save(f"Fact {word}") for word in "wxyz")
    with McpClient(ana) as agent:
        asked = agent.call("memory_save", kind="lesson", title="By an agent", pool="shop-team")
    assert (asked["pools"], asked["held_for"]) == ([], [office.pool])
    meet(ana, ben)
    assert ben.titles() == []
    ana("pool", "review", "--approve", first, "--decline", second, "--yes")
    answers = [("Share it?", "y"), ("Share it?", "n"), ("Share it?", "")]
    assert converse(ana, ["pool", "review"], answers)[0] == 0
    meet(ana, ben)
    assert set(ben.view()) == {first, third}
    assert [memory["id"] for memory in ana("pool", "review")["memories"]] == [asked["id"]]
    assert ana.error("pool", "review", "--approve", fourth, "--yes")["code"] == "not_found"


def test_what_is_learned_while_one_is_a_reader_awaits_approval(office, ana, ben):
    ben("pool", "bind", "--yes")
    ana("member", "role", "ben", "reader")
    meet(ben, ana)
    receipt = ben("recall", "save", "--title", "Learned meanwhile")
    assert (receipt["pools"], receipt["held_for"]) == ([], [office.pool])


def test_unpublishing_erases_each_version_for_the_team_and_keeps_ours(office, ana, ben):
    old = office.share(ben, "First zanzibar")
    new = ben("recall", "edit", old, "--title", "Second zanzibar")["id"]
    meet(ben, ana)
    assert ana.error("pool", "unpublish", new, "--yes")["code"] == "not_allowed"
    assert ben("pool", "unpublish", new, "--yes")["unpublished"] == 2
    ana.sync()
    assert (ana.files_holding("zanzibar"), ben.titles()) == ([], ["Second zanzibar"])
    ben("pool", "publish", new, "--yes")
    meet(ben, ana)
    assert ana.titles() == ["Second zanzibar"]


@pytest.mark.parametrize("change", [("edit", "--private"), ("move", "--global")])
def test_a_change_that_the_team_may_not_see_withdraws_the_old_words(office, ana, ben, change):
    id = office.share(ana, "Use npm")
    meet(ana, ben)
    ana("recall", change[0], id, change[1])
    meet(ana, ben)
    assert (ana.titles(), ben.titles()) == (["Use npm"], [])


def test_what_is_taken_back_before_it_is_sent_never_leaves(office, ana, ben):
    seen = office.share(ana, "Seen by the team")
    ana.sync()
    ana("recall", "retract", ana("recall", "edit", seen, "--title", "Corrected cheetah")["id"])
    first = office.share(ana, "First ferret")
    ana("recall", "edit", ana("recall", "edit", first, "--title", "Second seal")["id"], "--private")
    ana("recall", "retract", restored := office.share(ana, "Restored"))
    ana("recall", "restore", restored)
    meet(ana, ben)
    assert [word for word in ("cheetah", "ferret", "second seal") if ben.files_holding(word)] == []
    assert (ben.titles(), ana.titles()) == (["Restored"], ["Restored", "Second seal"])


def test_dropping_a_correction_that_awaits_approval_withdraws_the_old_words(office, ana, ben):
    old = [office.share(ana, title) for title in ("Use npm", "Use tabs")]
    ana.sync()
    ana("pool", "bind", "--review", "--yes")
    retracted, erased = (ana("recall", "edit", id, "--body", "No more")["id"] for id in old)
    ana.sync()
    ben.sync()
    assert len(ben.titles()) == 2
    ana("recall", "retract", retracted)
    ana("erase", erased, "--yes")
    meet(ana, ben)
    assert (set(ben.view()), ben.titles()) == ({old[0]}, [])


def test_a_retraction_follows_a_copy_that_its_device_did_not_have(office, ana, ben):
    meet(ana, desktop := office.pair("desktop"))
    id = office.share(ana, "Use npm")
    ana.sync()
    with desktop.link():  # It pulls only the personal pool.
        pass
    desktop("recall", "retract", id)
    desktop.sync()
    ben.sync()
    assert (list(ben.view()), ben.titles()) == ([id], [])


def test_what_is_in_doubt_waits_and_a_reason_or_a_private_memorys_edit_stays(office, ana, ben):
    older, shared = ana.save("Older"), office.share(ana, "Shared")
    with McpClient(ana) as agent:
        by_agent = agent.call("memory_save", kind="lesson", title="Better", supersedes=shared)
    ana("pool", "bind", "--yes")
    edited = ana("recall", "edit", older, "--body", "More")
    private = ana("recall", "edit", ana.save("Private", "", "--private"), "--body", "More")
    assert [(r["pools"], r["held_for"]) for r in (by_agent, edited, private)] == [
        ([], [office.pool]),
        ([], [office.pool]),
        ([], []),
    ]
    ana.sync()
    ana("recall", "retract", shared, "--reason", "Nonsense numbat")
    ana.sync()
    ben.sync()
    assert (ben.titles(), ben.files_holding("numbat")) == ([], [])


def test_what_was_said_in_confidence_or_echoes_a_private_memory_awaits_approval(ana, ben):
    ana("pool", "bind", "--yes")
    ana.save("The vendor contract ends in March", "", "--private")
    for prompt in (
        "Remember that the vendor contract ends in March, so avoid their SDK.",
        "Remember that the walrus project is cancelled. Don't share this with the team.",
        "Remember that private methods share one prefix.",
    ):
        ana.read(Claude(ana).prompt(prompt))
    ana("sweep")
    meet(ana, ben)
    assert ben.titles() == ["private methods share one prefix"]
    assert len(ana("pool", "review")["memories"]) == 2


@pytest.mark.parametrize(
    ("private", "said"),
    [
        ("The vendor contract ends in March", "Our vendor contract ends in March"),
        ("Ben is on leave", "Ask Ana for reviews, as Ben is on leave until the spring release"),
        ("供应商合同三月到期", "到期的时间是三月，所以别再用这家供应商在合同里的接口"),
    ],
)
def test_an_echo_of_a_private_memory_waits_even_if_an_agent_names_the_pool(
    office, ana, private, said
):
    ana.save(private, "", "--private")
    with McpClient(ana) as agent:
        echo, other = (
            agent.call("memory_save", kind="lesson", title=title, pool="shop-team")
            for title in (said, "Builds need Node 22")
        )
    assert (echo["held_for"], echo["pools"], other["pools"]) == ([office.pool], [], [office.pool])


def test_a_request_for_privacy_outlives_its_text(ana, ben):
    ana("pool", "bind", "--yes")
    confided, plain = Claude(ana).prompt("This is confidential."), Claude(ana).prompt("Hello.")
    distil(ana, confided, plain)
    assert prune(ana) == 2
    ana.read(confided.prompt("Remember that the walrus project is cancelled."))
    ana.read(plain.prompt("Remember that helpers share one prefix."))
    meet(ana, ben)
    assert ben.titles() == ["helpers share one prefix"]


def test_a_lesson_goes_without_the_prompt_that_led_to_it(ana, ben):
    ana("pool", "bind", "--yes")
    lesson = "The CSV writer was never flushed on exit"
    learn_as_0_1(ana, Claude(ana), lesson, "Fix the export before the quokka audit.")
    ana("sweep")
    meet(ana, ben)
    assert ana.search("quokka", "--kind", "lesson") == ben.search("flushed") != []
    assert ben.files_holding("quokka") == []
    with ben.store() as store:
        (copy,) = (event.body for event in store.ledger.read(kinds=["memory.saved"]))
    assert (copy.agent, copy.session, copy.sources, copy.written_for) == ("", "", (), ())
    ana("export", "--out", file := ana.home / "all.jsonl")
    ana("import", "jsonl", file, cwd=(elsewhere := ana.folder("elsewhere")))
    (again,) = ana("pool", "publish", "--all", "--dry-run", cwd=elsewhere)["memories"]
    assert again["body"] == copy.body


def test_redaction_runs_again_on_the_way_out(office, ana, ben):
    older = ana.save("The older key is ACME-1111")
    office.share(ana, "The waiting key is ACME-2222")
    ana.configure(redaction={"patterns": [r"ACME-\d+"]})
    (shown,) = ana("pool", "publish", older, "--yes")["memories"]
    assert "ACME-1111" not in shown["title"]
    meet(ana, ben)
    assert [title.count("[REDACTED") for title in ben.titles()] == [1, 1]
    assert ben.files_holding("ACME-1111") == ben.files_holding("ACME-2222") == []


def test_a_project_that_is_made_local_sends_nothing_even_of_what_waits(office, ana, ben):
    office.share(ana, "Waiting wombat")
    ana("project", "set", "local")
    assert ana.error("pool", "bind", "--yes")["code"] == "project_local"
    assert (
        ana.error("recall", "save", "--title", "x", "--pool", "shop-team")["code"]
        == "project_local"
    )
    meet(ana, ben)
    assert ben.files_holding("wombat") == []


def test_a_clone_of_the_same_remote_is_the_same_project_and_no_other_is(office, ana, ben):
    office.share(ana, "About the shop")
    office.share(ana, "About her scratch folder", cwd=ana.folder("scratch"))
    meet(ana, ben)
    clone = ben.repository("elsewhere/store", "https://example.com/acme/shop")
    assert ben.titles(cwd=clone) == ["About the shop"]
    assert ben.titles(cwd=ben.folder("scratch")) == []
    ben("project", "link", "scratch", ".", cwd=ben.folder("scratch"))
    office.share(ben, "About his", cwd=ben.folder("scratch"))
    meet(ben, ana)
    for device in (ana, ben):
        assert device.titles(cwd=device.folder("scratch")) == [
            "About his",
            "About her scratch folder",
        ]


def test_an_export_holds_teammates_memories_only_when_asked(office, ana, ben):
    office.share(ana, "Hers")
    ben.save("His")
    meet(ana, ben)
    for options, title in (((), "His"), (("--pool", "shop-team"), "Hers")):
        assert ben("export", "--out", out := ben.new_file(), *options)["exported"] == 1
        assert title in out.read_text()

    wiki = ("export", "--format", "markdown", "--out", "wiki")
    ben(*wiki, "--pool", "shop-team")
    option, pool = ben.error(*wiki)["hint"].partition(",")[0].split()[1:]
    assert ben(*wiki, option, pool)["written"] == []


def test_an_imported_memory_names_no_path_outside_its_project_and_no_secret(ana):
    token = "ghp_" + "aB3dE6gH9" * 4
    outside = [f"{ana.home}/clients/zanzibar.txt", "../zanzibar.txt", "~/zanzibar", "C:\\zanzibar"]
    files = [f"{ana.project}/db.py", "logs/10:30.txt", f"keys/{token}", *outside]
    line = {"kind": "lesson", "title": "Use WAL", "files": files}
    ana("import", "jsonl", ana.new_file(json.dumps(line)))
    (copy,) = ana("pool", "publish", "--all", "--dry-run")["memories"]
    assert copy["files"][:2] == ["db.py", "logs/10:30.txt"]
    assert ana.files_holding("zanzibar") == ana.files_holding(token) == []


def test_a_project_that_was_unbound_since_a_backup_stays_so_after_a_restore(ana):
    ana("pool", "bind", "--yes")
    backup = ana("ledger", "backup", ana.new_file())["path"]
    ana("pool", "unbind")
    ana("ledger", "restore", backup, "--yes")
    assert ana("recall", "save", "--title", "Not for the team")["pools"] == []


def test_a_team_whose_short_name_starts_the_personal_pools_id_can_be_published_to(ana):
    name = ana.pool()["id"][:2]
    ana("pool", "create", name, "--as", "Ana")
    assert ana("pool", "publish", ana.save("Use WAL"), "--pool", name, "--yes")["published"] == 1


def test_a_pool_is_named_as_an_argument_or_an_option_and_narrows_a_look_up(office, ana):
    ana("pool", "create", "second")
    assert ana("pool", "bind", "--pool", "shop-team", "--yes")["pool"] == office.pool
    assert ana.cli("pool", "unbind", "second", "--pool", "shop-team")[0] == 2
    shared, kept = ana.save("Shared"), ana.save("Kept", "", "--private")
    for id, found_in in ((shared, "shop-team"), (kept, "private")):
        for pool in ("shop-team", "second", "private"):
            assert ana.cli("recall", "get", id, "--pool", pool)[0] == (pool != found_in)


@pytest.mark.parametrize("how", ["seen again", "confirmed"])
def test_a_tentative_note_reaches_no_team_until_it_is(office, ana, ben, model, how):
    ana("pool", "bind", "--yes")
    model.choose_on(ana)
    model.script = [
        reply(memory("Staging may be slow", basis="guess")),
        reply(seen=[mention("n1")]),
    ]
    talk(ana)
    ana("sweep")
    assert ana("pool", "publish", "--all", "--yes")["memories"] == []
    meet(ana, ben)
    assert ben.files_holding("may be slow") == []
    if how == "confirmed":
        ana("recall", "confirm", *ana.search("staging"))
    else:
        talk(ana)
        ana("sweep")
    meet(ana, ben)
    assert [(hit["title"], hit["tentative"]) for hit in ben("recall", "list")["memories"]] == [
        ("Staging may be slow", False)
    ]
