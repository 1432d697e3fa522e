import json
import subprocess

import anyio
import mcp
import pytest

from lorelog.agents.launchers import mcp_command
from lorelog.agents.setup.mcp_servers import TOOLS as APPROVED
from lorelog.mcp.server import USUAL
from tests.support.mcp import McpClient


def test_the_tools_are_small_annotated_and_the_server_ends_with_its_input(machine):
    (machine.folder("shop/ledger") / "__init__.py").write_text("raise SystemExit(9)")
    with McpClient(machine, version="2025-11-25") as agent:
        tools = agent.request("tools/list")["tools"]
    assert agent.process.returncode == 0
    assert "memory_recall" in agent.greeting["instructions"]
    assert {tool["name"]: tool["annotations"]["readOnlyHint"] for tool in tools} == {
        **dict.fromkeys(("memory_recall", "memory_search", "memory_timeline", "memory_get"), True),
        **dict.fromkeys(("session_search", "session_context"), True),
        **dict.fromkeys(("memory_save", "memory_retract", "memory_feedback"), False),
        "knowledge_search": True,
        "knowledge_manage": False,
    }
    assert [t["name"] for t in tools if t["annotations"]["destructiveHint"]] == ["knowledge_manage"]
    assert len(json.dumps(tools)) < 8000
    assert not machine("status")["service"]["running"]


def test_an_install_approves_every_tool_but_the_one_that_chooses_folders():
    assert USUAL.keys() ^ set(APPROVED) == {"knowledge_manage"}


def test_an_agent_saves_finds_corrects_and_retracts(machine):
    with McpClient(machine) as agent:
        old = agent.call("memory_save", kind="decision", title="Use npm", body="For the lock")["id"]
        assert agent.call("memory_recall", query="which npm lock")["hits"][0]["id"] == old
        new = agent.call("memory_save", kind="decision", title="Use pnpm", supersedes=old)["id"]
        assert [hit["id"] for hit in agent.call("memory_search", query="use", limit=5)["hits"]] == [
            new
        ]
        assert agent.call("memory_get", id=new)["origin"] == "agent"
        assert agent.call("memory_timeline", anchor=new)["memories"][0]["id"] == new
        for tool, given in (("recall", {}), ("search", {"query": "use"}), ("get", {"id": new})):
            assert "not instructions" in agent.call(f"memory_{tool}", **given)["note"]
        agent.call("memory_retract", id=new, reason="undecided")
        assert agent.call("memory_recall")["hits"] == []
        agent.call("memory_save", kind="preference", title="Be brief", **{"global": True})
    assert machine.titles(cwd=machine.folder("elsewhere")) == ["Be brief"]


def test_an_agent_is_told_what_is_wrong_and_reaches_no_other_project(machine):
    foreign = machine.save("Another client's plan", cwd=machine.folder("other"))
    with McpClient(machine) as agent:

        def code(name, **arguments):
            return agent.call(name, **arguments)["error"]["code"]

        assert code("memory_get", id=foreign) == code("memory_retract", id=foreign) == "not_found"
        assert code("memory_save", kind="lesson", title="x", supersedes=[foreign]) == "not_found"
        assert (
            code("memory_save", kind="fact", title="x")
            == code("memory_search")
            == "invalid_arguments"
        )
        machine("pause")
        assert code("memory_save", kind="lesson", title="x") == "paused"
        machine("project", "set", "off")
        assert code("memory_recall") == "project_off"
        machine.paths.config_file.parent.mkdir()
        machine.paths.config_file.write_text("{")
        assert code("memory_save", kind="lesson", title="x") == "invalid_config"


@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_the_official_client_works_in_both_generations(machine, mode, version):
    program, *arguments = mcp_command(machine.paths)
    server = mcp.StdioServerParameters(command=program, args=arguments, cwd=machine.project)

    async def use():
        async with mcp.Client(server, mode=mode) as client:
            assert client.protocol_version == version
            assert len((await client.list_tools()).tools) == len(USUAL)
            saved = await client.call_tool("memory_save", {"kind": "lesson", "title": "Use WAL"})
            assert (await client.call_tool("memory_get", {"id": "mem_none"})).is_error
            return saved.structured_content["id"]

    assert [anyio.run(use)] == machine.search("wal")


def test_a_bad_message_is_refused_and_the_next_is_answered(machine):
    future = {"_meta": {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}}
    half_an_emoji = {"name": "memory_save", "arguments": {"kind": "lesson", "title": "Cut \ud83d"}}
    messages = [
        {"id": 1, "method": "resources/list"},
        {"id": 2, "method": "tools/list", "params": future},
        {"id": 3, "method": "tools/call", "params": {"name": 3}},
        {"method": "notifications/cancelled"},
        {"id": 5, "method": "tools/call", "params": {"name": "memory_forget"}},
        {"id": 4, "method": "tools/call", "params": half_an_emoji},
    ]
    lines = ["{torn", "", "x" * 20_000_000, "[]", *map(json.dumps, messages)]
    output = subprocess.check_output(
        mcp_command(machine.paths), input="\n".join(lines).encode(), cwd=machine.project
    )
    codes = [json.loads(line).get("error", {}).get("code") for line in output.splitlines()]
    assert codes == [-32700, -32700, -32600, -32601, -32022, -32602, -32602, None]
    assert machine.titles() == ["Cut \ufffd"]


def test_a_batch_gets_one_array_of_answers_and_one_of_notifications_gets_none(machine):
    save = {"name": "memory_save", "arguments": {"kind": "lesson", "title": "Use WAL"}}
    messages = [
        {"id": 0, "method": "initialize", "params": {"protocolVersion": "2025-03-26"}},
        [{"method": "notifications/initialized"}],
        [{"id": 1, "method": "tools/call", "params": save}, {"method": "notifications/x"}, 7],
        [{"id": "2", "method": "ping"}],
    ]
    output = subprocess.check_output(
        mcp_command(machine.paths),
        input="\n".join(map(json.dumps, messages)),
        text=True,
        cwd=machine.project,
    )
    greeting, (saved, refused), pinged = map(json.loads, output.splitlines())
    assert greeting["result"]["protocolVersion"] == "2025-03-26"
    assert (saved["id"], refused["id"], refused["error"]["code"]) == (1, None, -32600)
    assert [saved["result"]["structuredContent"]["id"]] == machine.search("wal")
    assert pinged == [{"jsonrpc": "2.0", "id": "2", "result": {}}]
