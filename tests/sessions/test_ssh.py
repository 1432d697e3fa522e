"""Other machines, reached through a real sshd."""

import json
import shlex

import pytest

from lorelog import __version__
from tests.support.machine import LORELOG, Machine
from tests.support.sshd import sshd
from tests.support.transcripts import Claude, Codex

ORIGIN = "git@example.com:acme/shop.git"
SHELL_SYNTAX = '\'; touch pwned; echo "$(touch pwned)" `touch pwned` | tee ~/pwned && $HOME *\n#'


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Machine(tmp_path_factory.mktemp("lab"))
    clone, private = lab.repository("clone", ORIGIN), lab.repository("private")
    lab.transcripts = {
        "shared": Codex(lab, clone).prompt("Raise the retry budget for the quokka service."),
        "syntax": Claude(lab, clone).prompt(f"What does {SHELL_SYNTAX} do?"),
        "other": Claude(lab, lab.repository("other")).prompt("Another retry budget."),
        "private": Claude(lab, private).prompt("A client's retry budget."),
    }
    for transcript in lab.transcripts.values():
        lab.read(transcript)
    lab("project", "set", "local", cwd=private)
    (lab.folder(".local/bin") / "lorelog").symlink_to(LORELOG)
    (lab.home / ".bashrc").write_text("echo Welcome to the lab.; cd\n")
    variables = {name: lab.environment[name] for name in ("HOME", "LORELOG_HOME", "HF_HUB_OFFLINE")}
    with sshd(lab.folder("ssh"), variables) as lab.ssh:
        yield lab


@pytest.fixture
def here(machine, lab):
    machine.repository("shop", ORIGIN)
    machine.configure(sessions={"ssh": lab.ssh})
    machine.own = Claude(machine).prompt("Lower the retry budget.")
    machine.read(machine.own)
    return machine


def places(result):
    return [(hit["remote"], hit["session"]) for hit in result["hits"]]


def test_a_query_full_of_shell_syntax_stays_a_query(here, lab):
    found = here("session", "search", "--remote", "lab", "--", SHELL_SYNTAX)
    assert (found["match"], places(found)) == ("all", [("lab", lab.transcripts["syntax"].session)])
    assert [*lab.home.rglob("pwned"), *here.home.rglob("pwned")] == []


def test_remotes_that_cannot_answer_are_named_beside_the_hits_and_nothing_is_stored(here, lab):
    older = here.home / "older"
    usage = json.dumps({"error": {"code": "usage", "message": "No such command 'answer'."}})
    older.write_text(f'[ "$1" = --version ] && echo lorelog 0.0.1 || echo {shlex.quote(usage)}')
    remotes = {
        "lab": {},
        "stranger": {},
        "bare": {"command": "/nowhere/lorelog"},
        "old": {"host": "lab", "command": f"sh {older}"},
    }
    here.configure(sessions={"ssh": lab.ssh, "remotes": remotes})
    events = here("status")["events"], lab("status")["events"]
    found = here("session", "search", "retry", "budget", "--all-remotes", status=1)
    assert [
        (remote["remote"], remote["remote_version"], remote["error"] and remote["error"]["code"])
        for remote in found["remotes"]
    ] == [
        ("lab", __version__, None),
        ("stranger", None, "unreachable"),
        ("bare", None, "not_installed"),
        ("old", "0.0.1", "other_version"),
    ], found
    assert places(found) == [(None, here.own.session), ("lab", lab.transcripts["shared"].session)]
    assert "Permission denied" in found["remotes"][1]["error"]["message"]
    assert (here("status")["events"], lab("status")["events"]) == events
    assert here.files_holding("quokka") == []


def test_a_silent_remote_is_given_up_on(here, lab):
    remotes = {"silent": {"command": "sleep 5 #"}}
    here.configure(sessions={"ssh": lab.ssh, "remotes": remotes, "remote_seconds": 0.3})
    status, output, errors = here.cli("session", "list", "--all-remotes")
    assert (status, here.own.session in output) == (1, True)
    assert "silent did not answer" in errors and "0.3 seconds" in errors


def test_a_remote_session_is_annotated_and_read_there(here, lab):
    id = lab.transcripts["other"].session
    here("session", "annotate", id[:8], "--remote", "lab", "--outcome", "worked")
    told = here("session", "context", id, "--remote", "lab")
    assert "outcome: worked" in told["text"]
    assert told == lab("session", "context", id)
    assert here.cli("session", "context", id, "--remote", "lab", "--into", "next")[0] == 2


def test_a_local_project_is_kept_from_other_machines(lab):
    def answer(**question):
        request = json.dumps({"question": question, "place": None}).encode()
        return json.loads(lab.cli("session", "answer", stdin=request)[1])

    hits = answer(type="search", query="retry", limit=10)["answer"]["hits"]
    assert {hit["session"] for hit in hits} == {
        lab.transcripts[n].session for n in ("shared", "other")
    }
    private = lab.transcripts["private"].session
    assert answer(type="show", id=private, tier="raw")["error"]["code"] == "not_found"
    assert answer(type="search", query="x", limit=1, later=1)["error"]["code"] == "invalid_request"


def test_a_host_is_never_an_option(here):
    error = here.error("session", "search", "x", "--remote", "-oProxyCommand=touch pwned")
    assert error["code"] == "invalid_remote"
    assert here.error("session", "search", "x", "--all-remotes")["code"] == "no_remotes"
