"""An import does little work for the memories that nobody has edited."""

import json

import pytest

from lorelog.memory import answer_cache
from lorelog.text import markdown
from lorelog.wiki import contradictions
from tests.support.other_tools import write
from tests.wiki.test_round_trip import Wiki, actions


@pytest.fixture
def wiki(machine):
    titles = [f"Service s{number} listens on port {5000 + number}" for number in range(300)]
    titles.append("Service s7 listens on port 80")
    lines = (json.dumps({"kind": "lesson", "title": title}) for title in titles)
    machine("import", "jsonl", write(machine.home / "many.jsonl", "\n".join(lines)))
    (wiki := Wiki(machine)).export()
    return wiki


def spy_on(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given[0]) or real(*given))
    return calls


def clashes(report):
    return sorted(sorted((c["one_says"], c["other_says"])) for c in report["contradictions"])


def cached(machine):
    with machine.store() as store:
        return len(answer_cache._load(store))


def test_a_later_import_parses_only_new_and_disputed_memories(machine, wiki, monkeypatch):
    known = ["Service s7 listens on port 5007", "Service s7 listens on port 80"]
    assert clashes(wiki.read_in()) == [known]
    machine.save("Service s8 listens on port 81")
    new = ["Service s8 listens on port 5008", "Service s8 listens on port 81"]
    parsed = spy_on(monkeypatch, contradictions, "parse_claim")
    assert clashes(wiki.read_in()) == [known, new]
    assert set(filter(None, parsed)) == {*known, *new}

    wiki.cut("inbox.md", known[1])
    assert clashes(wiki.read_in("--dry-run")) == [new]


def test_the_markdown_parser_sees_little_of_a_page_with_one_edit(wiki, monkeypatch):
    wiki.replace("inbox.md", "port 5100\n", "port 5100\n\nSee [this](nowhere.md).\n")
    line = wiki.text("inbox.md").split("\n").index("See [this](nowhere.md).") + 1
    parsed = spy_on(monkeypatch, markdown, "_parsed_in_parts")
    report = wiki.read_in()
    assert actions(report) == [("Service s100 listens on port 5100", "corrected")]
    assert (report["existing"], [link["line"] for link in report["broken_links"]]) == (300, [line])
    assert 0 < sum(map(len, parsed)) < 100


def test_an_erasure_clears_the_checksums(machine, wiki):
    wiki.read_in()
    assert cached(machine) == 301
    machine("erase", machine.save("To be erased"), "--yes")
    assert cached(machine) == 0


def test_checksums_are_not_saved_if_something_was_erased_meanwhile(machine, wiki, monkeypatch):
    save = answer_cache.AnswerCache.save

    def erase_and_save(cache):
        machine("erase", machine.save("To be erased"), "--yes")
        save(cache)

    monkeypatch.setattr(answer_cache.AnswerCache, "save", erase_and_save)
    wiki.read_in()
    assert cached(machine) == 0
