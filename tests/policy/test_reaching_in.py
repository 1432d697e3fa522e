"""A project's rules hold for what a session or a knowledge base reads of it from elsewhere."""

import pytest

from tests.support.other_tools import write
from tests.support.transcripts import Claude, Codex


@pytest.mark.parametrize("rule", ["project set off", "project set local", "pause"])
@pytest.mark.parametrize("command", ["cat ~/app/plan.txt", "cd ../app && cat plan.txt", 'cat "{}"'])
def test_a_command_that_names_a_restricted_projects_file(machine, rule, command):
    app, mine = machine.repository("app"), machine.repository("mine")
    machine(*rule.split(), cwd=app)
    session = Claude(machine, mine).prompt("Look")
    session.shell(command.format(write(app / "plan.txt", "")), "flamingo")
    session.shell(f"cat {machine.home}/other/plan.txt", "heron")
    machine("claude", "import")
    assert machine.words_held("flamingo", "heron") == {"heron"}


def test_a_codex_command_that_runs_in_a_project_that_is_off(machine):
    app = machine.repository("app")
    machine("project", "set", "off", cwd=app)
    command = {"command": ["/bin/bash", "-lc", "cat plan.txt"], "cwd": app.as_uri(), "exit_code": 0}
    Codex(machine).prompt("A heron").item(
        "CommandExecution", aggregated_output="flamingo", **command
    )
    machine("codex", "import")
    assert machine.words_held("flamingo", "heron") == {"heron"}


def test_a_knowledge_base_leaves_out_a_repository_that_is_off(machine):
    app = machine.repository("code/app")
    write(app / "docs/plan.md", "The flamingo plan")
    write(machine.home / "code/mine/plan.md", "The heron plan")
    machine("project", "set", "off", cwd=app)
    machine("knowledge", "add", "code", "--path", app.parent)
    assert machine.words_held("flamingo", "heron") == {"heron"}


def test_a_local_repositorys_documents_reach_no_remote_embedder(machine, embedder):
    server = {"kind": "ollama", "base_url": embedder.url, "model": "embed:cloud"}
    machine.search_with(backend="hybrid:mock", embeddings={"mock": server | {"allow_remote": True}})
    app = machine.repository("code/app")
    write(app / "docs/plan.md", "The flamingo plan")
    machine("project", "set", "local", cwd=app)
    machine.cli("knowledge", "add", "code", "--path", app.parent, "--wait")
    assert "flamingo" not in " ".join(embedder.texts)


def test_a_private_passage_that_spans_a_notes_sections(machine):
    text = "- A heron\n\n<private>\n\n## Pay\n\n- The flamingo earns most\n\n</private>\n"
    machine("import", "markdown", write(machine.home / "notes.md", text))
    assert machine.words_held("flamingo", "heron") == {"heron"}
