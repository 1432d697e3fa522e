import json
from datetime import date

import pytest

from lorelog.recall.periods import named_in

TODAY = date(2026, 10, 15)


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("what broke in March?", "2024-03-31", "2024-02-28"),
        ("on 3rd of May 2025", "2025-05-06", "2026-05-03"),
        ("June 30, 2026", "2026-06-30", "2026-06-29"),
        ("in December", "2026-01-03", "2024-02-29"),
        ("since 2026-02-01", "2026-02-01", "2026-03-01"),
        ("yesterday's crash", "2026-10-14", "2026-10-15"),
    ],
)
def test_a_question_names_days(text, inside, outside):
    period = named_in(text, TODAY)
    assert period.holds(date.fromisoformat(inside))
    assert not period.holds(date.fromisoformat(outside))


@pytest.mark.parametrize("text", ["it may fail", "31 February", "0000-13", "December 9999"])
def test_other_words_name_none(text):
    assert named_in(text, TODAY) is None


def converse(machine, *sessions):
    """Each session is its date, then `speaker: text` for each turn."""
    lines = [
        {"id": f"{day}/{n}", "session": day, "time": f"{day}T12:00", "role": "user"}
        | dict(zip(("speaker", "text"), turn.split(": "), strict=True))
        for day, *turns in sessions
        for n, turn in enumerate(turns)
    ]
    (machine.home / "talk.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    machine("capture", "reconcile", "--path", machine.home / "talk.jsonl")


def best(machine, query):
    return [hit["source_id"] for hit in machine.turns(query)]


def test_a_turn_gains_from_the_question_before_it_the_day_and_the_speaker(machine):
    converse(
        machine,
        ("2026-03-02", "ana: which broker?", "ben: we chose kafka"),
        ("2026-05-02", "ana: which lunch?", "ben: we chose pasta"),
        ("2026-07-02", "ben: which ana?", "ana: we chose tulip"),
        ("2026-09-02", *["cleo: more filler"] * 9),
    )
    found = best(machine, "what broker was it that we chose")
    assert found.index("2026-03-02/1") < found.index("2026-05-02/1")
    assert best(machine, "what we chose in May")[0] == "2026-05-02/1"
    assert best(machine, "what was it that ben chose")[0] in ("2026-03-02/1", "2026-05-02/1")
