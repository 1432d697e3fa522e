"""An import that could read nothing exits 1."""

import pytest

from tests.support.other_tools import ClaudeMem, write
from tests.support.transcripts import Claude

PICTURE = "\x89PNG\0\0\0\1\n"


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("import jsonl {}/notes/a.jsonl", "notes/a.jsonl"),
        ("import markdown {}/notes", "notes/a.md"),
        ("import claude", ".claude/projects/-shop/memory/a.md"),
        ("import codex", ".codex/memories/rollout_summaries/a.md"),
        ("claude import", ".claude/projects/-shop/a.jsonl"),
        ("capture reconcile --path {}/a.jsonl", "a.jsonl"),
    ],
)
def test_nothing_but_a_bad_file_is_a_failure_each_time(machine, command, file):
    write(machine.home / file, PICTURE)
    for _ in range(2):
        assert machine(*command.format(machine.home).split(), status=1)["errors"]


def test_claude_mem_fails_until_one_row_can_be_read(machine):
    mem = ClaudeMem(machine)
    mem.observe(mem.session("s", "shop"), "Undated", created_at_epoch=None)
    assert machine("import", "claude-mem", status=1)["skipped"] == 1
    mem.prompt("s", "Why?")
    assert machine("import", "claude-mem")["prompts"]["inserted"] == 1


def test_an_empty_history_or_one_that_is_left_out_is_no_failure(machine):
    assert machine("claude", "import")["transcripts"] == 0
    write(Claude(machine).prompt("Hello").path.with_name("bad.jsonl"), PICTURE)
    machine("project", "set", "off")
    assert machine("claude", "import")["inserted"] == 0
