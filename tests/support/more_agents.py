"""A session of Copilot, Cursor, Qwen Code and Cline, written as each of them writes it."""

import json
import time
import uuid
from contextlib import closing

import apsw

from tests.support.transcripts import Transcript


def new_id():
    return str(uuid.uuid4())


class Copilot(Transcript):
    AGENT = FORMAT = "copilot"

    def __init__(self, machine, cwd=None, session=None):
        self.FOLDER = f".copilot/session-state/{(session := session or new_id())}"
        super().__init__(machine, cwd, session)
        self.path = self.path.with_name("events.jsonl")
        self.event("session.start", sessionId=session, context={"cwd": str(self.cwd)})

    def event(self, kind, **data):
        return self.write({"type": kind, "data": data, "id": new_id(), "timestamp": self.now()})

    def prompt(self, text):
        return self.event("user.message", content=text, transformedContent=f"{text} and more")

    def reply(self, text):
        return self.event("assistant.message", content=text).event("assistant.turn_end")

    def shell(self, command, output="", failed=False):
        id, shown = new_id(), f"{output}\n<shellId: 0 completed with exit code {int(failed)}>"
        self.event(
            "tool.execution_start", toolCallId=id, toolName="bash", arguments={"command": command}
        )
        result = {"content": f"{shown}\n\nAdditional guidance", "detailedContent": shown}
        return self.event("tool.execution_complete", toolCallId=id, success=True, result=result)


class Qwen(Transcript):
    AGENT = FORMAT = "qwen"
    FOLDER = ".qwen/projects/a-project/chats"

    def record(self, kind, part, **fields):
        place = {"sessionId": self.session, "cwd": str(self.cwd), "timestamp": self.now()}
        return self.write(
            {"uuid": new_id(), "type": kind, "message": {"parts": [part]}} | place | fields
        )

    def prompt(self, text):
        return self.record("user", {"text": text}, provenance="real_user")

    def reply(self, text):
        return self.record("assistant", {"text": text})

    def shell(self, command, output="", failed=False):
        call = {"id": new_id(), "name": "run_shell_command"}
        self.record("assistant", {"functionCall": call | {"args": {"command": command}}})
        result = {"resultDisplay": {"output": output, "exitCode": int(failed)}}
        return self.record("tool_result", {"functionResponse": call}, toolCallResult=result)


class Cline(Transcript):
    AGENT = FORMAT = "cline"

    def __init__(self, machine, cwd=None, session=None):
        self.FOLDER = f".cline/data/sessions/{(session := session or new_id())}"
        super().__init__(machine, cwd, session)
        self.path, self.messages = self.path.with_suffix(".messages.json"), []
        self.path.with_name(f"{session}.json").write_text(json.dumps({"cwd": str(self.cwd)}))

    def write(self, *messages):
        self.messages += messages
        self.path.write_text(json.dumps({"messages": self.messages}))
        return self

    def message(self, role, **block):
        at = time.time_ns() // 10**6
        return self.write({"id": new_id(), "role": role, "content": [block], "ts": at})

    def prompt(self, text):
        return self.message("user", type="text", text=f'<user_input mode="act">{text}</user_input>')

    def reply(self, text):
        return self.message("assistant", type="text", text=text)

    def shell(self, command, output="", failed=False):
        id, code = new_id(), "[Command exited with code 1]\n\n[stderr]\n" * failed
        self.message(
            "assistant", type="tool_use", id=id, name="run_commands", input={"commands": [command]}
        )
        step = {"query": command, "result": code + output, "success": not failed}
        return self.message("user", type="tool_result", tool_use_id=id, content=[step])

    def garble(self):
        return self.write({"role": 3})


class Cursor(Transcript):
    """A session in the editor's database. Its workspace is named in the table of headers."""

    AGENT = FORMAT = "cursor"
    FOLDER = ".config/Cursor/User/globalStorage"

    def __init__(self, machine, cwd=None, session=None):
        super().__init__(machine, cwd, session)
        self.file, self.bubbles = self.path.with_name("state.vscdb"), []
        self.path = self.file / self.session
        header = json.dumps({"workspaceIdentifier": {"uri": {"fsPath": str(self.cwd)}}})
        self.execute(
            """CREATE TABLE IF NOT EXISTS cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value);
               CREATE TABLE IF NOT EXISTS composerHeaders (composerId, workspaceId, value);
               INSERT INTO composerHeaders VALUES (?, 'abc', ?)""",
            (self.session, header),
        )

    def execute(self, sql, values=()):
        with closing(apsw.Connection(str(self.file))) as file:
            file.execute(sql, values)

    def bubble(self, value):
        self.bubbles.append({"bubbleId": (id := new_id())})
        composer = {"fullConversationHeadersOnly": self.bubbles, "lastUpdatedAt": time.time() * 1e3}
        rows = (f"bubbleId:{self.session}:{id}", value, f"composerData:{self.session}")
        self.execute(
            "INSERT INTO cursorDiskKV VALUES (?, ?), (?, ?)", (*rows, json.dumps(composer))
        )
        return self

    def message(self, kind, text="", **fields):
        return self.bubble(
            json.dumps({"type": kind, "text": text, "createdAt": self.now()} | fields)
        )

    def prompt(self, text):
        return self.message(1, text)

    def reply(self, text):
        return self.message(2, text)

    def shell(self, command, output="", failed=False):
        result = json.dumps({"output": output, "exitCode": int(failed)})
        tool = {"name": "run_terminal_cmd", "rawArgs": json.dumps({"command": command})}
        return self.message(2, toolFormerData=tool | {"result": result, "status": "completed"})

    def garble(self):
        return self.bubble('{"torn')
