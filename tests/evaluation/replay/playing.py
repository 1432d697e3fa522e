"""Writes a session's transcript line by line, and calls the hooks that its agent would have."""

import json
import re

from tests.evaluation.replay.scoring import Told

_SLASH_COMMAND = re.compile(r"<command-name>(/[^<]+)</command-name>")
_CODEX_COMMAND = re.compile(r'"cmd":\s*"((?:[^"\\]|\\.)*)')


def play(installation, number, lines, prompts):
    """Yields what each hook told the agent. `prompts` are the session's, by their lines."""
    records, calls, turn = [json.loads(line) for line in lines], {}, "0"
    ids = (record.get("sessionId") or (record.get("payload") or {}).get("id") for record in records)
    session, is_codex = next(filter(None, ids)), "payload" in records[0]
    name = f"rollout-{number}-{session}" if is_codex else session
    path = installation.transcripts / f"{name}.jsonl"
    tool_events = _codex_events if is_codex else _claude_events

    def hook(event, line=0, **fields):
        payload = {"session_id": session, "transcript_path": str(path)}
        payload |= {"prompt_id": turn, "turn_id": turn, **fields}
        return Told(int(number), line, event, installation.hook(event, payload))

    with path.open("a", buffering=1, encoding="utf-8") as file:
        yield hook("SessionStart", source="startup")
        for at, (line, record) in enumerate(zip(lines, records, strict=True), 1):
            if prompt := prompts.get(at):
                if turn != "0":
                    hook("Stop")
                turn = f"{number}-{at}"
                if command := _SLASH_COMMAND.search(line):
                    prompt = f"{command[1]} {prompt}"
                yield hook("UserPromptSubmit", at, prompt=prompt)
            file.write(f"{line}\n")
            for event, fields in tool_events(record, calls):
                yield hook(event, at, **fields)
    hook("Stop")
    hook("SessionEnd", reason="other")


def _claude_events(record, calls):
    content = (record.get("message") or {}).get("content")
    for block in content if isinstance(content, list) and not record.get("isSidechain") else []:
        if block["type"] == "tool_use":
            yield _begin(calls, block["id"], block["name"], block["input"])
        elif block["type"] == "tool_result" and (call := calls.get(block["tool_use_id"])):
            output = _text(block.get("content"))
            if block.get("is_error"):
                yield "PostToolUseFailure", call | {"error": output}
            else:
                yield "PostToolUse", call | {"tool_response": {"stdout": output, "stderr": ""}}


def _codex_events(record, calls):
    payload = record.get("payload") or {}
    if payload.get("type") in ("function_call", "custom_tool_call"):
        name, command = payload.get("name"), payload.get("input")
        if name == "exec_command":
            found = _CODEX_COMMAND.search(payload["arguments"])
            name, command = "Bash", found and found[1].replace('\\"', '"').replace("\\n", "\n")
        if command:
            yield _begin(calls, payload["call_id"], name, {"command": command})
    elif "output" in payload and (call := calls.get(payload.get("call_id"))):
        yield "PostToolUse", call | {"tool_response": _text(payload["output"])}


def _begin(calls, id, tool, arguments):
    calls[id] = {"tool_name": tool, "tool_input": arguments, "tool_use_id": id}
    return "PreToolUse", calls[id]


def _text(content):
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content or [] if isinstance(part, dict))
