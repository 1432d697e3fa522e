"""What the service keeps between prompts is never out of date."""

import json
from contextlib import closing

import pytest

from lorelog.recall import candidate_set, postings_cache
from lorelog.recall.candidate_set import CandidateCache
from projections import memory_queries
from projections.index import Index
from projections.match import GLOBAL

VIEW = ((GLOBAL,), ())


@pytest.fixture
def index(machine):
    machine("status")
    with closing(Index(machine.paths.index, None)) as index:
        yield index


def save(machine, title):
    return machine.save(title, "", "--global")


def titles_with(index, cache, word):
    index.refresh()
    one = cache.of(VIEW)
    positions = one.selection.keys[one.slots_with(word)].tolist()
    return [memory.title for memory in memory_queries.at_positions(index, positions)]


def test_postings_follow_saving_retracting_and_erasing(machine, index):
    cache = CandidateCache(index)
    assert titles_with(index, cache, "retry") == []
    first, second = save(machine, "Retry uploads"), save(machine, "Payments are retried")
    assert titles_with(index, cache, "retries") == ["Retry uploads", "Payments are retried"]
    save(machine, "Never retry a refund")
    machine("recall", "retract", first)
    assert titles_with(index, cache, "retry") == ["Payments are retried", "Never retry a refund"]
    machine("erase", second, "--yes")
    assert titles_with(index, cache, "retry") == ["Never retry a refund"]


def test_after_a_restore_a_position_does_not_keep_its_old_words(machine, index, tmp_path):
    cache = CandidateCache(index)
    save(machine, "Invoices are rounded")
    machine("ledger", "backup", tmp_path / "backup.db")
    save(machine, "Flamingos are pink")
    assert titles_with(index, cache, "flamingo") == ["Flamingos are pink"]
    machine("ledger", "restore", tmp_path / "backup.db", "--yes")
    save(machine, "Herons are grey")
    save(machine, "Storks are white")
    assert titles_with(index, cache, "flamingo") == []


def test_lists_that_do_not_fit_are_made_again(machine, index, monkeypatch):
    monkeypatch.setattr(postings_cache, "_MOST_KEPT", 150)
    cache = CandidateCache(index)
    save(machine, "Flamingos are pink")
    for word in ("flamingo", "pink", "flamingo"):
        assert titles_with(index, cache, word) == ["Flamingos are pink"]


def test_a_prompt_lists_nothing_that_was_prepared(machine, index, tmp_path, monkeypatch):
    monkeypatch.setattr(candidate_set, "_LONG_POSTING_LIST", 10)
    memories = ({"kind": "lesson", "title": f"Shard {100 + n} has a replica"} for n in range(20))
    (tmp_path / "shards.jsonl").write_text("\n".join(map(json.dumps, memories)))
    machine("import", "jsonl", tmp_path / "shards.jsonl")
    cache = CandidateCache(index)
    view = (tuple(project for (project,) in index.rows("SELECT project FROM memories LIMIT 1")), ())
    cache.expect(view)
    while cache.prepare():
        pass
    monkeypatch.delattr(memory_queries, "listed_positions")
    monkeypatch.delattr(memory_queries, "listed_matches")
    assert len(cache.of(view).slots_with("replicas")) == 20
