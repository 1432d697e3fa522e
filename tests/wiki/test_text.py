import zlib

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from lorelog.memory import export_file
from lorelog.text import markdown
from lorelog.wiki import escaping, pages
from lorelog.wiki.contradictions import WikiClaim, contradictions
from lorelog.wiki.pages import PageSection
from projections.memory_queries import Memory

ID = "mem_aaaaaaaaaaaaaaaa"
PIECES = (
    *("\n", "\n", "\n\n", " ", "    ", "\t", "\r", "\x00", "\u2028", "word", "é", "\\", "`", "``"),
    *("```", "~~~", "# ", "## ", "#", "---", "===", "- ", "1. ", "> ", "*", "_", "|", "|-|", "%%"),
    *("<img src=x>", "<!--", "-->", "<pre>", "![a](b)", "[a](", ")", "[[", "]]", "[a]: ", "!"),
    *("*lesson*", f"*lesson · 2026-01-01 · {ID}*", "<<<<<<< a", "=======", "[Index](index.md)"),
)
TEXTS = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
LIVE = {"html_block", "html_inline", "image"}
RENDERER = MarkdownIt("commonmark").enable("table")


def kinds_in(page):
    return {part.type for one in RENDERER.parse(page) for part in (one, *(one.children or ()))}


def memory(title, body):
    return Memory(
        0, ID, b"", "prj", "lesson", 0, "current", False, False, *[""] * 5, title, body, b""
    )


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(TEXTS, TEXTS)
def test_any_text_stays_text_on_a_page_and_is_read_back(title, body):
    title = f"T{title}"
    page = "\n\n".join(map(pages.written, [memory(title, body), memory("Next", "Its body")]))
    first, second = (content := pages.read(page)).sections
    assert (content.strays, first.id, second.title, second.body) == ([], ID, "Next", "Its body")
    assert first.fingerprint == PageSection(title=title, body=body).fingerprint

    assert not kinds_in(page) & LIVE
    assert sum(t.type == "heading_open" and t.level == 0 for t in RENDERER.parse(page)) == 2


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(TEXTS)
@example("\\\\<img src=x>")
@example("`a\nb` <img src=x> `")
@example("[a](`) <img src=x> `")
def test_any_text_stays_text_on_the_single_page(body):
    assert not kinds_in(export_file.section(memory("T", body))) & LIVE


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=2, max_size=3))
@example([("", "```\n\n## In code\n\n*lesson*\n\n## Still\n```"), ("", "")])
@example([("", "<!--"), ("", "-->"), (" #", "```sh\n# A comment\n```")])
def test_a_page_that_is_read_in_parts_gives_what_it_gives_as_a_whole(sections):
    page = "".join(f"## T{title}\n\n{body}\n\n*lesson · {ID}*\n\n" for title, body in sections)
    page = page.replace("\r", "\n").replace("\0", "")  # As in any file that is read.
    pages.parse_into(whole := pages.Content(), page)
    assert pages.read(page) == whole


def test_a_long_text_keeps_its_fingerprint_however_it_is_wrapped():
    words = [f"word{number}" for number in range(30_000)]
    expected = f"{zlib.crc32(' '.join(words).encode()):08x}"
    assert {escaping.fingerprint(gap.join(words)) for gap in (" ", "\n", " \n\n")} == {expected}


def test_ordinary_markdown_is_written_as_it_is():
    body = "Use `a<b>` and **bold** in C:\\dir.\n\n- see [[x]]\n\n```sh\n# <raw>\n```"
    assert body in pages.written(memory("user_id", body))


@pytest.mark.parametrize(
    ("one", "other", "clash"),
    [
        ("Staging listens on port 5433", "staging listens on port 5434.", True),
        ("Always squash merges", "Never squash merges", True),
        ("Tests need Docker", "Tests don't need Docker", True),
        ("We use npm for installs", "Use pnpm for installs", True),
        ("Indent with tabs, not spaces", "Indent with spaces, not tabs", True),
        ("Run migrations before the deploy", "Run migrations after the deploy", True),
        ("The cache is enabled in CI", "The cache is not disabled in CI", False),
        ("Staging listens on port 5433", "Production listens on port 5432", False),
        ("Tests need Redis", "Tests need PostgreSQL", False),
        ("Use WAL", "Use tabs", False),
    ],
)
def test_contradictions_are_claims_that_differ_in_one_telling_thing(one, other, clash):
    assert bool(contradictions([WikiClaim("a", one, ""), WikiClaim("b", "Title", other)])) == clash


def test_a_stray_carriage_return_starts_no_line():
    found = markdown.blocks("One\r\r- two\n- three")
    assert [(block.start, block.text) for block in found] == [(0, "One  - two"), (1, "three")]
