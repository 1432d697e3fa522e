"""A page that is parsed in parts gives what it gives when parsed whole."""

import random
import tracemalloc
from pathlib import Path

import pytest

from lorelog.text import markdown

MANUAL = Path(__file__).parents[2] / "docs"
LINES = [
    *(
        "",
        "",
        "",
        "# One",
        "Text",
        "===",
        "---",
        "```",
        "> Quote",
        "    code",
        "<div>",
        "<!--",
        "-->",
    ),
    *("- Item", "  - Inner", "2. Step", "  more", "[a](b.md) and [[c]]", "[ref]", "[ref]: d.md"),
]


def read(text):
    return markdown.blocks(text), [*markdown.links(text)]


@pytest.mark.parametrize("at_once", [1, 3, 17])
def test_the_size_of_the_parts_changes_nothing(at_once, monkeypatch):
    chance = random.Random(at_once)
    texts = ["\n".join(chance.choices(LINES, k=40)) for _ in range(300)]
    texts.append((MANUAL / "agents.md").read_text("utf-8"))
    whole = [*map(read, texts)]
    monkeypatch.setattr(markdown, "_LINES_AT_ONCE", at_once)
    assert [*map(read, texts)] == whole


def test_a_link_finds_a_definition_that_is_far_below_it():
    text = "See [this].\n\n" + "Text.\n\n" * 3_000 + "[this]: other.md"
    assert [*markdown.links(text)] == [markdown.MarkdownLink(1, "other.md", False)]


def test_the_tokens_of_a_long_page_are_not_all_held(monkeypatch):
    def peak(at_once):
        monkeypatch.setattr(markdown, "_LINES_AT_ONCE", at_once)
        tracemalloc.start()
        try:
            assert len(markdown.blocks("- An item\n" * 2_000)) == 2_000
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(100) < peak(10_000) / 3
