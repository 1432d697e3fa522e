import pytest

from lorelog.agents.hook_payloads import parse_payload
from lorelog.capture import spool
from lorelog.policy import gate, permits
from tests.support.transcripts import Claude, Codex


@pytest.mark.parametrize("where", [[], ["--all-projects"]])
def test_what_happens_in_a_pause_is_never_picked_up(machine, where):
    followed = Claude(machine).prompt("Before the pause")
    machine.hook("SessionStart", followed)
    machine("pause", *where)
    assert machine("status")["paused"]
    followed.time = "2001-01-01T00:00:00Z"  # Its clock is wrong.
    followed.prompt("Remember that the flamingo is secret.")
    Codex(machine).prompt("A flamingo that no hook announced")
    machine("resume", *where)
    followed.time = None
    followed.prompt("After the pause")

    machine.stop()
    machine.paths.state.unlink()
    machine.paths.index.unlink()
    for command in (["sweep"], ["claude", "import"], ["codex", "import"]):
        machine(*command)
    assert machine.files_holding("flamingo") == []
    assert len(machine.turns("pause")) == 2


def test_a_pause_spares_other_projects_and_older_history(machine):
    history = Claude(machine).prompt("Old history")
    machine("pause")
    assert (
        machine.read(Claude(machine, machine.folder("other")).prompt("Elsewhere"))["inserted"] == 1
    )
    assert machine.read(history)["reasons"] == {"capture is paused": 1}
    machine("resume")
    assert machine.read(history)["inserted"] == 1


def test_resuming_a_project_does_not_end_a_pause_everywhere(machine):
    machine("pause", "--all-projects")
    assert machine("resume")["paused"]


@pytest.mark.parametrize(
    "rule",
    [
        [],
        ["--path", "~/clients"],
        ["--path", "~/cli*/"],
        ["--path", "~/clients/**"],
        ["--remote", "example.com/acme/*"],
        ["--remote", "git@Example.com:acme/*"],
    ],
)
def test_a_project_that_is_off_is_not_read(machine, rule):
    client = machine.repository("clients/acme", "https://example.com/acme/app.git")
    machine("project", "set", "off", *rule, cwd=client)
    transcript = Claude(machine, machine.folder("clients/acme/src")).prompt("The flamingo plan")
    Claude(machine).prompt("My own work")
    assert machine("claude", "import")["inserted"] == 1
    assert machine.files_holding("flamingo") == []
    assert (
        machine("recall", "save", "--title", "x", cwd=client, status=1)["error"]["code"]
        == "project_off"
    )

    machine("project", "set", "default", *rule, cwd=client)
    assert machine("sweep")["inserted"] == 0
    assert machine.read(transcript)["inserted"] == 1


def test_a_session_cannot_carry_a_clients_work_into_another_project(machine):
    client, mine = machine.repository("client"), machine.repository("mine")
    machine("project", "set", "off", cwd=client)
    for start, later in ((client, mine), (mine, client)):
        transcript = Claude(machine, start).prompt("Start")
        transcript.cwd = later
        machine.read(transcript.prompt("The flamingo plan"))
    assert machine.files_holding("flamingo") == []


def test_a_session_that_began_in_a_local_project_stays_local_in_another(machine):
    client, mine = machine.repository("client"), machine.repository("mine")
    machine("project", "set", "local", cwd=client)
    transcript = Claude(machine, client).prompt("Start")
    transcript.cwd = mine
    machine.read(transcript.prompt("Remember that the flamingo needs a restart."))
    events = machine("ledger", "log", "--kind", "memory")["events"]
    assert [event["scope"] for event in events] == ["device"]


def test_the_most_specific_rule_decides(machine):
    def mode(name):
        return machine("project", "show", cwd=machine.folder(name))["mode"]

    machine("project", "set", "off", "--path", "~/clients/*")
    machine("project", "set", "local", "--path", "~/clients/friendly")
    machine("project", "set", "normal", cwd=machine.folder("clients/open"))
    assert [mode(f"clients/{name}") for name in ("other", "friendly", "open")] == [
        "off",
        "local",
        "normal",
    ]
    assert mode("clientside") == "normal"


def test_with_opt_in_only_chosen_projects_are_read(machine):
    machine.configure(capture={"opt_in": True})
    transcript = Claude(machine).prompt("Hello there")
    assert machine.read(transcript)["inserted"] == 0
    machine("project", "set", "normal")
    assert machine.read(transcript)["inserted"] == 1


def test_nothing_learned_in_a_local_project_can_leave_the_device(machine):
    machine("project", "set", "local")
    machine.save("Saved by hand")
    machine.read(Claude(machine).prompt("In every project, remember that I sign my commits."))
    assert [event["scope"] for event in machine("ledger", "log", "--kind", "memory")["events"]] == [
        "device"
    ] * 2


@pytest.mark.parametrize("rule", [[], ["--path", "~/sho*"]])
@pytest.mark.parametrize("mishap", ["no service", "cursors lost"])
def test_switching_a_project_on_does_not_let_in_what_it_did_while_off(machine, rule, mishap):
    transcript = Claude(machine).prompt("Work before")
    spool.leave(machine.paths.spool, parse_payload("claude", machine.payload("Stop", transcript)))
    machine("sweep")
    machine("project", "set", "off", *rule)
    transcript.prompt("The flamingo plan")
    if mishap == "cursors lost":
        machine("sweep")
        machine.paths.state.unlink()
    machine("project", "set", "default", *rule)
    transcript.prompt("Work after")
    machine("sweep")
    assert machine.files_holding("flamingo") == []
    assert len(machine.turns("work")) == 2
    assert machine.read(transcript)["inserted"] == 1


def test_a_paused_session_stays_paused_in_another_repository(machine):
    paused, other = machine.repository("paused"), machine.repository("other")
    transcript = Claude(machine, paused).prompt("Start")
    machine.read(transcript)
    machine("pause", cwd=paused)
    transcript.cwd = other
    transcript.prompt("The flamingo plan")
    machine("resume", cwd=paused)
    machine.read(transcript.prompt("Afterwards"))
    assert machine.files_holding("flamingo") == []
    assert machine.turns("afterwards", cwd=other)


@pytest.mark.parametrize("part", ["folder", "worktree", "remote"])
def test_what_is_learned_in_a_local_part_of_a_project_stays_on_the_device(machine, part):
    cwd = app = machine.repository("app", "https://example.com/acme/app.git")
    if part == "folder":
        cwd, rule = machine.folder("app/secret"), ["--path", "~/app/secret"]
    elif part == "worktree":
        cwd, rule = machine.home / "clients/app", ["--path", "~/clients/*"]
        machine.git(app, "worktree", "add", "-q", cwd)
    else:
        machine.configure(projects={"join_by_remote": False})
        rule = ["--remote", "example.com/acme/*"]
    machine("project", "set", "local", *rule)
    machine.read(Claude(machine, cwd).prompt("Remember that the flamingo needs a restart."))
    machine.read(Claude(machine, machine.home).prompt("Remember that my dotfiles are in Git."))
    events = machine("ledger", "log", "--kind", "memory")["events"]
    assert [event["scope"] for event in events] == ["personal", "device"]
    with machine.store() as store:
        assert permits.withheld_projects(store, gate.DEVICES) == {
            machine("project", "show", cwd=cwd)["id"]
        }


def test_a_folder_that_is_off_leaves_the_rest_of_its_project_alone(machine):
    app = machine.repository("app")
    machine("project", "set", "off", "--path", machine.folder("app/secret"))
    machine("project", "set", "local", "--path", "~/clients/*")
    machine.read(Claude(machine, app).prompt("Remember that the gateway needs a restart."))
    assert machine("ledger", "log", "--kind", "memory")["events"][0]["scope"] == "personal"


@pytest.mark.parametrize("change", ["renamed", "first remote", "git init"])
def test_a_project_that_was_off_from_the_start_stays_off_as_it_changes(machine, change):
    client = machine.folder("acme") if change == "git init" else machine.repository("acme")
    machine("project", "set", "off", cwd=client)
    if change == "renamed":
        client = client.rename(client.with_name("acme-2"))
    elif change == "first remote":
        machine.git(client, "remote", "add", "origin", "https://example.com/acme/app.git")
    else:
        machine.git(client, "init", "-q")
    transcript = Claude(machine, client).prompt("The flamingo plan")
    assert machine.read(transcript)["reasons"] == {"its project is off": 1}
    assert machine("project", "list")["projects"] == []

    machine("project", "set", "default", cwd=client)
    assert machine.read(transcript)["inserted"] == 1


@pytest.mark.parametrize(
    "host", ["https://example.com", "https://example.com/", "git@example.com", "example.com:2222/*"]
)
def test_a_rule_can_name_a_whole_host(machine, host):
    client = machine.repository("acme", "https://example.com/acme/app.git")
    machine("project", "set", "off", "--remote", host)
    assert machine("project", "show", cwd=client)["mode"] == "off"


def step_into(machine, start, folder):
    transcript = Claude(machine, start).prompt("Start")
    transcript.cwd = folder
    machine.read(transcript.prompt("Remember that the flamingo needs a restart."))


def test_a_mere_folder_that_is_local_stays_local_for_a_session_that_steps_in(machine):
    machine("project", "set", "local", "--path", "~/clients/*")
    step_into(machine, machine.repository("mine"), machine.folder("clients/notes"))
    hits = machine("recall", "search", "flamingo", "--all-projects")["hits"]
    assert {machine("recall", "get", hit["id"])["scope"] for hit in hits} == {"device"}


def test_with_opt_in_a_mere_folder_is_left_out_only_by_a_rule(machine):
    machine.configure(capture={"opt_in": True})
    machine("project", "set", "normal", cwd=(mine := machine.repository("mine")))
    machine("project", "set", "off", "--path", "~/clients/*")
    step_into(machine, mine, machine.folder("clients/notes"))
    assert machine.files_holding("flamingo") == []
    step_into(machine, mine, machine.folder("scratch"))
    assert machine.turns("flamingo", cwd=mine)


@pytest.mark.parametrize("paused", ["a mere folder", "a repository, from a local one"])
def test_a_session_that_steps_into_a_paused_project_is_not_recorded_there(machine, paused):
    mine = machine.repository("mine")
    if paused == "a mere folder":
        folder = machine.folder("notes")
    else:
        folder = machine.repository("notes")
        machine("project", "set", "local", cwd=mine)
    machine("pause", cwd=folder)
    step_into(machine, mine, folder)
    assert machine.files_holding("flamingo") == []
    assert machine.turns("start", cwd=mine)


@pytest.mark.parametrize("change", ["renamed", "first remote"])
@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("mode", ["off", "local"])
def test_erasing_a_project_leaves_its_mode_as_it_is(machine, change, named, mode):
    client = machine.repository("acme")
    machine.save("Early work", cwd=client)
    if change == "renamed":
        places = [client := client.rename(client.with_name("acme-2"))]
    else:
        machine.git(client, "remote", "add", "origin", remote := "https://example.com/acme/app.git")
        places = [client, machine.repository("clone", remote)]
    machine.save("Later work", cwd=client)
    id = machine("project", "show", cwd=client)["id"]
    machine("project", "set", mode, *(["--project", id] if named else []), cwd=client)
    machine("erase", "--project", id, "--yes")
    assert {machine("project", "show", cwd=place)["mode"] for place in places} == {mode}


@pytest.mark.parametrize("change", ["renamed", "remote"])
def test_erasing_a_project_leaves_its_pauses_and_what_it_forbids(machine, change):
    client = machine.repository("acme")
    machine.save("Early work", cwd=client)
    if change == "renamed":
        client = client.rename(client.with_name("acme-2"))
    else:
        machine.git(client, "remote", "add", "origin", "https://example.com/acme/app.git")
    machine.save("Later work", cwd=client)
    machine("project", "forbid", "openai", cwd=client)
    machine("pause", cwd=client)
    before = machine("project", "show", cwd=client)
    machine("erase", "--project", before["id"], "--yes")

    after = machine("project", "show", cwd=client)
    assert after["id"] != before["id"] and after["paused"]
    assert machine("project", "forbid", "codexcli", cwd=client)["forbidden"] == [
        "codexcli",
        "openai",
    ]
    machine("resume", cwd=client)
    assert not machine("project", "show", cwd=client)["paused"]


def test_erasing_a_project_that_is_on_again_does_not_switch_it_off(machine):
    machine("project", "set", "off")
    machine("project", "set", "default")
    machine("erase", "--project", machine("project", "show")["id"], "--yes")
    assert machine("project", "show")["mode"] == "normal"
