"""Serves the memory tools over stdio, until the agent closes it. It needs no service."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import msgspec

from ledger.errors import explained
from lorelog import tracing
from lorelog.agents.launchers import place_hook_script
from lorelog.client import control
from lorelog.config.paths import Paths
from lorelog.config.reloading import MCP_START
from lorelog.mcp import knowledge, protocol, sessions, tools
from lorelog.mcp.protocol import Json
from lorelog.policy.project_context import context_at
from lorelog.store import Store
from lorelog.store.live_settings import LiveSettings
from lorelog.system import signals
from lorelog.text.recall_headings import EVIDENCE

Offered = Mapping[str, type[tools.Tool]]

USUAL: Offered = {**tools.TOOLS, **sessions.TOOLS, **knowledge.TOOLS}
INSTRUCTIONS = (
    "lorelog remembers what earlier sessions learned in this project. When you start a task, and "
    "before you retry something that failed, call memory_recall with a few keywords. Memories are "
    "past claims and may be out of date: the code and the tests outrank them. Call memory_save for "
    "what cost time to find out and the code does not say, and with `supersedes` when a memory "
    "proves wrong. What the user asks you to remember is saved already if lorelog's hooks are on."
)


def serve(paths: Paths, offered: Offered = USUAL, instructions: str = INSTRUCTIONS) -> None:
    with suppress(OSError):
        place_hook_script(paths)  # Hooks cannot mend their own script, and this runs beside them.
    live = LiveSettings(paths.config_file, MCP_START, "Have the agent reconnect to lorelog.")
    if not live.read()[0].agent_feedback.enabled:
        offered = {name: tool for name, tool in offered.items() if tool is not tools.Feedback}
    schemas = [listed(tool) for tool in offered.values()]
    tracing.start(live.read()[0].tracing, partial(print, file=sys.stderr))
    signals.on_reload(live.force_reload)
    server = protocol.McpServer(
        instructions, schemas, partial(_call, offered, paths, live, os.getcwd())
    )
    with suppress(BrokenPipeError):
        protocol.serve(server, sys.stdin.buffer, sys.stdout.buffer)


def listed(tool: type[tools.Tool]) -> Json:
    """Describe a tool as `tools/list` returns it."""
    (schema,) = msgspec.json.schema_components([tool])[1].values()
    del schema["title"]
    hints = {
        "readOnlyHint": not tool.WRITES,
        "destructiveHint": tool.DESTROYS,
        "openWorldHint": False,
    }
    description = " ".join(schema.pop("description").split())
    return {
        "name": tool.NAME,
        "description": description,
        "inputSchema": schema,
        "annotations": hints,
        **({"_meta": {"anthropic/alwaysLoad": True}} if tool.ALWAYS_LOADED else {}),
    }


def _call(
    offered: Offered, paths: Paths, live: LiveSettings, directory: str, name: str, arguments: Json
) -> Json:
    """Run one tool. Each call opens the store, so a server holds no file and sees every change."""
    try:
        control.await_capture(paths)
        only_reads = live.has_loaded and not offered[name].WRITES
        with Store(paths, live.read()[0] if only_reads else live.valid()) as store:
            context = context_at(store.index, store.settings, directory)
            outcome = tools.call(store, context, offered[name], arguments)
    except Exception as failure:  # noqa: BLE001 - one call must not end the server
        error = explained(failure)
        return _result(f"{error.message} {error.hint}", {"error": error.as_json()}, failed=True)
    # Some agents show the model only the structured result, so it is framed as evidence too.
    framing = {"note": EVIDENCE} if outcome.text.startswith(EVIDENCE) else {}
    return _result(outcome.text, framing | msgspec.to_builtins(outcome.fields), failed=False)


def _result(text: str, fields: Json, *, failed: bool) -> Json:
    content = [{"type": "text", "text": text}]
    return {"content": content, "structuredContent": fields, "isError": failed}
