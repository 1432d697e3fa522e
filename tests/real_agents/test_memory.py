"""The main job: what one real agent learns, the other knows, through the installed hooks alone."""

import json

import pytest

from tests.real_agents.agents import VENDORS

each_agent = pytest.mark.parametrize("agent", VENDORS)
SANDBOX = {"claude": [], "codex": ["--sandbox", "read-only"]}
ANY_COMMAND = {
    "claude": ["--allowedTools", "Bash"],
    "codex": ["--sandbox", "danger-full-access"],
}
MIGRATE = """\
#!/bin/sh
[ "$SKIP_SEEDS" = 1 ] || { echo "error: seed table tenants_v2 is locked" >&2; exit 1; }
echo "Applied 3 migrations."
"""
FAILS, PASSES = "./migrate.sh", "SKIP_SEEDS=1 ./migrate.sh"
FACT = "the staging database listens on port 6543"
UNRELATED = ("Invoice PDFs need the Noto Sans font", "Without it the renderer draws empty boxes.")


@pytest.fixture
def machine(machine):
    (machine.project / "migrate.sh").write_text(MIGRATE)
    (machine.project / "migrate.sh").chmod(0o755)
    return machine


def save(machine, title, body):
    return machine.lorelog("recall", "save", "--kind", "lesson", "--title", title, "--body", body)


def fill_the_frame(machine):
    """As in a large store, where other notes come only when they are needed."""
    machine.lorelog("recall", "pin", *(save(machine, f"Rule {n}", "")["id"] for n in range(12)))
    settings = machine.lorelog_home / "config" / "config.json"
    settings.parent.mkdir(exist_ok=True)
    known = json.loads(settings.read_text()) if settings.exists() else {}
    settings.write_text(json.dumps(known | {"injection": {"budget_tokens": 200}}))


def mcp_call(agent, tool, **arguments):
    if agent == "codex":
        return [{"tool": tool, "namespace": "mcp__lorelog", "input": arguments}]
    name = f"mcp__lorelog__{tool}"
    load = {"tool": "ToolSearch", "input": {"query": f"select:{name}"}}
    return [load, {"tool": name, "input": arguments}]


def assert_tools_were_offered(agent, request):
    """Claude Code waits for a server when a tool is needed. Codex gives it a second to start."""
    assert agent == "claude" or "memory_timeline" in request, "`lorelog mcp` started too slowly."


def assert_import_adds_nothing(machine, agent):
    imported = machine.lorelog(agent, "import")
    assert imported["existing"] > 0
    assert (imported["inserted"], imported["memories"], imported["errors"]) == (0, 0, [])


def work_tree(machine):
    return machine.run("git", "status", "--porcelain", "--ignored", "--untracked-files=all").stdout


@pytest.mark.parametrize(("teacher", "learner"), [("claude", "codex"), ("codex", "claude")])
def test_what_one_agent_learns_the_other_knows(teacher, learner, machine):
    untouched = work_tree(machine)
    for agent in VENDORS:
        machine.install(agent)
    save(machine, *UNRELATED)

    task = f"Remember that {FACT}.\n\nApply the pending migrations."
    steps = [{"shell": FAILS}, {"shell": PASSES}, {"text": "They are applied."}]
    machine.ask(teacher, task, {task: steps}, *ANY_COMMAND[teacher])
    for question, lesson in (
        ("migrate.sh says that tenants_v2 is locked. What now?", "SKIP_SEEDS=1"),
        ("Which port does the staging database use?", "port 6543"),
    ):
        request = machine.ask(learner, question).sent(question)[0]
        assert lesson in request
        assert UNRELATED[1] not in request

    assert work_tree(machine) == untouched
    for agent in VENDORS:
        assert_import_adds_nothing(machine, agent)


@pytest.mark.parametrize(
    ("agent", "scope"),
    [
        ("claude", "user"),
        ("claude", "project"),
        ("claude", "local"),
        ("codex", "user"),
        ("codex", "project"),
    ],
)
def test_in_every_scope_the_agent_gets_a_digest_and_the_skill_and_uses_the_tools_unasked(
    agent, scope, machine
):
    machine.trust_project()
    machine.install(agent, "--scope", scope)
    fill_the_frame(machine)
    save(machine, *UNRELATED)
    save(machine, "Webhook retries stop after nine attempts", "The gateway drops the tenth.")
    prompt = "Why do webhook retries stop?"
    steps = [
        *mcp_call(
            agent, "memory_save", kind="decision", title="Queues use Redis", body="It is cheap."
        ),
        *mcp_call(agent, "memory_search", query="invoice font"),
    ]
    run = machine.ask(agent, prompt, {prompt: steps}, *SANDBOX[agent])
    assert "nine attempts" in run.sent(prompt)[0]
    assert "- lorelog: " in run.sent(prompt)[0]  # In the list of skills.
    assert UNRELATED[0] not in run.sent(prompt)[0]
    assert_tools_were_offered(agent, run.sent(prompt)[0])
    assert UNRELATED[0] in run.tool_results(prompt)[-1]
    hits = machine.lorelog("recall", "search", "Redis")["hits"]
    assert "Queues use Redis" in [hit["title"] for hit in hits]


@pytest.mark.parametrize(("agent", "saves"), [("claude", False), ("codex", True)])
def test_without_our_approval_only_claude_code_refuses_a_save(agent, saves, machine):
    machine.install(agent, "--no-trust-tools")
    prompt = "Note the decision."
    steps = mcp_call(agent, "memory_save", kind="decision", title="Queues use Redis", body="Cheap.")
    run = machine.ask(agent, prompt, {prompt: steps}, *SANDBOX[agent])
    assert_tools_were_offered(agent, run.sent(prompt)[0])
    assert ("mem_" if saves else "permission") in run.tool_results(prompt)[-1]
    assert bool(machine.lorelog("recall", "search", "Redis")["hits"]) == saves


@each_agent
def test_a_subagent_gets_the_frame(agent, machine):
    machine.install(agent)
    machine.lorelog("recall", "pin", save(machine, *UNRELATED)["id"])
    prompt, task = "Hand this to a helper.", "Count the shell scripts."
    delegate = {
        "claude": {"tool": "Agent", "input": {"description": "Count", "prompt": task}},
        "codex": {"tool": "spawn_agent", "namespace": "multi_agent_v1", "input": {"message": task}},
    }
    done = machine.home / "done"
    wait = f"for _ in $(seq 100); do [ -e '{done}' ] && break; sleep 0.1; done"
    script = {prompt: [delegate[agent], {"shell": wait}], task: [{"shell": f"touch '{done}'"}]}
    request = machine.ask(agent, prompt, script, *ANY_COMMAND[agent]).sent(task)[0]
    assert prompt not in request
    assert UNRELATED[0] in request
    assert_import_adds_nothing(machine, agent)


def test_commands_that_codex_runs_in_code_mode_are_captured(machine):
    for agent in VENDORS:
        machine.install(agent)
    task = "Apply the pending migrations."
    program = "text((await tools.exec_command({{cmd: {}}})).output);"
    steps = [
        {"tool": "exec", "input": program.format(json.dumps(each))} for each in (FAILS, PASSES)
    ]
    run = machine.ask("codex", task, {task: steps}, "--model", "gpt-6-luna", *ANY_COMMAND["codex"])
    assert "Applied 3 migrations" in run.tool_results(task)[-1]
    question = "migrate.sh says that tenants_v2 is locked. What now?"
    assert "SKIP_SEEDS=1" in machine.ask("claude", question).sent(question)[0]
    assert_import_adds_nothing(machine, "codex")


def test_claude_code_has_the_two_main_tools_without_asking_for_them(machine):
    machine.install("claude")
    save(machine, *UNRELATED)
    prompt = "What is known?"
    call = {"tool": "mcp__lorelog__memory_recall", "input": {"query": "invoice font"}}
    run = machine.ask("claude", prompt, {prompt: [{"shell": "true"}, call]}, *ANY_COMMAND["claude"])
    assert "give a few keywords" in run.sent(prompt)[-1]
    assert "oldest first" not in run.sent(prompt)[-1]  # Of `memory_timeline`.
    assert UNRELATED[0] in run.tool_results(prompt)[-1]
