"""Cards of sessions, on a person's other devices."""

import pytest

from lorelog.sessions.cards import without_paths
from tests.support.ageing import distil, prune
from tests.support.devices import settle
from tests.support.transcripts import Claude, fix_the_tests


def sessions(device, *options):
    return device("session", "list", *options)["sessions"]


def test_cards_travel_only_by_choice_and_without_bodies_or_paths(laptop, desktop):
    laptop.configure(provider={"kind": "none"})
    transcript = Claude(laptop).prompt(f"Mend the login in {laptop.project}/auth/marker_path.py")
    transcript.shell("python tools/marker_script.py", "ValueError: marker_output", failed=True)
    laptop.read(transcript.reply("marker_reply").prompt("marker_second_prompt"))
    client = laptop.folder("client")
    laptop.read(Claude(laptop, client).prompt("marker_local"))
    laptop("session", "annotate", transcript.session, "--ticket", "SB-412", "--tag", "auth")
    laptop("session", "annotate", transcript.session, "--hint", f"outcome={'so ' * 70}marker_end")
    settle(laptop, desktop)
    assert sessions(desktop) == []

    laptop.configure(provider={"kind": "none"}, sessions={"cards": True})
    laptop("sweep")
    assert laptop.pool()["waiting"] == 2
    laptop("project", "set", "local", cwd=client)
    settle(laptop, desktop)
    (card,) = sessions(desktop, "--all-projects", "--tag", "auth")
    assert (card["card_from"], card["title"]) == ("laptop", "Mend the login in [path]")
    assert desktop.files_holding("marker_") == desktop.files_holding(str(laptop.home)) == []
    assert [one["card_from"] for one in sessions(laptop)] == [None]

    laptop("session", "annotate", transcript.session, "--ticket", "SB-413")
    settle(laptop, desktop)
    roles = [[h["role"] for h in desktop.turns(query)] for query in ("SB-412", "SB-413", "login")]
    assert roles == [[], ["annotation"], ["card"]]
    told = desktop("session", "context", transcript.session[:8])
    assert told["tier"] == "brief" and "session_kind: debugging" in told["text"]
    for verb in (["open"], ["annotate", "--tag", "x"]):
        assert desktop.error("session", *verb, transcript.session)["code"] == "only_a_card"
    desktop.assert_sound()


def test_a_card_is_erased_with_its_session_and_one_erased_elsewhere_stays_away(laptop, desktop):
    laptop.configure(sessions={"cards": True})
    first, second = fix_the_tests(Claude(laptop)), Claude(laptop).prompt("About the wombat")
    laptop.read(first)
    laptop.read(second)
    settle(laptop, desktop)
    assert len(sessions(desktop)) == 2
    client = laptop.folder("client")
    laptop("project", "set", "local", cwd=client)
    laptop.read(Claude(laptop, client).prompt("This gets no card"))
    events = laptop("status")["events"]
    laptop("sweep")
    assert laptop("status")["events"] == events
    laptop("erase", "--session", second.session, "--yes")
    desktop("erase", "--session", first.session, "--yes")
    settle(laptop, desktop)
    settle(laptop, desktop)
    assert sessions(desktop) == desktop.files_holding("wombat") == []
    assert first.session in [one["id"] for one in sessions(laptop)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("see /etc/hosts and ~/notes", "see [path] and [path]"),
        ("`src/a.py`, (../b) or C:\\Users\\sam", "`[path]`, ([path]) or [path]"),
        ("--out=/srv/x at https://example.com/a", "--out=[path] at [path]"),
        ("open clients/acme/src", "open [path]"),
        ("CI/CD and/or 1/2 / a.py", "CI/CD and/or 1/2 / a.py"),
    ],
)
def test_what_counts_as_a_path(text, expected):
    assert without_paths(text) == expected


def test_retention_sends_nothing_and_a_later_card_says_no_less(laptop, desktop):
    laptop.configure(sessions={"cards": True})
    transcript = distil(laptop, fix_the_tests(Claude(laptop)))
    settle(laptop, desktop)
    before, card = desktop.projections(), desktop("session", "show", transcript.session)
    assert prune(laptop) == 5 and laptop.pool()["waiting"] == 0
    settle(laptop, desktop)
    assert desktop.projections() == before and laptop.titles() == desktop.titles() != []
    laptop("session", "annotate", transcript.session, "--tag", "auth")
    settle(laptop, desktop)
    assert desktop("session", "show", transcript.session) == card | {"tags": ["auth"]}
