"""The hook handler in this process: payloads in, injected text out, and no waiting."""

import json
import re
from contextlib import contextmanager, nullcontext
from unittest import mock

from lorelog.agents.hook_payloads import parse_payload
from lorelog.app import hook_responses
from lorelog.service import hook_handler
from lorelog.service.hook_handler import HookHandler
from lorelog.service.workers.capture import CaptureWorker
from lorelog.service.workers.embedding import EmbeddingWorker
from lorelog.store.live_settings import LiveSettings


class Hooks:
    def __init__(self, machine):
        self._machine, self.holds = machine, []
        machine("status")
        self._open()

    def _open(self):
        settings = LiveSettings(self._machine.paths.config_file)
        worker = CaptureWorker(self._machine.paths, settings)
        worker.await_last_turn = lambda patience: None  # It is never started.
        self._embedder = EmbeddingWorker(self._machine.paths, settings)
        self.lend(None)
        self._handler = HookHandler(self._machine.paths, settings, worker, self._embedder)

    def lend(self, model):
        """The embedder is never started either, so prompts are embedded with this, if at all."""
        self._embedder.model_for = lambda settings, patience: model

    def close(self):
        self._handler.close()

    def restart(self):
        self.close()
        self._open()

    def raw(self, event, agent="claude", variables=None, on_time=False, **fields):
        """Only `on_time` do the deadlines hold, which a busy machine may miss."""
        if "cwd" in fields:
            fields["cwd"] = str(fields["cwd"])
        call = parse_payload(agent, self._machine.payload(event, **fields))
        return self.answer(call, variables, on_time)

    def answer(self, call, variables=None, on_time=False):
        replies = []
        with nullcontext() if on_time else _unhurried():
            self._handler.handle(call, variables or {}, replies.append, self.holds.append)
        return replies[0]

    def send(self, event, **fields):
        output = json.loads(self.raw(event, **fields) or "{}")
        return output.get("hookSpecificOutput", {}).get("additionalContext", "")

    def prompt(self, text, **fields):
        return self.send("UserPromptSubmit", prompt=text, **fields)

    def before(self, command, **fields):
        return self.send("PreToolUse", tool_name="Bash", tool_input={"command": command}, **fields)

    def failed(self, command, output, **fields):
        tool = {"tool_name": "Bash", "tool_input": {"command": command}}
        return self.send("PostToolUseFailure", error=f"Exit code 1\n{output}", **tool, **fields)

    def ran(self, command, response, **fields):
        tool = {"tool_name": "Bash", "tool_input": {"command": command}}
        return self.send("PostToolUse", tool_response=response, **tool, **fields)


@contextmanager
def _unhurried():
    with (
        mock.patch.object(hook_handler, "_TIME_TO_DELIVER", -60),
        mock.patch.object(hook_responses, "_FILE_CHECK_SECONDS", 60),
    ):
        yield


def ids_in(text):
    return re.findall(r"(?m)^- \[(mem_\w+)\]", text)
