"""What the service keeps between prompts is never out of date."""

import json
from contextlib import closing

import pytest

from lorelog.recall import candidate_set, postings_cache
from lorelog.recall.candidate_cache import CandidateCache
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


def holding(index, shelves, word):
    index.refresh()
    one = shelves.of(VIEW)
    positions = one.selection.keys[one.holding(word)].tolist()
    return [memory.title for memory in memory_queries.at_positions(index, positions)]


def test_holders_follow_saving_retracting_and_erasing(machine, index):
    shelves = CandidateCache(index)
    assert holding(index, shelves, "retry") == []
    first, second = save(machine, "Retry uploads"), save(machine, "Payments are retried")
    assert holding(index, shelves, "retries") == ["Retry uploads", "Payments are retried"]
    save(machine, "Never retry a refund")
    machine("recall", "retract", first)
    assert holding(index, shelves, "retry") == ["Payments are retried", "Never retry a refund"]
    machine("erase", second, "--yes")
    assert holding(index, shelves, "retry") == ["Never retry a refund"]


def test_after_a_restore_a_position_does_not_keep_its_old_words(machine, index, tmp_path):
    shelves = CandidateCache(index)
    save(machine, "Invoices are rounded")
    machine("ledger", "backup", tmp_path / "backup.db")
    save(machine, "Flamingos are pink")
    assert holding(index, shelves, "flamingo") == ["Flamingos are pink"]
    machine("ledger", "restore", tmp_path / "backup.db", "--yes")
    save(machine, "Herons are grey")
    save(machine, "Storks are white")
    assert holding(index, shelves, "flamingo") == []


def test_lists_that_do_not_fit_are_made_again(machine, index, monkeypatch):
    monkeypatch.setattr(postings_cache, "_MOST_KEPT", 150)
    shelves = CandidateCache(index)
    save(machine, "Flamingos are pink")
    for word in ("flamingo", "pink", "flamingo"):
        assert holding(index, shelves, word) == ["Flamingos are pink"]


def test_a_prompt_lists_nothing_that_was_prepared(machine, index, tmp_path, monkeypatch):
    monkeypatch.setattr(candidate_set, "_MANY_HOLDERS", 10)
    memories = ({"kind": "lesson", "title": f"Shard {100 + n} has a replica"} for n in range(20))
    (tmp_path / "shards.jsonl").write_text("\n".join(map(json.dumps, memories)))
    machine("import", "jsonl", tmp_path / "shards.jsonl")
    shelves = CandidateCache(index)
    view = (tuple(project for (project,) in index.rows("SELECT project FROM memories LIMIT 1")), ())
    shelves.expect(view)
    while shelves.prepare():
        pass
    monkeypatch.delattr(memory_queries, "listed_positions")
    monkeypatch.delattr(memory_queries, "listed_matches")
    assert len(shelves.of(view).holding("replicas")) == 20
