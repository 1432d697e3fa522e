"""A corrected title takes the old fact out of the body, by whichever way it comes."""

from tests.support.mcp import McpClient
from tests.support.transcripts import Claude

OLD, NEW = "Staging is on port 5433", "Staging is on port 6543"
BODY = "Connect to port 5433. It needs the VPN."


def assert_corrected(machine):
    frame = machine.hook("SessionStart", Claude(machine))
    assert f"{NEW} — It needs the VPN." in frame and "5433" not in frame


def test_on_the_command_line(machine):
    old = machine.save(OLD, BODY)
    assert "“Connect to port 5433.”" in machine.cli("recall", "edit", old, "--title", NEW)[1]
    assert_corrected(machine)
    assert machine("recall", "get", old)["body"] == BODY
    kept = machine("recall", "edit", *machine.search("staging"), "--body", BODY)
    assert machine("recall", "get", kept["id"])["body"] == BODY


def test_over_mcp(machine):
    old = machine.save(OLD, BODY)
    with McpClient(machine) as mcp:
        saved = mcp.call("memory_save", kind="lesson", title=NEW, body=BODY, supersedes=old)
    assert saved["left_out"] == ["Connect to port 5433."]
    assert_corrected(machine)


def test_in_a_wiki(machine):
    machine.save(OLD, BODY)
    machine("export", "--format", "markdown", "--out", wiki := machine.home / "wiki")
    (page,) = wiki.rglob("inbox.md")
    page.write_text(page.read_text().replace(OLD, NEW))
    assert "Connect to port 5433." in machine.cli("import", "markdown", wiki)[1]
    assert_corrected(machine)
