from tests.support.transcripts import Claude


def test_a_number_stands_for_a_session_through_erasures_and_rebuilds(machine, recorded):
    later = Claude(machine).prompt("Why is the clock skewed?")
    machine.read(later)
    numbers = {one["id"]: one["number"] for one in machine("session", "list")["sessions"]}
    reference = f"#{numbers[later.session]}"
    assert reference in machine.cli("session", "search", "skewed", "--harness", "claude")[1]
    machine("erase", "--session", recorded.session, "--yes")
    machine("rebuild")
    assert machine("session", "show", reference)["id"] == later.session
    for gone in (numbers[recorded.session], "9" * 30):
        assert machine.error("session", "show", f"#{gone}")["code"] == "not_found"


def test_a_session_whose_transcript_is_gone_is_found_and_marked(machine):
    def marks():
        hits = machine.turns("skew")
        return [one["missing"] for one in (*hits, *machine("session", "list")["sessions"])]

    transcript = Claude(machine).prompt("Where does the skew come from?")
    machine("claude", "import", "--sessions-dir", transcript.path.parent, "--archived")
    machine("session", "annotate", transcript.session, "--tag", "skew")
    assert marks() == [False] * 3
    transcript.path.unlink()
    assert marks() == [True] * 3
