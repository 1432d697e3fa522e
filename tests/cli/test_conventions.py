import json

import click
import pytest

from lorelog import __version__
from lorelog.cli.main import lorelog
from tests.support.transcripts import Claude, fix_the_tests


def every_command(group=lorelog, above=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from every_command(command, (*above, name))
        else:
            yield (*above, name)


@pytest.mark.parametrize("command", list(every_command()), ids=" ".join)
def test_every_command_has_help_and_takes_json_and_yes(machine, command):
    status, output, _ = machine.cli(*command, "--yes", "--help")
    assert status == 0
    assert "--json" in output


def test_every_command_prints_for_people_and_neutralises_stored_text(machine):
    trick = "redis \x1b]0;owned\x07\x9b2J\u202e"
    transcript = fix_the_tests(Claude(machine)).prompt(trick)
    id = machine.save(trick, trick)
    for command in (
        *(
            ["claude", "import"],
            ["sweep"],
            ["status"],
            ["doctor"],
            ["agents"],
            ["config"],
            ["rebuild"],
        ),
        *(["recall", verb] for verb in ("list", "timeline")),
        *(["recall", verb, id] for verb in ("get", "pin", "retract", "restore")),
        *([noun, "search", "redis"] for noun in ("recall", "session")),
        *(["session", "list"], ["session", "show", transcript.session, "--full"]),
        *(
            ["project", "show"],
            ["project", "list"],
            ["project", "set", "local"],
            ["pause"],
            ["resume"],
        ),
        *(["ledger", "log"], ["ledger", "show", id], ["ledger", "verify"], ["serve", "stop"]),
        *(["recall", "get", id, "--json"], ["erase", id, "--yes"]),
    ):
        status, output, errors = machine.cli(*command)
        assert (status, bool(output)) == (0, True), command
        assert not set("\x1b\x07\x9b\u202e") & set(output + errors), command


def test_failures_exit_1_and_usage_mistakes_2(machine):
    assert machine.cli("--version")[1] == f"lorelog {__version__}\n"
    status, output, errors = machine.cli("recall", "get", "mem_none")
    assert (status, output, len(errors.splitlines())) == (1, "", 2)
    assert machine.error("recall", "get", "mem_none").keys() == {"code", "message", "hint"}
    assert machine.cli("recall", "search")[0] == machine.cli("nonsense")[0] == 2
    assert machine("recall", "search", "x", "--limit", "0", status=2)["error"]["code"] == "usage"


def test_a_search_loads_nothing_that_it_does_not_need(machine):
    machine.save("Use WAL")
    machine.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    output, imports = machine.start("recall", "search", "wal", "--json").communicate()
    assert json.loads(output)["hits"]
    for heavy in (" nacl", " rich", " mcp", " tomlkit", " aiohttp", "extract.rules", "redaction"):
        assert heavy not in imports
