import pytest

from projections import turn_search
from tests.support.transcripts import Claude, Codex


def annotate(machine, session, *options, **more):
    found = machine("session", "annotate", session.session, *options, **more)
    return found["hints"], found["tags"]


def read(machine, transcript):
    machine.read(transcript)
    return transcript


def found(machine, *words):
    return [hit["session"] for hit in machine("session", "search", *words)["hits"]]


def test_a_hint_has_one_value_and_tags_are_a_set(machine, recorded):
    first = ("--ticket", "SB-412", "--why", "Third time", "--tag", "Flaky", "--tag", "auth")
    assert annotate(machine, recorded, *first) == (
        {"ticket": "SB-412", "why": "Third time"},
        ["Flaky", "auth"],
    )
    later = ("--set-hint", "ticket=SB-413", "--unset", "why", "--remove-tag", "flaky")
    standing = ({"ticket": "SB-413", "outcome": "worked"}, ["auth"])
    assert annotate(machine, recorded, *later, "--outcome", "worked") == standing
    assert annotate(machine, recorded) == standing
    assert (found(machine, "SB-412"), found(machine, "SB-413")) == ([], [recorded.session])
    again = machine("session", "annotate", recorded.session, "--tag", "auth", "--unset", "why")
    assert not again["changed"]
    machine.assert_sound()


def test_an_annotation_outranks_any_number_of_mentions(machine):
    talkative = Claude(machine)
    for _ in range(30):
        talkative.prompt("Clock skew? Clock skew!")
    read(machine, talkative)
    quiet = read(machine, Codex(machine).prompt("The login fails at times."))
    annotate(machine, quiet, "--decision", "In the end the root cause was clock skew on one node")
    hits = machine("session", "search", "clock", "skew")["hits"]
    assert [(hit["session"], hit["role"]) for hit in hits] == [
        (quiet.session, "annotation"),
        (talkative.session, "user"),
    ]
    assert hits[0]["snippet"].startswith("decision: In the end")
    assert found(machine, "clock skew on a zebra")[0] == quiet.session
    assert quiet.session not in found(machine, "zebra giraffe okapi skew")
    assert machine("session", "search", "skew", cwd=machine.folder("other"))["hits"] == []


def test_filters_narrow_a_search_and_a_list(machine):
    old = Claude(machine)
    old.time = "2020-01-01T00:00:00Z"
    read(machine, old.prompt("Raise the retry budget."))
    new = read(machine, Codex(machine).prompt("Lower the retry budget."))
    annotate(machine, old, "--ticket", "SB-412", "--tag", "auth", "--tag", "net")
    annotate(machine, new, "--ticket", "SB-413", "--tag", "net")
    for options, expected in (
        (("--hint", "ticket=sb-412"), [old]),
        (("--hint", "ticket"), [old, new]),
        (("--tag", "net", "--tag", "AUTH"), [old]),
        (("--tag", "net", "--since", "30d"), [new]),
        (("--agent", "codex"), [new]),
        (("--tag", "none"), []),
    ):
        ids = {transcript.session for transcript in expected}
        assert set(found(machine, "retry", *options)) == ids, options
        assert set(found(machine, "net", *options)) == ids, options
        assert {one["id"] for one in machine("session", "list", *options)["sessions"]} == ids
    assert found(machine, "retry", "--session", old.session[:8]) == [old.session]
    assert machine.error("session", "search", "x", "--session", "none")["code"] == "not_found"


def test_a_search_keeps_to_a_role_or_to_the_letter(machine):
    transcript = Claude(machine).prompt("Retry  Budget?").reply("The retries' budgets are low.")
    read(machine, transcript.shell("grep retry_budget .", "a retry budget"))
    annotate(machine, transcript, "--note", "Retried budgeting")

    def roles(*options):
        return sorted(hit["role"] for hit in machine.turns("retry budget", *options))

    assert roles() == ["annotation", "assistant", "tool", "user"]
    assert roles("--role", "assistant") == ["assistant"]
    assert roles("--phrase") == ["tool", "user"]
    assert found(machine, "--phrase", "retry budget") == [transcript.session]
    assert machine.turns("retried BUDGETING", "--phrase")[0]["role"] == "annotation"


def test_a_filter_reaches_past_the_latest_matches_that_are_ranked(machine, monkeypatch):
    monkeypatch.setattr(turn_search, "MOST_RANKED", 5)
    old, new = read(machine, Codex(machine).prompt("Retry, retry, retry")), Claude(machine)
    for number in range(5):
        new.prompt(f"Retry number {number}")
    read(machine, new)
    assert found(machine, "retry") == [new.session]
    assert found(machine, "retry", "--agent", "codex") == [old.session]


def test_an_agent_annotates_its_own_session_before_it_has_been_read(machine, hooks):
    outer = read(machine, Claude(machine).prompt("Have Codex do it."))
    inner = Codex(machine).prompt("Do it.")
    hooks.send("SessionStart", agent="codex", transcript=inner)
    command = ("session", "annotate", "--self", "--outcome", "partial")
    assert machine.error(*command)["code"] == "no_session"
    machine.environment["CLAUDE_CODE_SESSION_ID"] = outer.session
    machine.environment["CODEX_SESSION_ID"] = inner.session
    assert machine(*command)["id"] == inner.session
    for what in ([], ["--session", inner.session]):
        machine("pause", *what)
        assert machine.error(*command)["code"] == "paused"
        machine("resume", *what)


def test_a_note_is_read_from_stdin_in_any_encoding_and_redacted(machine, recorded):
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    note = f"Café notes\r\nuse {token}".encode("utf-16")
    assert machine.cli("session", "annotate", recorded.session, "--note-stdin", stdin=note)[0] == 0
    assert annotate(machine, recorded)[0]["note"].startswith("Café notes\nuse ")
    assert machine.files_holding(token) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--note", "x" * 8193), "8 KiB"),
        (("--note", " "), "--unset"),
        (("--hint", "two words=x"), "cannot name a hint"),
        (("--hint", "tag=x"), "cannot name a hint"),
        (("--remove-tag", "KEPT"), "both set and removed"),
        ([word for n in range(64) for word in ("--tag", f"t{n}")], "at most 64"),
    ],
)
def test_one_bad_change_stops_them_all(machine, recorded, options, cause):
    error = machine.error("session", "annotate", recorded.session, "--tag", "kept", *options)
    assert cause in error["message"]
    assert annotate(machine, recorded) == ({}, [])


def test_one_annotation_is_exported_and_erased_by_its_event(machine, recorded):
    for ticket in ("SB-412", "SB-413"):
        annotate(machine, recorded, "--ticket", ticket)
    (hit,) = machine.turns("SB-413")
    machine("erase", hit["event"], "--export", machine.home / "kept.jsonl", "--yes")
    assert "SB-413" in (machine.home / "kept.jsonl").read_text()
    assert annotate(machine, recorded)[0] == {"ticket": "SB-412"}


def test_a_session_in_two_projects_has_one_value_for_a_hint(machine):
    other = machine.repository("other")
    transcript = Claude(machine, cwd=machine.repository("shop")).prompt("Begin here.")
    transcript.cwd = other
    read(machine, transcript.prompt("Go on there."))
    annotate(machine, transcript, "--ticket", "SB-412")
    assert annotate(machine, transcript, "--ticket", "SB-413", cwd=other)[0] == {"ticket": "SB-413"}
    assert found(machine, "SB-412", "--all-projects") == found(machine, "SB-413") == []


@pytest.mark.parametrize("by", ["text", "session", "project"])
def test_erasure_reaches_annotations_and_what_was_handed_over(machine, recorded, by):
    annotate(machine, recorded, "--note", "x " * 70 + "quetzalcoatl rising again", "--tag", "kept")
    told = machine("session", "context", recorded.session, "--tier", "card", "--into", "next")
    assert "quetzalcoatl" in told["text"] and "rising" not in told["text"]
    (machine.home / "text").write_text("quetzalcoatl rising")
    target = {
        "text": ("--text-file", machine.home / "text"),
        "session": ("--session", recorded.session),
        "project": ("--project", "shop"),
    }
    machine("erase", *target[by], "--yes")
    assert machine.files_holding("quetzalcoatl") == []
    assert found(machine, "kept") == [recorded.session] * (by == "text")
    machine.assert_sound()
