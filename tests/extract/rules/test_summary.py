import msgspec
import pytest

from tests.extract.rules.sessions import (
    ROOT,
    agent,
    bad,
    edit,
    found,
    notice,
    ok,
    person,
    read,
    steps,
    summarise,
)


def test_a_summary_says_what_was_asked_what_came_of_it_and_what_changed():
    summary = summarise(
        steps(
            person("hi"),
            agent("Hello! What are we working on?"),
            person(f"can you add coupon codes to {ROOT}/src/cart.py?"),
            edit("src/cart.py"),
            edit("tests/test_cart.py"),
            edit("src/cart.py"),
            agent("## Summary\nCoupons now apply before tax. Would you like docs too?"),
            person("thanks!"),
            agent("You're welcome. Enjoy the weekend."),
        )
    )
    assert (summary.kind, summary.title) == ("summary", "Add coupon codes to src/cart.py")
    assert (
        summary.body == "Coupons now apply before tax.\nChanged: src/cart.py, tests/test_cart.py."
    )
    assert summary.files == ("src/cart.py", "tests/test_cart.py")


@pytest.mark.parametrize(
    "session",
    [
        [],
        [person("hello"), agent("Hi!"), person("thanks"), person("ok bye")],
        [person(f"remember that {name} runs on port 80") for name in ("web", "api", "admin")],
        [person("what does the router do?"), read(), agent("It maps paths to handlers.")],
    ],
)
def test_a_slight_session_has_no_summary(session):
    assert summarise(steps(*session)) is None


def test_three_real_questions_are_worth_a_summary_without_tools():
    topics = ("the retry policy", "queue ordering", "dead letters")
    summary = summarise(steps(*(person(f"explain {topic}") for topic in topics)))
    assert summary.title == "explain the retry policy"
    assert summary.body == "Stopped with no reply to: explain dead letters."


def test_a_summary_repeats_no_other_memory():
    session = [
        person("Remember that staging uses port 5433. Never squash merges. Fix the price export."),
        ok("make export"),
        edit("src/export.py"),
        agent("Staging uses port 5433, noted. The price export matches the invoices now."),
    ]
    assert len(found(*session)) == 2
    summary = summarise(steps(*session))
    assert summary.title == "Fix the price export"
    assert "matches the invoices" in summary.body
    for claim in ("5433", "squash"):
        assert claim not in summary.body


def test_the_outcome_holds_no_plans():
    summary = summarise(
        steps(
            person("fix the broken build"),
            edit("Makefile"),
            person("speed up the tile cache"),
            edit("src/cache.rs"),
            agent("Latency is down to 41ms.\n\nNext steps:\n1. Shard the index"),
        )
    )
    assert summary.body == "Latency is down to 41ms.\nChanged: Makefile, src/cache.rs."


@pytest.mark.parametrize(
    ("request_", "title"),
    [
        ("Could you move the coupon checks into the cart service?", "move the coupon checks"),
        ("Could you move it into the cart service for me?", "We met the payments team"),
    ],
)
def test_a_long_preamble_gives_way_to_a_request_that_stands_alone(request_, title):
    preamble = "We met the payments team. They own refunds as of May. Coupons stay with us."
    assert summarise(steps(person(f"{preamble} {request_}"), edit("a.py"))).title.startswith(title)


PLAN = "# Plan: Cache the tiles\n\n## Context\nThe map is slow on phones."


@pytest.mark.parametrize(
    "opening",
    [
        [person("yes"), person("hi"), person("Cache the tiles")],
        [person("Traceback (most recent call last):\n    boom()"), person("Cache the tiles")],
        [person("<rules>\nWork in this folder only.\n</rules>\nCache the tiles")],
        [person("lets go with orjson"), person("scratch that"), person("Cache the tiles")],
        [person(f"Implement the following plan:\n\n{PLAN}")],
        [msgspec.structs.replace(notice(PLAN), speaker="plan")],
    ],
)
def test_the_title_is_what_the_session_was_for(opening):
    session = [*opening, edit("map.py"), person("now update the changelog")]
    assert summarise(steps(*session)).title == "Cache the tiles"


@pytest.mark.parametrize(
    ("last", "ending"),
    [
        (
            [agent("Done. Tiles load from disk. Let me know if you want more.")],
            "Tiles load from disk.",
        ),
        (
            [agent("Tiles load from disk."), person("thanks"), agent("Have fun!")],
            "Tiles load from disk.",
        ),
        ([agent("All tests pass. Tiles load from disk.")], "tests pass; Tiles load from disk."),
        (
            [bad("pytest", "E   KeyError: 'zoom'")],
            "Stopped after `pytest` failed: KeyError: 'zoom'.",
        ),
        (
            [
                agent("Tiles load from disk."),
                person("commit"),
                ok("git commit"),
                agent("Commit created."),
            ],
            "Commit created; Tiles load from disk.",
        ),
        ([agent("Now let me run the tests.")], "Stopped in the middle of the work."),
        ([agent("Tiles load."), person("purge old tiles")], "no reply to: purge old tiles."),
        ([agent(f"Tiles load {'very quickly ' * 40}from disk.")], "…"),
    ],
)
def test_the_first_line_says_how_it_ended(last, ending):
    summary = summarise(steps(person("cache the tiles"), edit("map.py"), *last))
    first_line = summary.body.splitlines()[0]
    assert first_line.endswith(ending)
    assert len(first_line) <= 200


def test_a_session_in_chinese():
    summary = summarise(
        steps(
            person("你好"),
            person("好的，繼續"),
            person("請把地圖的圖塊快取到磁碟，避免每次重新下載。先不要改介面。"),
            edit("map.py"),
            agent("## 總結\n圖塊現在從磁碟載入，啟動時間縮短了一半。如果需要，我可以再補文件。"),
            person("謝謝"),
            agent("不客氣，祝你週末愉快！"),
        )
    )
    assert summary.title == "請把地圖的圖塊快取到磁碟，避免每次重新下載。"
    assert summary.body == "圖塊現在從磁碟載入，啟動時間縮短了一半。\nChanged: map.py."
