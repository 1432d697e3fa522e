"""Finds the commands and patches in the JavaScript that Codex's `exec` tool runs."""

import json
import re

from lorelog.agents.codex import tools
from lorelog.agents.transcript import ToolCall

_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\.)*+`"""
_TOKEN = re.compile(
    rf"""\btools\.(?P<tool>\w+)\(|["']?\b(?:cmd|command)["']?\s*:\s*(?P<command>{_STRING})"""
    rf"""|["']?\bsession_id["']?\s*:\s*(?P<process>\d+)|(?P<string>{_STRING})"""
    r"""|//[^\n]*|["'`].*""",
    re.DOTALL,
)
_FOLDER = re.compile(rf"""\bworkdir["']?\s*:\s*({_STRING})""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


def calls_in(script: str) -> list[ToolCall]:
    """Return the tool calls in a script that have literal arguments. The script is never run."""
    calls, tool, folders = [], "", [*map(_value, _FOLDER.findall(script))]
    for token in _TOKEN.finditer(script):
        if token["tool"]:
            tool = token["tool"]
            if tool.startswith("mcp__"):
                calls.append(ToolCall(tool, arguments=script))
        elif token["command"] and tool in tools.SHELL_TOOLS:
            calls.append(tools.shell_call(_value(token["command"]), *folders))
        elif token["process"] and tool == tools.WRITE:
            calls.append(ToolCall(tool, arguments=json.dumps({"session_id": token["process"]})))
        elif token["string"] and token["string"].startswith("*** Begin Patch", 1):
            calls.append(tools.patch_call(_value(token["string"])))
    return calls


def _value(literal: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if code[1:] else _CONTROLS.get(code, code)

    text = _ESCAPE.sub(character, literal[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
