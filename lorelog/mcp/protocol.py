"""Implements what a tool server needs of MCP over stdio, both with a handshake and stateless.

The official SDK takes about a second to import. Codex waits only that long for a server, and then
sends its first request without our tools. The tests hold this module to the SDK's client.
"""

from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import msgspec

from lorelog import __version__
from lorelog.text.jsonl import LONGEST_LINE, NotJson, UnreadableRecord, parse

WITH_HANDSHAKE = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
STATELESS = ("2026-07-28",)

_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_IDENTITY = {"name": "lorelog", "version": __version__}
_CAPABILITIES = {"tools": {"listChanged": False}}
_UNCACHED = {"cacheScope": "private", "ttlMs": 0}

Json = dict[str, Any]


class Parameters(msgspec.Struct, rename={"meta": "_meta", "version": "protocolVersion"}):
    meta: Json | None = None
    version: str = ""
    name: str = ""
    arguments: Json | None = None


class RpcRequest(msgspec.Struct):
    id: int | str | None = None
    method: str = ""
    params: msgspec.Raw = msgspec.Raw(b"null")


class McpServer(msgspec.Struct, frozen=True):
    instructions: str
    tools: list[Json]
    call: Callable[[str, Json], Json]


class RpcError(Exception):
    def __init__(self, code: int, message: str, **data: object) -> None:
        self.error = {"code": code, "message": message} | ({"data": data} if data else {})


_BATCH = msgspec.json.Decoder(list[msgspec.Raw])
_REQUEST = msgspec.json.Decoder(RpcRequest)
_PARAMETERS = msgspec.json.Decoder(Parameters | None)


def serve(server: McpServer, incoming: BinaryIO, outgoing: BinaryIO) -> None:
    """Answer requests in order, until `incoming` ends."""
    for line in _lines(incoming):
        batch = _batch_in(line)
        responses = filter(None, (_respond(server, message) for message in batch or [line]))
        if sent := [{"jsonrpc": "2.0"} | response for response in responses]:
            outgoing.write(msgspec.json.encode(sent if batch else sent[0]) + b"\n")
            outgoing.flush()


def _lines(incoming: BinaryIO) -> Iterator[bytes | None]:
    """Yield the lines that are not blank, and None in place of one that is too long."""
    while line := incoming.readline(LONGEST_LINE):
        if len(line) < LONGEST_LINE:
            yield from [line] if line.strip() else []
            continue
        yield None  # Refused at once, since it may never end.
        while line and not line.endswith(b"\n"):
            line = incoming.readline(1 << 20)


def _batch_in(line: bytes | None) -> list[bytes | None]:
    """Return the messages of a JSON-RPC batch, which version 2025-03-26 allows, or else none."""
    try:
        return [bytes(message) for message in parse(_BATCH, line)]
    except UnreadableRecord:
        return []


def _respond(server: McpServer, line: bytes | None) -> Json | None:
    try:
        request = parse(_REQUEST, line)
    except UnreadableRecord as error:
        if line is None or isinstance(error, NotJson):
            return {"id": None, "error": RpcError(-32700, f"The message is {error}.").error}
        return {"id": None, "error": RpcError(-32600, f"It is no request. {error}.").error}
    if request.id is None or not request.method:  # A notification, or a response.
        return None
    try:
        parameters = parse(_PARAMETERS, bytes(request.params)) or Parameters()
        return {"id": request.id, "result": _result(server, request.method, parameters)}
    except UnreadableRecord as error:
        return {"id": request.id, "error": RpcError(-32602, str(error)).error}
    except RpcError as refusal:
        return {"id": request.id, "error": refusal.error}


def _result(server: McpServer, method: str, parameters: Parameters) -> Json:
    """Answer one method call. A request that names its version uses the stateless protocol."""
    about = {"capabilities": _CAPABILITIES, "instructions": server.instructions}
    if method == "initialize":
        agreed = parameters.version if parameters.version in WITH_HANDSHAKE else WITH_HANDSHAKE[-1]
        return about | {"protocolVersion": agreed, "serverInfo": _IDENTITY}
    version = (parameters.meta or {}).get(_VERSION_KEY)
    if version is not None and version not in STATELESS:
        raise RpcError(
            -32022, "Unsupported protocol version", supported=STATELESS, requested=version
        )
    result: Json
    if method == "tools/call":
        if parameters.name not in (names := [tool["name"] for tool in server.tools]):
            raise RpcError(
                -32602, f"Unknown tool `{parameters.name[:80]}`. Use {', '.join(names)}."
            )
        result = server.call(parameters.name, parameters.arguments or {})
    elif method == "tools/list":
        result = {"tools": server.tools, **(_UNCACHED if version else {})}
    elif method == "server/discover" and version:
        result = about | _UNCACHED | {"supportedVersions": STATELESS}
    elif method == "ping":
        result = {}
    else:
        raise RpcError(-32601, "Method not found")
    stamp = {"resultType": "complete", "_meta": {"io.modelcontextprotocol/serverInfo": _IDENTITY}}
    return result | stamp if version else result
