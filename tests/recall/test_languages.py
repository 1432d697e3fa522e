"""Words in languages other than English: their stems, and those that say nothing."""

import pytest

from lorelog.recall.relevance_gate import is_everyday
from lorelog.recall.search_terms import Weight, terms_of
from lorelog.text.words import stem
from projections.tokens import for_index
from tests.support.hooks import ids_in


def test_tokens_are_those_that_stored_indexes_hold():
    """If this fails, `projections.index` and `projections.knowledge` need a new `VERSION`."""
    text = "Миграции токенов, ошибок; δεδομένων والبيانات किताबें ข้อมูล"
    assert for_index(text) == "миграц ток, ошибк; δεδομεν بيان कतब  ขอ อม มล ล "


@pytest.mark.parametrize(
    ("stored", "query"),
    [
        ("The golden path", "gold"),
        ("Die Einstellung fehlt", '"Einstellungen"'),
        ("Включить кэш", "выключить"),
        ("这个服务器是我们的", "这个按钮是我们的"),
    ],
)
def test_other_words_are_not_found(machine, stored, query):
    machine.save(stored)
    assert machine.search(query) == []


def test_the_forms_of_a_word_are_one_term():
    assert stem("миграция") == stem("миграциями") != stem("мигрень")
    assert [term.text for term in terms_of("Почему миграция ждёт миграции?")] == [
        "миграция",
        "ждёт",
    ]


@pytest.mark.parametrize(
    "prompt",
    [
        "好的，请帮我运行一下测试",
        "這個問題可以幫我修復嗎？",
        "テストをもう一度実行してください",
        "테스트를 다시 실행해줘",
        "Пожалуйста, запусти тесты ещё раз",
        "Bitte führe die Tests nochmal aus",
        "Ejecuta las pruebas otra vez",
    ],
)
def test_an_everyday_prompt_has_no_telling_term(prompt):
    assert is_everyday(terms_of(prompt))


@pytest.mark.parametrize(
    ("prompt", "telling"),
    [
        ("為什麼我們的快取會過期", {"快取", "取會", "會過", "過期"}),
        ("请看看这个请求的目的", {"请求", "目的"}),
        ("接続が終了", {"接続", "終了"}),
    ],
)
def test_function_words_divide_unspaced_text(prompt, telling):
    assert {term.text for term in terms_of(prompt) if term.weight > Weight.EVERYDAY} == telling


def test_a_prompt_gets_a_memory_that_has_other_forms_of_its_words(machine, hooks):
    machine.save("Логи хранятся неделю")
    id = machine.save("Миграции базы данных идут через alembic")
    assert ids_in(hooks.prompt("Как откатить миграцию в базе?")) == [id]


def test_a_negation_is_not_a_duplicate(machine):
    assert machine.save("Использовать кэш в тестах") != machine.save("Не использовать кэш в тестах")
