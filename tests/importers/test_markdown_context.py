"""A note keeps the headings and labels that give it its meaning."""

from unittest import mock

import pytest

from lorelog.importers import markdown_notes
from tests.support.other_tools import write

PUSH = "Force-push to the main branch"
STEPS = "## Releases of the storefront\n### Rolling back\n1. Freeze the queue\n"
PORTS = "# Shop\n\n## Staging\n\n- Port is 5433\n\n## Production\n\n- Port is 5432\n"


def imported(machine, text, name="CLAUDE.md"):
    machine("import", "markdown", write(machine.home / name, text))
    found = (machine("recall", "get", hit["id"]) for hit in machine("recall", "list")["memories"])
    return sorted(f"{m['title']} | {m['body']}".removesuffix(" | ") for m in found)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"## Never\n\n- {PUSH}", [f"Never: {PUSH}"]),
        (f"# Never\n- {PUSH}", [f"Never: {PUSH}"]),
        (f"## Never\n### In Git\n- {PUSH}", [f"Never › In Git: {PUSH}"]),
        (f"## Stop! Never do this!\n- {PUSH}", [f"Stop Never do this: {PUSH}"]),
        (f"**Don't:**\n- {PUSH}\n\n**Do**\n- Rebase", ["Do: Rebase", f"Don't: {PUSH}"]),
        (f"## Git\n❌ **Don't:**\n- {PUSH}", [f"Git › ❌ Don't: {PUSH}"]),
        ("禁止：\n- 强制推送到主分支", ["禁止: 强制推送到主分支"]),
        (f"## Never\n### Git\n1. {PUSH}", [f"Never › Git | 1. {PUSH}"]),
        (f"## Git\nAvoid all this.\n\n- {PUSH}", [f"Git | Avoid all this.\n\n- {PUSH}"]),
        (
            f"## Git\n**Do:**\n- Rebase\n**Don't:**\n- {PUSH}",
            [f"Git | **Do:**\n\n- Rebase\n**Don't:**\n- {PUSH}"],
        ),
        (f"## Git\n- **Don't:**\n- {PUSH}", [f"Git | - **Don't:**\n- {PUSH}"]),
        (
            f"## Git\n**Don't:**\n- Amend\n```\nx\n```\n- {PUSH}",
            [f"Git | **Don't:**\n\n- Amend\n```\nx\n```\n\n- {PUSH}"],
        ),
        ("## Tools\n- uv\n- Python 3.12\n- git", ["Tools | - uv\n- Python 3.12\n- git"]),
        (f"## Git\nAvoid these:\n### Main\n- {PUSH}", [f"Git › Avoid these › Main: {PUSH}"]),
        ("# CLAUDE.md\nOf May 2026\n- Never push", ["Never push", "Of May 2026"]),
        (PORTS, ["Production: Port is 5432", "Staging: Port is 5433"]),
        ("## A\n- Uses TLS\n## B\n- Uses TLS", ["A: Uses TLS", "B: Uses TLS"]),
    ],
)
def test_no_note_is_parted_from_what_introduces_it(machine, text, expected):
    assert imported(machine, text) == expected


def test_the_title_of_a_page_on_one_subject_is_kept(machine):
    text = "# Staging\n## Database\n- Port is 5433"
    assert imported(machine, text, "staging.md") == ["Staging › Database: Port is 5433"]


def test_the_agent_is_told_the_prohibition_and_both_ports(machine):
    file = write(machine.home / "CLAUDE.md", f"{PORTS}\n## Never\n\n- {PUSH}\n{STEPS}")
    assert machine("import", "markdown", file, "--check")["contradictions"] == []
    machine("import", "markdown", file)
    frame = machine.hook("SessionStart")
    for note in (f"Never: {PUSH}", "Staging: Port is 5433", "Production: Port is 5432"):
        assert note in frame
    assert "Releases of the storefront › Rolling back — 1. Freeze the queue" in frame


@pytest.mark.parametrize("saved_again", [False, True])
def test_fragments_that_the_first_release_stored_are_corrected_once(machine, saved_again):
    text = f"{PORTS}\n## Never\n\n- {PUSH}\n- Skip the tests when in a hurry\n"
    file = write(machine.home / "CLAUDE.md", text)
    with mock.patch.object(markdown_notes, "_context", return_value=[]):
        machine("import", "markdown", file)
    assert PUSH in machine.titles()
    machine("recall", "retract", *machine.search("hurry"))
    if saved_again:
        write(file, f"\n{text}")
    else:
        machine("erase", *machine.search("5432"), "--yes")

    machine("import", "markdown", file)
    kept = ["Production: Port is 5432"] * saved_again
    expected = [f"Never: {PUSH}", *kept, "Staging: Port is 5433"]
    assert sorted(machine.titles()) == expected
    assert machine("import", "markdown", file)["inserted"] == 0
    machine.assert_sound()
    machine("import", "undo", "--yes")
    assert machine.files_holding(PUSH) == []
    machine("import", "markdown", file)
    assert sorted(machine.titles()) == expected
