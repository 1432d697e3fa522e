"""What a prompt is given, by words alone and with the real model."""

import json

import pytest

from lorelog.embedding.opening import open_model
from lorelog.recall import semantic_search
from tests.evaluation import sets
from tests.support.hooks import ids_in
from tests.support.models import real_model

REWORDINGS = [
    "The staging database listens on port 5433",
    "Staging's database is on port 5433",
    "Connect to the staging database on port 5433",
    "Port 5433 is where the staging database runs",
    "Use 5433 as the port for the staging database",
    "In the staging environment the database port is 5433",
    "Staging database port: 5433",
    "You have to use port 5433 to reach the staging database",
    "The database on staging accepts connections on port 5433",
    "5433 is the port of the staging database",
    "The staging database is served on port 5433",
    "Note that the staging database has port 5433",
    "For the staging database, the port is 5433",
    "The staging database is reachable at port 5433",
    "Point clients at port 5433 for the staging database",
    "The staging database's port number is 5433",
    "On staging, the database is exposed on port 5433",
    "The right port for the staging database is 5433",
]
OTHER_FACTS = [
    "The staging database is reset every night",
    "The staging database needs a VPN connection",
    "The staging database password is in the team vault",
    "The staging database is read-only for the analytics role",
]
_LOADED = []


@pytest.fixture
def with_model(machine, monkeypatch):
    """One model serves all of these tests."""
    machine.search_with(model_dir=real_model())
    with machine.store() as store:
        _LOADED[:] = _LOADED or [open_model(store.paths, store.settings.recall_search)]
    monkeypatch.setattr(semantic_search, "open_model", lambda *_, **__: _LOADED[0])
    return _LOADED[0]


@pytest.fixture(params=["words", "model"])
def either(request):
    return request.getfixturevalue("with_model") if request.param == "model" else None


@pytest.fixture
def digest(machine, hooks):
    sessions = map(str, range(1_000))

    def digest(prompt):
        if "LORELOG_RECALL_BACKEND" not in machine.environment:
            machine("sweep")
            hooks.lend(_LOADED[0])
        return hooks.prompt(prompt, session_id=next(sessions))

    return digest


def load(machine, titles, first_day=20_000):
    """A day apart, oldest first. Returns their IDs."""
    path = machine.home / "memories.jsonl"
    lines = (
        {"kind": "lesson", "title": title, "time": day * 86_400}
        for day, title in enumerate(titles, first_day)
    )
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    machine("import", "jsonl", path)
    ids = {memory["title"]: memory["id"] for memory in machine("recall", "list")["memories"]}
    return [ids[title] for title in titles]


def gates(machine, query, *options):
    hits = machine("recall", "search", "--explain", *options, query)["hits"]
    return {hit["id"]: hit["explain"]["gate"] for hit in hits}


def test_eighteen_rewordings_take_one_line_beside_four_other_facts(machine, either, digest):
    others, rewordings = load(machine, OTHER_FACTS), load(machine, REWORDINGS, 20_010)
    given = ids_in(digest("What should I know about the staging database?"))
    assert len(set(given) & set(rewordings)) == 1
    assert set(given) - set(rewordings) == set(others)


@pytest.mark.parametrize(
    ("old", "new", "prompt"),
    [
        (
            "Use npm to install packages",
            "Switched to pnpm to install packages",
            "Install the lodash packages with npm",
        ),
        ("Install packages with npm", "Install packages with pnpm", "npm install some packages"),
        (
            "The gateway's rate limit is 100 a minute",
            "The gateway's rate limit is 500 a minute",
            "Is the gateway's rate limit 100?",
        ),
        ("Squash the vendor commits", "Never squash the vendor commits", "squash vendor commits"),
    ],
)
def test_the_newer_fact_comes_first_and_dated(machine, either, digest, old, new, prompt):
    older, newer = load(machine, [old, new])
    lines = digest(prompt).splitlines()[1:]
    assert ids_in("\n".join(lines)) == [newer, older]
    assert "2024-10-05" in lines[0] and f"2024-10-04, see newer {newer}" in lines[1]


def test_a_change_is_brought_in_though_the_prompt_has_none_of_its_words(
    machine, with_model, digest
):
    older, newer, _ = load(machine, ["Use npm", "Switched to pnpm", "Switched to Postmark"])
    assert ids_in(digest("npm, right?"))[:2] == [newer, older]


def test_facts_that_differ_in_a_detail_keep_their_lines(machine, either, digest):
    ids = load(
        machine,
        [
            "The gateway timeout in staging is set in gateway.yml",
            "In production, the gateway timeout is always set in gateway.yml",
        ],
    )
    assert set(ids_in(digest("Where is the gateway timeout set?"))) == set(ids)


def test_a_bare_title_does_not_join_two_memories_whose_bodies_differ(machine, either, digest):
    ids = {machine.save("The staging mail port", body) for body in ("It is 2525", "It is 587")}
    machine.save("The staging mail port")
    assert ids <= set(ids_in(digest("What is the staging mail port?")))


def test_one_memory_is_recalled_in_other_words_and_not_by_a_word_in_common(
    machine, with_model, digest
):
    (id,) = load(
        machine, ["Store money as integer cents, to avoid rounding errors in the database"]
    )
    assert ids_in(digest("Should currency amounts be floats or whole numbers?")) == [id]
    for prompt in ("Add an index to the database", "Make a store locator", "Fix the errors"):
        assert digest(prompt) == ""


def test_a_question_is_understood_at_either_end_of_a_pasted_log(machine, with_model, digest):
    id, _ = load(
        machine, ["Kafka consumers need a heartbeat under three seconds", "Logs rotate daily"]
    )
    log = "".join(f"2026-10-01 worker{n % 7} INFO GET /orders/{n} 200\n" for n in range(5_000))
    question = "Why does the kafka heartbeat time out?"
    assert ids_in(digest(f"{question}\n{log}")) == ids_in(digest(f"{log}{question}")) == [id]
    assert digest(f"Why is the font so small?\n{log}") == ""
    error = "2026-10-01 ERROR CommitFailedError: the kafka consumer missed its heartbeat\n"
    assert ids_in(digest(f"What is going on here?\n{log}{error}{log[:200]}")) == [id]


def test_the_model_is_not_believed_in_a_language_that_it_cannot_read(machine, with_model, digest):
    id, _ = load(machine, ["服务器时钟偏差会导致令牌过期", "Сервер падает ночью"])
    assert ids_in(digest("为什么令牌总是过期？")) == [id]
    assert digest("请把页面的标题改成红色") == digest("Поменяй цвет кнопки") == ""


def test_the_gate_finds_most_answers_and_is_quiet_otherwise(machine, hooks, with_model, digest):
    documents, queries = sets.shop()
    ids = {d["id"]: machine.save(d["title"], d["text"]) for d in documents}
    digest("warm up")

    def given(prompt):
        return ids_in(hooks.prompt(prompt, session_id=prompt))

    answered = [ids[query["relevant"][0]] in given(query["text"]) for query in queries]
    names = ("everyday.txt", "unanswered.txt")
    noise = [bool(given(line)) for name in names for line in sets.lines_of(sets.SAMPLES / name)]
    assert sum(answered) >= 0.8 * len(answered)
    assert sum(noise) <= 0.08 * len(noise)


def test_explain_agrees_with_the_hook_and_gives_each_reason(machine, either, digest):
    first, second, weak, muted, hidden = load(
        machine,
        [
            *REWORDINGS[:2],
            "The port of Rotterdam delays our parcels by a week",
            "The staging database port is firewalled",
            "The staging database port was different once",
        ],
    )
    machine("recall", "retract", hidden)
    machine("recall", "feedback", muted, "wrong")
    prompt = "Which port does the staging database listen on?"
    verdicts = gates(machine, prompt, "--all")
    assert [id for id, gate in verdicts.items() if gate["passed"]] == ids_in(digest(prompt))
    assert {verdicts[first]["code"], verdicts[second]["code"]} == {"convincing", "rewording"}
    assert verdicts[weak]["code"] in (("far_behind", "too_weak") if either else ("too_few_words",))
    assert (verdicts[muted]["code"], verdicts[hidden]["code"]) == ("muted", "not_injected")
    assert verdicts[first]["relevance"] >= verdicts[first]["needed"]
    shown = machine.cli("recall", "search", "--explain", prompt)[1]
    assert "Gate passes it" in shown and "feedback ×0.51" in shown
    assert ("meaning 0." in shown) == bool(either)
