import socket

import pytest

from tests.support.models import real_model
from tests.support.transcripts import Claude


@pytest.fixture
def ids(machine):
    ids = [
        machine.save("cart_total is kept in cents"),
        machine.save("Webhook signatures expire quickly", "The gateway allows five minutes."),
    ]
    session = Claude(machine)
    for text in ("Where is cart_total?", "Why do webhok sigantures expire?", "thanks", "thanks"):
        session.prompt(text).reply("Done.")
    machine.read(session.prompt("Remember that staging listens on port 5433."))
    machine.read(Claude(machine, machine.folder("other")).prompt("What of cart_total elsewhere?"))
    return ids


def test_backends_are_scored_on_this_projects_prompts_without_their_own_echo(machine, ids):
    machine("recall", "feedback", ids[1], "useful")
    events = machine("status")["events"]
    words = ("recall", "compare", "--backend", "fts", "--backend", "fuzzy")
    result = machine(*words)
    assert (result["prompts"], result["baseline"]) == (4, "fts")
    figures = ("backend", "live", "answered", "memories", "unique", "agreement")
    assert [[card[name] for name in figures] for card in result["scorecards"]] == [
        ["fts", True, 1, 1, 0, 1.0],
        ["fuzzy", False, 2, 2, 1, 0.5],
    ]
    assert [card["feedback"]["useful"] for card in result["scorecards"]] == [0, 1]
    assert all(
        0 < c["latency_ms"]["median"] <= c["latency_ms"]["p95"] for c in result["scorecards"]
    )
    assert result["differences"] == [
        {"prompt": "Why do webhok sigantures expire?", "digests": {"fts": [], "fuzzy": [ids[1]]}}
    ]
    assert "fts (live)" in machine.cli(*words)[1]
    assert machine(*words, "--limit", "1")["prompts"] == 1
    assert machine(*words, "--until", "1d")["prompts"] == 0
    assert (machine("status")["events"], machine("recall", "served")["served"]) == (events, [])
    assert machine.error("recall", "compare", "--backend", "nope")["code"] == "invalid_config"


def test_a_backend_that_cannot_answer_gets_no_score_of_full_texts(machine, ids):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        server = {"kind": "ollama", "base_url": url, "model": "any"}
        machine.search_with(model_dir=real_model(), embeddings={"dead": server})
        result = machine("recall", "compare", "--embed")
    cards = {card["backend"]: card for card in result["scorecards"]}
    assert (result["baseline"], [*cards]) == ("hybrid", ["hybrid", "fts", "fuzzy", "hybrid:dead"])
    assert cards["hybrid"]["answered"] and not cards["hybrid"]["unavailable"]
    assert cards["hybrid:dead"]["unavailable"] and cards["hybrid:dead"]["latency_ms"] is None
    machine.search_with(model_dir=str(machine.folder("empty")))
    assert machine("recall", "compare")["baseline"] == "fts"


def test_the_settings_can_keep_vectors_out_of_comparisons_or_forbid_them(machine, ids):
    machine.environment["LORELOG_RECALL_COMPARISON"] = "no-embeddings"
    cards = machine("recall", "compare")["scorecards"]
    assert [card["backend"] for card in cards] == ["fts", "fuzzy"]
    assert machine.error("recall", "compare", "--backend", "hybrid")["code"] == "not_allowed"
    machine.environment["LORELOG_RECALL_COMPARISON"] = "off"
    assert machine.error("recall", "compare", "--backend", "fts")["code"] == "not_allowed"
