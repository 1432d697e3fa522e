"""Each file that people save gives the same result however it was saved, or names the cause."""

import codecs
import json
import textwrap
from functools import cache

import msgspec
import pytest

from identity import codes
from ledger.errors import LorelogError
from lorelog.config import loading
from lorelog.extract.filter import rules_file
from lorelog.fileedit import toml_editor
from lorelog.fileedit.drafts import FileDraft
from lorelog.fileedit.json_editor import JsonText
from lorelog.git import ignore_files
from lorelog.importers.files import read_markdown
from lorelog.sync import code_files, passphrases
from lorelog.text import times
from lorelog.text.jsonl import UnreadableRecord, parse, read_lines

KIT = codes.Code("kit", "https://relay.example.com", None, b"p" * 32, b"s" * 32)
SETTINGS = '{\n  "redaction": {"allow": ["café"]}\n}\n'
RULES = '{\n  "rules": [{"name": "café", "pattern": "a"}]\n}\n'
SAVED = {
    "marked UTF-8": lambda text: text.encode("utf-8-sig"),
    "UTF-16 with CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "no last line end": lambda text: text.rstrip("\n").encode(),
    "blank lines": lambda text: f"\n{text}\n\n".encode(),
    "trailing space": lambda text: text.replace("\n", "  \n").encode(),
}


def draft(file):
    return FileDraft(file)


def json_lines(file):
    lines = (line.data for line in read_lines(file) if line.data.strip())
    return [parse(msgspec.json.Decoder(), line) for line in lines]


def ignored(file):
    rules = ignore_files.rules_within(str(file.parent), 0, [file.name], ())
    return [name for name in ("café", "a.log", "b") if ignore_files.is_ignored(rules, name, False)]


READERS = {
    "config.json": (SETTINGS, lambda file: loading.load(file, {}).redaction.allow, ("café",)),
    "rules.json": (RULES, lambda file: rules_file.load(file).rules[0].name, "café"),
    "agent.json": (RULES, lambda file: JsonText(draft(file)).peek(("rules", 0, "name")), "café"),
    "agent.toml": (
        '[a]\nb = "café"\n',
        lambda f: toml_editor.parse(draft(f)),
        {"a": {"b": "café"}},
    ),
    "lines.jsonl": ('["café"]\n[2]\n', json_lines, [["café"], [2]]),
    "note.md": (
        "---\ntitle: café\n---\nText\n",
        lambda f: read_markdown(f).fields,
        {"title": "café"},
    ),
    "kit.txt": (code_files.kit_text(KIT, None), lambda f: code_files.open_kit(f, str), KIT),
    "passphrase": ("a café\n", passphrases.from_file, "a café"),
    ".gitignore": ("café\n*.log\n", ignored, ["café", "a.log"]),
}


@pytest.mark.parametrize("name", READERS)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, name):
    text, read, expected = READERS[name]
    for way, saved in SAVED.items():
        (file := tmp_path / name).write_bytes(saved(text))
        assert read(file) == expected, way


@pytest.mark.parametrize("name", ["config.json", "rules.json", "agent.json", "lines.jsonl"])
def test_what_is_almost_json_is_refused_with_the_habit_behind_it(tmp_path, name):
    for text, cause in {
        '{"a": 1,}': "a comma stands before the closing bracket",
        "// mine\n{}": "it has a comment",
        "```json\n{}\n```": "Markdown's ```",
        "{“a”: 1}": "quotes other than the straight double one",
    }.items():
        (file := tmp_path / name).write_text(text, "utf-8")
        with pytest.raises((LorelogError, UnreadableRecord), match=cause):
            READERS[name][1](file)


def test_a_document_given_as_json_lines_is_named_as_one(machine):
    (file := machine.home / "a.json").write_text(json.dumps([{"title": "T"}], indent=2))
    assert "`jq -c`" in machine.cli("import", "jsonl", file)[2]


@cache
def sealed_kit():
    return code_files.kit_text(KIT, "word")


@pytest.mark.parametrize(
    "copied",
    [
        lambda line: line.replace("-", "\N{EN DASH}").upper(),
        lambda line: "\u00ad\n> ".join(textwrap.wrap(line, 40, break_on_hyphens=False)),
        lambda line: line[:16] + line[16:].translate(str.maketrans("olb", "018")),
    ],
    ids=["by a word processor", "by mail", "from paper"],
)
def test_both_lines_of_a_kit_under_a_passphrase_survive_being_copied(tmp_path, copied):
    lines = [line for line in sealed_kit().splitlines() if line.startswith("lorelog-")]
    (file := tmp_path / "kit.txt").write_text("\n".join(map(copied, lines)), "utf-8")
    assert code_files.open_kit(file, lambda: "word") == KIT


def test_a_date_is_read_in_any_spelling_that_has_one_reading():
    for spelled in ("2026/10/2", "2 Oct 2026", "October 2nd, 2026", "02-OCT-2026", "2. Oct 2026"):
        assert times.iso(times.parse(spelled)) == "2026-10-02T00:00:00Z", spelled
        assert times.end_of(spelled) == times.parse_option("2026-10-03")
    assert times.iso(times.parse("Fri, 2 Oct 2026 09:30:00 +0200")) == "2026-10-02T07:30:00Z"
    assert [times.parse(text) for text in ("02/10/2026", "Oct 2026", "31 Feb 2026")] == [None] * 3
