import pytest

from tests.evaluation.extraction import sessions
from tests.evaluation.extraction.__main__ import evaluate
from tests.evaluation.extraction.feeding import Memory
from tests.evaluation.extraction.scoring import judge, precision, recall
from tests.support.providers import Http, ModelServer, memory, reply

(QUEUE,) = sessions.parse("""
=== queue
user: Use BullMQ.

  No, pg-boss: Redis evicts jobs.
keep decision: pg-boss; evict|lru -- pg-boss, as Redis evicts.
keep todo: retries
may: redis; lru
never: bullmq; !pg-boss -- It was reversed.
keep summary: queue
""")


def test_each_memory_gets_one_verdict_and_each_label_is_found_once():
    made = {
        Memory("lesson", "Use PG-BOSS, not BullMQ: Redis evicts"): "right",
        Memory("decision", "pg-boss, since keys are evicted"): "repeated",
        Memory("lesson", "Redis runs with LRU"): "allowed",
        Memory("decision", "Use BullMQ, with retries"): "forbidden",
        Memory("lesson", "The queue uses pg-boss"): "unlabelled",
        Memory("summary", "A queue, with retries"): "right",
    }
    outcomes = judge(made, QUEUE.labels)
    assert [one.verdict for one in outcomes] == [*made.values(), "found", "missed", "found"]
    assert (precision(outcomes), recall(outcomes)) == ((2, 5), (2, 3))


@pytest.mark.parametrize("split", sessions.SPLITS)
def test_every_wanted_memory_can_be_made_from_its_sessions_words(split):
    for name, entries, labels in sessions.load(split):
        text = " ".join(text for _, text in entries)
        assert all(label.fits(text) for label in labels if label.verb == "keep"), name


def test_the_rules_hold_their_score_on_the_tuning_part():
    _, judged = evaluate(sessions.load("tuning"), None)
    claims = [one for outcomes in judged.values() for one in outcomes if one.kind != "summary"]
    (right, made), (found, wanted) = precision(claims), recall(claims)
    assert right >= 0.95 * made
    assert found >= 0.7 * wanted


def test_a_settings_file_has_its_provider_scored_unless_that_fails(machine):
    server = ModelServer().start()
    try:
        server.choose_on(machine)
        server.script.append(reply(memory("pg-boss, since Redis evicts", kind="decision")))
        provider, judged = evaluate([QUEUE], machine.paths.config_file)
        assert (provider, recall(judged["queue"])) == ("openai", (1, 3))
        assert server.texts == ["Use BullMQ.\n\nNo, pg-boss: Redis evicts jobs."]
        assert not machine.paths.data.exists()
        server.usual = Http(401)
        with pytest.raises(SystemExit, match="did not read 1"):
            evaluate([QUEUE], machine.paths.config_file)
    finally:
        server.stop()
