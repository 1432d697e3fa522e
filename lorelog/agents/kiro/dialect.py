"""Kiro's hooks. They name no transcript, and what they print is given to the model as it is."""

import os
import re

from lorelog.agents.dialect import Dialect, Payload

EVENTS = {"agentSpawn": "SessionStart", "userPromptSubmit": "UserPromptSubmit", "stop": "Stop"}
"""By their names in 2.x. 3.x has ours."""


class KiroDialect(Dialect):
    def translated(self, payload: Payload) -> Payload:
        event = str(payload.get("hook_event_name", ""))
        session = payload.get("session_id")
        ours = payload | {"hook_event_name": EVENTS.get(event, event)}
        if isinstance(session, str) and re.fullmatch(r"[\w-]+", session):
            transcript = os.path.expanduser(f"~/.kiro/sessions/cli/{session}.jsonl")
            ours.setdefault("transcript_path", transcript)
        return ours

    def output(self, event: str, text: str, warning: str) -> bytes:
        """A warning would reach the model, and not the user."""
        return text.encode() + b"\n" if text else b""


DIALECT = KiroDialect()
