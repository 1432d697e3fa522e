"""An agent annotates its own session, is handed another agent's, and is resumed."""

import shlex

from tests.real_agents.test_memory import ANY_COMMAND


def test_a_session_is_annotated_from_within_handed_over_and_resumed(machine):
    lorelog = shlex.join(["env", f"LORELOG_HOME={machine.lorelog_home}", machine.python])
    annotate = f"{lorelog} -m lorelog session annotate --self --decision"
    ids = {}
    for agent, decision in (("claude", "Blame the wombat"), ("codex", "Blame the quokka")):
        machine.install(agent)
        prompt = f"Find the cause, {agent}."
        script = {prompt: [{"shell": f"{annotate} '{decision}'"}]}
        machine.ask(agent, prompt, script, *ANY_COMMAND[agent])
        (hit,) = machine.lorelog("session", "search", decision.split()[-1])["hits"]
        assert (hit["agent"], hit["role"]) == (agent, "annotation")
        ids[agent] = hit["session"]

    machine.lorelog("session", "context", ids["codex"], "--into", ids["claude"])
    resume = machine.lorelog("session", "open", ids["claude"])["command"]
    (request,) = machine.run(*resume, "-p", "Go on.", script={"Go on.": []}).sent("Go on.")
    assert "Find the cause, claude." in request
    assert "decision: Blame the quokka" in request
    machine.lorelog("sweep")
    hits = machine.lorelog("session", "search", "quokka")["hits"]
    assert [hit["session"] for hit in hits] == [ids["codex"]]
