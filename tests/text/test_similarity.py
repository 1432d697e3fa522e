"""What two claims are to each other. Contradictions are in `test_contradictions.py`."""

import random

import pytest

from lorelog.text.similarity import Relation, Text, is_at_least, relation

LONG = "word " * 300


@pytest.mark.parametrize(
    ("new", "old"),
    [
        (Text("use pnpm."), Text("Use `pnpm`")),
        (Text("Use pnpm"), Text("Use pnpm", "npm broke the lock file twice in 2023.")),
        (Text("Use pnpm", "Use pnpm. Task: fix the build"), Text("Use pnpm")),
        (Text("提交前先运行测试。"), Text("提交前先运行测试")),
        (Text("ポートは５４３３です"), Text("ポートは5433です")),
        (Text("Notes", LONG), Text("Notes", LONG)),
    ],
)
def test_a_claim_that_adds_nothing_repeats(new, old):
    assert relation(new, old) is Relation.REPEATS


def test_a_claim_that_moves_a_phrase_or_adds_a_plain_word_is_the_same():
    old = Text("The mail queue is drained at midnight")
    for new in ("At midnight the mail queue is drained", "Mail queue gets drained at midnight"):
        assert relation(Text(new), old) is relation(old, Text(new)) is Relation.SAME
    assert relation(Text("Always use pnpm"), Text("Use pnpm")) is Relation.SAME


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The export job retries 3 times", "The export job retries 5 times"),
        ("The export job retries failed rows", "The export job retries 5 failed rows"),
        ("Pin the yaml parser to 1.2.1", "Pin the yaml parser to 1.1.2"),
        ("The clock offset is -5 hours", "The clock offset is 5 hours"),
        ("The clock offset is -15 minutes", "The clock offset is 15 minutes"),
        ("Run the release script with -v", "Run the release script with -V"),
        ("Write the native bindings in C++", "Write the native bindings in C#"),
        ("The pool size must be < 30 workers", "The pool size must be > 30 workers"),
        ("The billing worker retries failed jobs", "The search worker retries failed jobs"),
        ("The worker retries failed jobs", "The Stripe worker retries failed jobs"),
        ("Align table headers left", "Align table headers right"),
        ("Commit generated client code", "Don't commit generated client code"),
        ("Never commit dumps; push release tags", "Commit dumps; never push release tags"),
        ("Don't always squash merges", "Don't squash merges"),
        ("Legacy imports run nightly", "Legacy imports run nightly, disabled"),
        ("Run the linter before the unit tests", "Run the unit tests before the linter"),
        ("The gateway calls the billing service", "The billing service calls the gateway"),
        ("Copy rows from orders to archive", "Copy rows to orders from archive"),
        ("Deploy order: schema, api, worker", "Deploy order: schema, worker, api"),
        ("Mock the payment client", "Mock the payment client in tests"),
        ("Mock the payment client", "Mock the payment client when offline"),
        ("Never force-push rebased commits", "Never force-push rebased commits to release"),
        ("Restart the web worker and the cache", "Restart the web worker or the cache"),
        ("Turn the query cache on", "Turn the query cache off"),
        ("Der Import läuft nachts auf Staging", "Der Import läuft nachts nicht auf Staging"),
        ("Импорт запускается каждую ночь", "Импорт не запускается каждую ночь"),
        ("提交前运行全部测试", "不要提交前运行全部测试"),
        ("先运行测试再提交代码", "先提交代码再运行测试"),
        ("本番環境でキャッシュを使う", "本番環境でキャッシュを使わない"),
    ],
)
def test_another_number_name_negation_order_or_condition_is_not_the_same(one, other):
    for new, old in ((one, other), (other, one)):
        assert Relation.RELATED <= relation(Text(new), Text(old), closeness=1) < Relation.SAME


def test_a_difference_anywhere_in_the_body_counts():
    for one, other in (("5433", "5434"), (f"{LONG} yes", f"{LONG} no"), ("It is 5433", "")):
        assert relation(Text("Staging mail port", one), Text("Staging mail port", other)) in (
            Relation.RELATED,
            Relation.SIMILAR,
        )


def test_chinese_is_compared_by_pairs_of_characters():
    assert relation(Text("上海自来水"), Text("水来自海上")) is Relation.UNRELATED
    assert (
        relation(Text("供应商的合同三月到期"), Text("三月到期的是供应商合同")) is Relation.SIMILAR
    )


def test_closeness_in_meaning_relates_claims_that_share_no_word():
    new, old = Text("Store money as cents"), Text("Prices are integers")
    found = [relation(new, old, closeness) for closeness in (None, 0.1, 0.6, 0.95)]
    assert found == [Relation.UNRELATED, Relation.UNRELATED, Relation.RELATED, Relation.SIMILAR]


@pytest.mark.parametrize("least", [Relation.RELATED, Relation.SIMILAR, Relation.SAME])
def test_the_quick_test_agrees_with_the_whole_judgement(least):
    chance, agreed = random.Random(1), set()
    words = [f"{a}{b}ork" for a in "bcdfg" for b in "aeio"]
    for _ in range(300):
        old = chance.sample(words, chance.randint(3, 12))
        kept = old[: chance.choice([len(old), chance.randint(1, len(old))])]
        new = kept + chance.sample(words, chance.choice([0, 1, 8]))
        pair = Text(" ".join(new)), Text(" ".join(old)), chance.choice([None, 0.2, 0.6, 0.9])
        assert is_at_least(least, *pair) == (relation(*pair) >= least), pair
        agreed.add(is_at_least(least, *pair))
    assert agreed == {True, False}
