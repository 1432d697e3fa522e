"""The editors of JSON and TOML: an edit means what it should, and undoing it leaves no trace."""

import json
from pathlib import Path

import pytest
import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st

from lorelog.fileedit import toml_editor
from lorelog.fileedit.drafts import FileDraft
from lorelog.fileedit.json_editor import JsonText

TABLE = {"command": 'C:\\a "b" é', "args": ["x"], "tools": {"get": {"mode": "approve"}}}
quick = settings(max_examples=150, derandomize=True, database=None, deadline=None)
texts = st.text('ab"\\{}[],:é\n ', max_size=4)
values = st.recursive(
    st.none() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


def draft_of(text):
    draft = FileDraft(Path("absent"))
    draft.text, draft.receipt.created = text, False
    return draft


def spaced(value, space):
    """JSON with white space of any kind wherever it may stand."""
    if isinstance(value, dict):
        members = [f"{spaced(key, space)}:{spaced(each, space)}" for key, each in value.items()]
        return f"{space()}{{{','.join(members) or space()}}}{space()}"
    if isinstance(value, list):
        return f"{space()}[{','.join(spaced(each, space) for each in value) or space()}]{space()}"
    return space() + json.dumps(value, ensure_ascii=False) + space()


@quick
@given(
    st.dictionaries(texts, values, max_size=3), st.none() | st.lists(values, max_size=2), st.data()
)
def test_json_in_any_layout_gains_a_value_and_loses_it_byte_for_byte(document, items, data):
    if items is not None:
        document["outer"] = {"items": items}
    spaces = st.sampled_from(["", " ", "\n", "\r\n\t", "\n    "])
    original = spaced(document, lambda: data.draw(spaces))
    draft = draft_of(original)
    JsonText(draft).append(("outer", "items"), TABLE)
    assert json.loads(draft.text) == {**document, "outer": {"items": [*(items or []), TABLE]}}
    JsonText(draft).remove(("outer", "items", len(items or [])))
    assert draft.text == original


GAPS = ["", " ", "\n  ", " // a, b }\n", "\r\n// c\r\n", '/* "d" */', "\n/* e\n // f */ "]


def commented(text):
    draft = draft_of(text)
    draft.allows_comments = True
    return draft


@quick
@given(
    st.dictionaries(st.sampled_from(["a", "//b"]), values), st.lists(values, max_size=2), st.data()
)
def test_comments_outlive_an_edit_and_the_removal_of_any_neighbour(document, items, data):
    original = spaced(document | {"items": items}, lambda: data.draw(st.sampled_from(GAPS)))
    draft = commented(original)
    JsonText(draft).append(("items",), TABLE)
    assert JsonText(draft).get((), dict) == document | {"items": [*items, TABLE]}
    JsonText(draft).remove(("items", len(items)))
    assert draft.text == original

    numbers = spaced({"items": [0, 1, 2]}, lambda: data.draw(st.sampled_from(GAPS)))
    draft, position = commented(numbers), data.draw(st.integers(0, 2))
    JsonText(draft).remove(("items", position))
    assert JsonText(draft).peek(("items",)) == [n for n in range(3) if n != position]
    assert draft.text.count("/") == numbers.count("/")


def test_slashes_within_a_block_comment_need_no_line_end():
    draft = commented(original := '{"items":[\n/* e\n // f */ ]}')
    JsonText(draft).append(("items",), TABLE)
    JsonText(draft).remove(("items", 0))
    assert draft.text == original


TOML_PIECES = [
    "\n",
    "  \n",
    "# [mcp_servers.lorelog]\n",
    "[mcp_servers]\nother = { command = 'x' }\n",
    "[ mcp_servers . 'docs' ]  # mine\n  args = [\n  ['a'], # ]\n\n]\n",
    '[prompt]\ntext = """\n[mcp_servers.lorelog]\ncommand = "x"\n"""\n',
    '[[hooks.Stop]]\n"a=b".c = 1\n',
    "[[skills.config]]\npath = 'a'\n",
    "[mcp_servers.lorelog2]\n",
]


@quick
@given(st.lists(st.sampled_from(TOML_PIECES), unique=True), st.booleans())
def test_toml_gains_a_table_at_its_end_and_loses_it_byte_for_byte(pieces, finished):
    original = "".join(pieces) if finished else "".join(pieces).rstrip("\n")
    draft = draft_of(original)
    toml_editor.put_table(draft, "mcp_servers", "lorelog", TABLE)
    assert draft.text.startswith(original)
    assert tomlkit.parse(draft.text).unwrap()["mcp_servers"]["lorelog"] == TABLE
    toml_editor.put_table(draft, "mcp_servers", "lorelog", None)
    assert draft.text == original


@pytest.mark.parametrize(
    "original",
    [
        "mcp_servers = {}\n",
        "mcp_servers = { }\n",
        "mcp_servers = { docs = { command = 'x' } }  # mine\n\n[tui]\n",
        "mcp_servers={docs={command='x'},web={command='y'}}",
        "mcp_servers.docs.command = 'x'\n",
        "[mcp_servers.docs]\nenv = {\n  A = '1', # TOML 1.1\n}\n",
    ],
)
def test_servers_written_inline_or_with_dotted_keys_can_be_added_to(original):
    draft = draft_of(original)
    toml_editor.put_table(draft, "mcp_servers", "lorelog", TABLE)
    assert tomlkit.parse(draft.text).unwrap()["mcp_servers"]["lorelog"] == TABLE
    toml_editor.put_table(draft, "mcp_servers", "lorelog", None)
    assert draft.text == original
