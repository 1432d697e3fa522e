"""Talks to `lorelog mcp` as an agent does."""

import itertools
import json
import subprocess

from lorelog.agents.launchers import mcp_command


class McpClient:
    def __init__(self, machine, cwd=None, version="2025-06-18", mode=None):
        self.process = subprocess.Popen(
            [*mcp_command(machine.paths), *["--mode", mode] * bool(mode)],
            cwd=cwd or machine.project,
            env=machine.bare_environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._ids = itertools.count()
        who = {"name": "test", "version": "1"}
        self.greeting = self.request(
            "initialize", protocolVersion=version, capabilities={}, clientInfo=who
        )
        self._send({"method": "notifications/initialized"})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.process.communicate(timeout=20)
        finally:
            self.process.kill()

    def request(self, method, **params):
        return self.response(method, **params)["result"]

    def response(self, method, **params):
        self._send({"id": next(self._ids), "method": method, "params": params})
        return json.loads(self.process.stdout.readline())

    def call(self, name, /, **arguments):
        result = self.request("tools/call", name=name, arguments=arguments)
        assert result["content"][0]["text"]
        assert result.get("isError", False) == ("error" in result["structuredContent"])
        return result["structuredContent"]

    def _send(self, message):
        print(json.dumps({"jsonrpc": "2.0"} | message), file=self.process.stdin, flush=True)
