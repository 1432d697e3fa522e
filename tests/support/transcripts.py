"""Writes transcripts as the agents do, a line at a time."""

import json
import uuid
from datetime import UTC, datetime


class Transcript:
    def __init__(self, machine, cwd=None, session=None):
        self.session = session or str(uuid.uuid4())
        self.cwd = cwd or machine.project
        self.path = machine.folder(self.FOLDER) / f"{self.session}.jsonl"
        self.time = None
        """Set it to date the lines that follow."""

    def write(self, *lines):
        with self.path.open("a", encoding="utf-8") as file:
            file.writelines(f"{json.dumps(line)}\n" for line in lines)
        return self

    def garble(self):
        with self.path.open("a", encoding="utf-8") as file:
            file.write('{"torn\n')
        return self

    def now(self):
        return self.time or datetime.now(UTC).isoformat().replace("+00:00", "Z")


class Claude(Transcript):
    AGENT = FORMAT = "claude"
    FOLDER = ".claude/projects/a-project"

    REPLIES = (("id", "msg_01XqT7bKd4RzWm9HcYe2NvLs"), ("model", "claude-sonnet-4-6"))
    """Set it to stand for another party."""

    def message(self, role, content, **fields):
        origin = dict(self.REPLIES) if role == "assistant" else {}
        line = {
            "parentUuid": str(uuid.uuid4()),
            "isSidechain": False,
            "type": role,
            "message": {"role": role, "content": content} | origin,
            "uuid": str(uuid.uuid4()),
            "timestamp": self.now(),
            "userType": "external",
            "cwd": str(self.cwd),
            "sessionId": self.session,
            "version": "2.1.358",
            "gitBranch": "main",
        }
        return self.write(line | fields)

    def prompt(self, text):
        return self.message("user", text, promptSource="typed", origin={"kind": "human"})

    def reply(self, text):
        return self.message("assistant", [{"type": "text", "text": text}])

    def call(self, name, **arguments):
        id = f"toolu_{uuid.uuid4().hex}"
        self.message(
            "assistant", [{"type": "tool_use", "id": id, "name": name, "input": arguments}]
        )
        return id

    def result(self, id, output, failed=False):
        block = {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}
        return self.message("user", [block], toolUseResult={"stdout": output})

    def shell(self, command, output="", failed=False):
        return self.result(self.call("Bash", command=command), output, failed)


class Codex(Transcript):
    AGENT, FORMAT = "codex", "codex-rollout"
    FOLDER = ".codex/sessions/2026/10/01"

    def __init__(self, machine, cwd=None, session=None, **meta):
        super().__init__(machine, cwd, session)
        meta = {"model_provider": "openai"} | meta
        self.line("session_meta", id=self.session, cwd=str(self.cwd), **meta)

    def line(self, kind, /, **payload):
        return self.write({"timestamp": self.now(), "type": kind, "payload": payload})

    def item(self, kind, **fields):
        item = {"type": kind, "id": str(uuid.uuid4()), **fields}
        return self.line("event_msg", type="item_completed", turn_id="turn", item=item)

    def prompt(self, text):
        return self.item("UserMessage", content=[{"type": "text", "text": text}])

    def reply(self, text):
        return self.item("AgentMessage", content=[{"type": "Text", "text": text}])

    def shell(self, command, output="", failed=False):
        fields = {"aggregated_output": output, "exit_code": int(failed)}
        return self.item("CommandExecution", command=["/bin/bash", "-lc", command], **fields)


def fix_the_tests(transcript):
    """A session with one thing to learn: the integration tests need Redis."""
    test = "pytest tests/integration/test_checkout.py"
    error = "E   redis.exceptions.ConnectionError: Error 111 connecting to localhost:6379."
    transcript.prompt("Get the checkout integration tests passing.")
    transcript.shell(test, error, failed=True)
    transcript.shell("docker compose up -d redis", "Started")
    return transcript.shell(test, "12 passed").reply("All 12 pass now.")
