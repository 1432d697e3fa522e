"""Serves the memory tools over stdio, until the agent closes it. It needs no service."""

import os
from contextlib import suppress
from typing import Any

import anyio
import msgspec
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from ledger.errors import LorelogError, from_os_error
from lorelog import __version__
from lorelog.capture.sites import site_at
from lorelog.config.loading import load
from lorelog.config.paths import Paths
from lorelog.launchers import place_hook_script
from lorelog.mcp import tools
from lorelog.recall.wording import EVIDENCE
from lorelog.service import client
from lorelog.store import Store

INSTRUCTIONS = (
    "lorelog remembers what earlier sessions learned in this project. When you start a task, and "
    "before you retry something that failed, call memory_recall with a few keywords. Memories are "
    "past claims and may be out of date: the code and the tests outrank them. Call memory_save for "
    "what cost time to find out and the code does not say, and with `supersedes` when a memory "
    "proves wrong. What the user asks you to remember is saved already if lorelog's hooks are on."
)


def serve(paths: Paths) -> None:
    with suppress(OSError):
        place_hook_script(paths)  # Hooks cannot mend their own script, and this runs beside them.
    anyio.run(_run, paths, os.getcwd())


async def _run(paths: Paths, directory: str) -> None:
    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listed(tool) for tool in tools.TOOLS.values()])

    async def call_tool(_: object, request: types.CallToolRequestParams) -> types.CallToolResult:
        return await anyio.to_thread.run_sync(
            _call, paths, directory, request, abandon_on_cancel=True
        )

    server: Server[Any] = Server(
        "lorelog",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _listed(tool: type[tools.Tool]) -> types.Tool:
    (schema,) = msgspec.json.schema_components([tool])[1].values()
    del schema["title"]
    return types.Tool(
        name=tool.NAME,
        description=" ".join(schema.pop("description").split()),
        input_schema=schema,
        annotations=types.ToolAnnotations(
            read_only_hint=not tool.WRITES, destructive_hint=False, open_world_hint=False
        ),
    )


def _call(
    paths: Paths, directory: str, request: types.CallToolRequestParams
) -> types.CallToolResult:
    """The store is opened for each call, so an idle server holds nothing and sees every change."""
    try:
        client.settle(paths)
        with Store(paths, load(paths.config_file, os.environ)) as store:
            site = site_at(store.index, store.settings, directory)
            outcome = tools.call(store, site, request.name, request.arguments or {})
    except (LorelogError, OSError) as failure:
        error = from_os_error(failure) if isinstance(failure, OSError) else failure
        return _result(f"{error.message} {error.hint}", {"error": error.as_json()}, failed=True)
    # Some agents show the model only the structured result, so it is framed as evidence too.
    framing = {"note": EVIDENCE} if outcome.text.startswith(EVIDENCE) else {}
    return _result(outcome.text, framing | msgspec.to_builtins(outcome.fields), failed=False)


def _result(text: str, fields: dict[str, Any], *, failed: bool) -> types.CallToolResult:
    content = types.TextContent(type="text", text=text)
    return types.CallToolResult(content=[content], structured_content=fields, is_error=failed)
