"""A search that the service runs for a command prints what the command would have."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lorelog.cli import recall
from lorelog.config.paths import Paths
from tests.support.machine import LORELOG, Machine, eventually
from tests.support.models import real_model
from tests.support.transcripts import Claude

IN_THE_SERVICE = [
    ["redis"],
    ["redis", "flamingo"],
    ["--json", "redis"],
    ["nothing-has-this"],
    ["--json", "--", "-rf", "", "café \udcff"],
    ["--all-projects", "redis", "--limit", "2"],
]
IN_THE_COMMAND = [
    ["--yes", "--offset", "1", "redis"],
    ["--kind", "decision", "--open", "--all", "--pool", "private", "redis"],
    ["--pinned", "--agent", "codex", "--session", "none", "redis"],
    ["--until", "2999-01-01", "--as-of", "2999-01-01", "redis"],
    ["--limit", "0", "redis"],
    [],
    ["--help"],
    ["--explain", "redis"],
    ["--project", "../blog", "redis"],
    ["--data-dir", "../other", "redis"],
    ["--config", "../other.json", "redis"],
    ["--limit", "5000", "redis"],
    ["--since", "whenever", "--json", "redis"],
]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("served"))
    machine.save("Start redis before the checkout tests", "Or they fail, café \x1b[2J and all.")
    machine.save("Sessions are kept in redis", kind="decision")
    machine.save("The blog caches pages in redis", cwd=machine.folder("blog"))
    machine.read(Claude(machine).prompt("Is redis up?").reply("No, redis is down. Café \x1b[2J"))
    machine.read(Claude(machine, cwd=machine.folder("blog")).prompt("Flush redis."))
    machine.wake()
    yield machine
    machine.stop()


def search(machine, arguments, cwd=None, group="recall", **variables):
    """Its status and output, and whether the service ran it, which spares loading click."""
    done = subprocess.run(
        [LORELOG, group, "search", *arguments],
        cwd=cwd or machine.project,
        env=machine.environment | variables | {"PYTHONPROFILEIMPORTTIME": "1"},
        capture_output=True,
    )
    lines = done.stderr.decode().splitlines(keepends=True)
    notes = "".join(line for line in lines if not line.startswith("import time:"))
    is_delegated = not any(line.endswith(" click\n") for line in lines)
    return (done.returncode, done.stdout.decode(), notes), is_delegated


@pytest.mark.parametrize("arguments", IN_THE_SERVICE + IN_THE_COMMAND, ids=ascii)
def test_the_output_is_the_same_wherever_it_runs(served, arguments):
    expected = served.cli("recall", "search", *arguments)
    assert search(served, arguments) == (expected, arguments in IN_THE_SERVICE)


@pytest.mark.parametrize(
    "arguments",
    [*IN_THE_SERVICE, ["--by", "turn", "redis"], ["--by", "day", "redis"], ["--phrase", "redis"]],
    ids=ascii,
)
def test_so_is_that_of_a_search_of_sessions(served, arguments):
    expected = served.cli("session", "search", *arguments)
    is_plain = not {"day", "--phrase"} & set(arguments)
    assert search(served, arguments, group="session") == (expected, is_plain)


def test_every_option_is_tried_above():
    tried = {word for arguments in IN_THE_SERVICE + IN_THE_COMMAND for word in arguments}
    assert {option.opts[0] for option in recall.search.params} - tried == {"query"}


def test_callers_at_once_each_get_the_memories_of_their_own_directory(served):
    folders = [served.project, served.folder("blog")] * 2
    with ThreadPoolExecutor() as threads:
        found = [*threads.map(lambda folder: search(served, ["redis"], folder), folders)]
    assert found == [(served.cli("recall", "search", "redis", cwd=f), True) for f in folders]
    assert found[0] != found[1]


def test_the_callers_settings_apply(served):
    assert search(served, ["chekout"])[0][1] == ""
    (_, found, _), is_delegated = search(served, ["chekout"], LORELOG_RECALL_BACKEND="fuzzy")
    assert "Start redis" in found and is_delegated


@pytest.mark.parametrize("variables", [{"TZ": "XYZ-14"}, {"HOME": "/nonexistent"}], ids=str)
def test_a_caller_in_other_surroundings_searches_for_itself(served, variables):
    (_, found, _), is_delegated = search(served, ["redis"], **variables)
    assert "Start redis" in found and not is_delegated


def test_the_services_model_ranks_only_for_a_caller_that_chose_it(machine):
    machine.search_with(model_dir=real_model())
    machine.save("Invoices are rounded to whole cents")
    asked = ["--json", "how is money handled in bills"]
    alone, is_delegated = search(machine, asked)
    assert "Invoices" in alone[1] and not is_delegated
    machine.wake()
    eventually(lambda: search(machine, asked) == (alone, True))
    (_, found, _), is_delegated = search(machine, asked, LORELOG_RECALL_SEARCH_MODEL_DIR="/none")
    assert "model_missing" in found and not is_delegated


def test_the_usual_places_follow_the_platform(scratch_home, monkeypatch):
    home = scratch_home.resolve()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setattr(sys, "platform", "darwin")
    support = home / "Library/Application Support/lorelog"
    assert Paths.locate({}) == Paths(support / "config.json", support)
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setenv("XDG_DATA_HOME", "not/absolute")
    usual = Paths(home / ".config/lorelog/config.json", home / ".local/share/lorelog")
    assert Paths.locate({}) == usual
    monkeypatch.setenv("XDG_CONFIG_HOME", "/settings")
    monkeypatch.setenv("XDG_DATA_HOME", "/store")
    assert Paths.locate({}) == Paths(Path("/settings/lorelog/config.json"), Path("/store/lorelog"))


def test_a_service_does_not_answer_once_the_settings_name_another_data_directory(served, tmp_path):
    (draft := tmp_path / "config.json").write_text(f'{{"data_dir": "{tmp_path}/moved"}}')
    (tmp_path / "lorelog").symlink_to(served.paths.data)
    usual = {"LORELOG_HOME": "", "XDG_DATA_HOME": str(tmp_path)}
    assert search(served, ["redis"], **usual)[1]
    (status, found, _), is_delegated = search(served, ["redis"], LORELOG_CONFIG=str(draft), **usual)
    assert (status, found, is_delegated) == (0, "", False)
