import pytest

from lorelog.extract.rules.distil import summarise
from tests.extract.rules.sessions import ROOT, agent, edit, found, ok, person, read, steps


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
    assert summary.body == (
        "Asked: Add coupon codes to src/cart.py. Outcome: Coupons now apply before tax. "
        "Changed: src/cart.py, tests/test_cart.py."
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
    assert all(topic in summary.body for topic in topics)


def test_a_summary_repeats_no_other_memory():
    session = [
        person("Remember that staging uses port 5433. Never squash merges. Fix the price export."),
        ok("make export"),
        edit("src/export.py"),
        agent(
            "Staging uses port 5433, noted. The root cause was that floats lose the last cent. "
            "The price export matches the invoices now.\n\nStill to do:\n- backfill March"
        ),
    ]
    assert len(found(*session)) == 4
    summary = summarise(steps(*session))
    assert summary.title == "Fix the price export"
    assert "matches the invoices" in summary.body
    for claim in ("5433", "squash", "floats", "March"):
        assert claim not in summary.body


def test_the_outcome_is_not_pinned_on_an_earlier_request_and_holds_no_plans():
    summary = summarise(
        steps(
            person("fix the broken build"),
            edit("Makefile"),
            person("speed up the tile cache"),
            edit("src/cache.rs"),
            agent("Latency is down to 41ms.\n\nNext steps:\n1. Shard the index"),
        )
    )
    assert "Last outcome: Latency is down to 41ms. Changed:" in summary.body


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
