"""Translates Kiro's hooks, which name no transcript and whose output goes to the model as is."""

import re
from collections.abc import Mapping

from lorelog.agents.dialect import Dialect, Payload
from lorelog.agents.homes import home_of
from lorelog.agents.hook_call import HookCall

EVENTS = {"agentSpawn": "SessionStart", "userPromptSubmit": "UserPromptSubmit", "stop": "Stop"}
"""The events' names in Kiro 2.x, mapped to Claude Code's, which 3.x also uses."""


class KiroDialect(Dialect):
    notice_events = ()

    def translated(self, payload: Payload) -> Payload:
        event = str(payload.get("hook_event_name", ""))
        return payload | {"hook_event_name": EVENTS.get(event, event)}

    def transcript_of(self, session: str, environment: Mapping[str, str]) -> str:
        file = home_of("kiro", environment) / "sessions" / "cli" / f"{session}.jsonl"
        return str(file) if re.fullmatch(r"[\w-]+", session) else ""

    def output(self, call: HookCall, text: str, notice: str) -> bytes:
        """Return the text alone, since a notice would reach the model and not the user."""
        return text.encode() + b"\n" if text else b""


DIALECT = KiroDialect()
