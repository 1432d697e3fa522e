"""A memory has one date, that of the user's zone, wherever it is shown."""

import json

import pytest

from tests.support.mcp import McpClient
from tests.support.other_tools import write


def run(machine, *arguments):
    out, err = machine.start(*arguments).communicate()
    return out + err


@pytest.mark.parametrize(("zone", "time"), [("CST-8", "06:00+08:00"), ("PST8", "22:00-08:00")])
def test_the_list_the_digest_the_frame_and_the_tools_agree(machine, monkeypatch, zone, time):
    machine.environment["TZ"] = zone
    monkeypatch.setattr(type(machine), "bare_environment", machine.bare_environment | {"TZ": zone})
    titles = {"lesson": "The staging database listens on port 5433", "summary": "Moved the cart"}
    lines = ({"kind": k, "title": t, "time": f"2026-03-04T{time}"} for k, t in titles.items())
    machine("import", "jsonl", write(machine.home / "a.jsonl", "\n".join(map(json.dumps, lines))))
    page = write(machine.home / "a.md", "---\ndate: 2026-03-04\n---\n- Rates are cached")
    run(machine, "import", "markdown", page)

    assert run(machine, "recall", "list").count("2026-03-04") == 3
    with McpClient(machine) as agent:
        found = agent.request("tools/call", name="memory_search", arguments={"query": "staging"})
    assert "2026-03-04" in found["content"][0]["text"]
    prompt = "Which port does the staging database listen on?"
    assert "2026-03-04" in machine.hook("UserPromptSubmit", prompt=prompt)
    assert "(2026-03-04): Moved the cart" in machine.hook("SessionStart")
