"""A session of each agent, written as that agent writes it. A new agent adds its class here."""

import json
import time
import uuid
from contextlib import closing

import apsw

from tests.support.more_agents import Cline, Copilot, Cursor, Qwen
from tests.support.transcripts import Claude, Codex, Transcript


def new_id():
    return uuid.uuid4().hex


class Pi(Transcript):
    AGENT, FORMAT = "pi", "pi-session"
    FOLDER = ".pi/agent/sessions/--a-project--"

    def __init__(self, machine, cwd=None, session=None):
        super().__init__(machine, cwd, session)
        self.entry("session", version=3, id=self.session, cwd=str(self.cwd))

    def entry(self, kind, **fields):
        return self.write({"type": kind, "id": new_id()[:8], "timestamp": self.now(), **fields})

    def message(self, role, text, *blocks, **fields):
        content = [{"type": "text", "text": text}, *blocks]
        return self.entry("message", message={"role": role, "content": content, **fields})

    def prompt(self, text):
        return self.message("user", text)

    def reply(self, text):
        return self.message("assistant", text)

    def shell(self, command, output="", failed=False):
        call = {"type": "toolCall", "id": new_id(), "name": "bash"}
        self.message("assistant", "", call | {"arguments": {"command": command}})
        return self.message("toolResult", output, toolCallId=call["id"], isError=failed)


class Gemini(Transcript):
    AGENT = FORMAT = "gemini"

    def __init__(self, machine, cwd=None, session=None):
        self.FOLDER = f".gemini/tmp/{(cwd or machine.project).name}/chats"
        super().__init__(machine, cwd, session)
        self.path = self.path.with_name(f"session-2026-10-01T09-30-{self.session[:8]}.jsonl")
        (self.path.parents[1] / ".project_root").write_text(str(self.cwd))
        self.write({"sessionId": self.session, "projectHash": "0" * 64, "kind": "main"})

    def message(self, kind, content):
        return {"id": new_id(), "timestamp": self.now(), "type": kind, "content": content}

    def prompt(self, text):
        return self.write(self.message("user", [{"text": text}]), {"$set": {"lastUpdated": ""}})

    def reply(self, text):
        return self.write(self.message("gemini", text))

    def shell(self, command, output="", failed=False):
        message = self.message("gemini", "")
        call = {"id": new_id(), "name": "run_shell_command", "args": {"command": command}}
        result = [{"functionResponse": {"response": {"output": self.wrapped(output, failed)}}}]
        stages = ({"status": "scheduled"}, {"status": "success", "result": result})
        return self.write(message, *(message | {"toolCalls": [call | each]} for each in stages))

    @staticmethod
    def wrapped(output, failed):
        facts = "Exit Code: 1\n" * failed + "Process Group PGID: 52"
        return f"<untrusted_context>\nOutput: {output}\n{facts}\n</untrusted_context>"


class Kiro(Transcript):
    AGENT = FORMAT = "kiro"
    FOLDER = ".kiro/sessions/cli"

    def __init__(self, machine, cwd=None, session=None):
        super().__init__(machine, cwd, session)
        self.path.touch()
        self.path.with_suffix(".json").write_text(json.dumps({"cwd": str(self.cwd)}))

    def message(self, kind, block, data, **fields):
        content = [{"kind": block, "data": data}]
        fields |= {"message_id": new_id(), "content": content}
        return self.write({"version": "v1", "kind": kind, "data": fields})

    def prompt(self, text):
        return self.message("Prompt", "text", text, meta={"timestamp": time.time()})

    def reply(self, text):
        return self.message("AssistantMessage", "text", text)

    def shell(self, command, output="", failed=False):
        call = {"toolUseId": new_id(), "name": "shell", "input": {"command": command}}
        self.message("AssistantMessage", "toolUse", call)
        told = {"exit_status": f"exit status: {int(failed)}", "stdout": output, "stderr": ""}
        result = {"content": [{"kind": "json", "data": told}], "status": "success"}
        return self.message("ToolResults", "toolResult", result | {"toolUseId": call["toolUseId"]})


class InDatabase:
    def __init__(self, machine, cwd=None, session=None):
        self.session, self.cwd = session or f"ses_{new_id()}", cwd or machine.project
        self.file = machine.folder(self.FOLDER) / self.FILE
        self.path = self.file / self.session
        self.execute(f"PRAGMA journal_mode = WAL; {self.SCHEMA}")
        self.execute(self.START, self.session, str(self.cwd), time.time())

    def execute(self, sql, *values):
        with closing(apsw.Connection(str(self.file))) as connection:
            connection.execute(sql, values).fetchall()
        return self


class OpenCode(InDatabase):
    AGENT = FORMAT = "opencode"
    FOLDER, FILE = ".local/share/opencode", "opencode.db"
    SCHEMA = """
        CREATE TABLE IF NOT EXISTS session_v2 (id, directory, time_created, parent_id);
        CREATE TABLE IF NOT EXISTS session_message
            (seq INTEGER PRIMARY KEY, id, session_id, type, time_created, time_updated, data)"""
    START = "INSERT INTO session_v2 VALUES (?, ?, CAST(? * 1000 AS INTEGER), NULL)"

    def message(self, kind, data):
        at, text = int(time.time() * 1000), data if isinstance(data, str) else json.dumps(data)
        row = (new_id(), self.session, kind, at, at, text)
        return self.execute("INSERT INTO session_message VALUES (NULL, ?, ?, ?, ?, ?, ?)", *row)

    def prompt(self, text):
        return self.message("user", {"text": text})

    def answer(self, part, time=None):
        return self.message("assistant", {"content": [part], "time": time or {"completed": 1}})

    def reply(self, text):
        return self.answer({"type": "text", "text": text})

    def shell(self, command, output="", failed=False):
        state = {"status": "completed", "input": {"command": command}}
        state |= {"content": [{"text": output}], "metadata": {"exit": int(failed)}}
        return self.answer({"type": "tool", "id": new_id(), "name": "shell", "state": state})

    def garble(self):
        return self.message("assistant", '{"content": [')


class Hermes(InDatabase):
    AGENT = FORMAT = "hermes"
    FOLDER, FILE = ".hermes", "state.db"
    SCHEMA = """
        CREATE TABLE IF NOT EXISTS sessions (id TEXT PRIMARY KEY, cwd, started_at REAL,
            source DEFAULT 'cli', parent_session_id, git_branch, ended_at REAL, end_reason);
        CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY, session_id, role, content,
            tool_calls, tool_call_id, timestamp REAL, active DEFAULT 1, compacted DEFAULT 0)"""
    START = "INSERT INTO sessions (id, cwd, started_at) VALUES (?, ?, ?)"

    def message(self, role, content, calls=None, call_id=None, active=1, compacted=0):
        row = (self.session, role, content, calls, call_id, time.time(), active, compacted)
        return self.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", *row)

    def prompt(self, text):
        return self.message("user", text)

    def reply(self, text):
        return self.message("assistant", text)

    def shell(self, command, output="", failed=False):
        function = {"name": "terminal", "arguments": json.dumps({"command": command})}
        self.message("assistant", None, json.dumps([{"id": "call", "function": function}]))
        result = {"output": output, "exit_code": int(failed), "error": None}
        return self.message("tool", json.dumps(result), call_id="call")

    def garble(self):
        return self.message("assistant", None, "[{")


_KINDS = (Claude, Codex, Pi, OpenCode, Gemini, Copilot, Cursor, Qwen, Cline, Kiro, Hermes)
SESSIONS = {kind.AGENT: kind for kind in _KINDS}
