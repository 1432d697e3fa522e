import random

import pytest

from lorelog.knowledge.chunking import LONGEST, chunks_of

PROSE = "Some words that fill a line of the paragraph.\n" * 6
PIECES = [
    "# A",
    "## B",
    "Title",
    "=====",
    "-----",
    "```",
    "~~~",
    "",
    "",
    "   ",
    "def f():",
    "    x",
    ".. function:: g()",
    "word " * 30,
    "x" * 3_000,
    "\f",
    "\u2028",
    "---",
]


def headings(path, text):
    return [chunk.heading for chunk in chunks_of(path, text)]


@pytest.mark.parametrize("path", ["a.md", "a.rst", "a.txt", "a.py", "README"])
def test_chunks_are_whole_lines_that_add_up_to_the_file(path):
    dice = random.Random(path)
    for _ in range(150):
        text = "\n".join(dice.choices(PIECES, k=dice.randint(1, 120)))
        chunks, place = list(chunks_of(path, text)), 0
        assert "".join(chunk.text for chunk in chunks).rstrip() == text.rstrip()
        for chunk in chunks:
            assert (chunk.line, text[place - 1] if place else "\n") == (
                text.count("\n", 0, place) + 1,
                "\n",
            )
            place += len(chunk.text)


def test_markdown_headings_nest_and_none_is_found_in_code_or_front_matter():
    text = "---\ntitle: x\n---\n# Deploy\n\n## Roll back ##\nText\n"
    text += "```sh\n# no heading\n```\n\nAlerts\n------\nText\n\n# Other\nText"
    assert headings("a.md", text) == ["", "Deploy > Roll back", "Deploy > Alerts", "Other"]


def test_a_rule_below_a_heading_is_no_heading_and_a_longer_fence_needs_a_longer_end():
    assert headings("a.md", "# Deploy\n---\n````\n```\n# Code\n````\n## Then\nText") == [
        "Deploy",
        "Deploy > Then",
    ]


def test_deep_headings_do_not_multiply_the_size_of_a_file():
    deep = "".join(f"{'Title ' * 20}\n{mark * 120}\n\n" for mark in "=-~^*#+:._")
    assert max(map(len, headings("a.rst", deep + "Leaf\n````\nText"))) <= 400


def test_restructured_text_takes_its_levels_from_the_order_of_its_styles():
    text = "====\nBook\n====\n\nText\n\nOne\n===\nText\n\n"
    text += ":mod:`os`\n---------\nText\n\n-----\n\nTwo\n===\nText"
    assert headings("a.rst.txt", text) == ["Book", "Book > One", "Book > One > os", "Book > Two"]


def test_a_code_block_stays_whole_and_with_the_line_that_introduces_it():
    fenced = "```\n" + "step()\n\n" * 250 + "```\n"
    assert any(fenced in c.text for c in chunks_of("a.md", f"{PROSE}\n{PROSE}\n{fenced}\n{PROSE}"))
    literal = "Run it so::\n\n" + "   step()\n\n" * 30
    assert any(
        literal in c.text for c in chunks_of("a.rst", f"{PROSE}\n" * 3 + literal + f"{PROSE}\n" * 4)
    )


def test_source_is_cut_between_definitions_which_name_the_chunks():
    body = "    step_one()\n\n    step_two()\n" * 24
    chunks = list(chunks_of("a.py", "".join(f"def task_{n}():\n{body}\n\n" for n in range(4))))
    assert [chunk.heading for chunk in chunks] == ["task_0", "task_1", "task_2", "task_3"]
    assert max(len(chunk.text) for chunk in chunks) <= LONGEST
