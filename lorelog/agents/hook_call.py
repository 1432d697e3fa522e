"""What a hook tells lorelog, in one form for all agents."""

from typing import NamedTuple

LONGEST_FIELD = 4096
"""A longer text has lost its middle."""


class HookCall(NamedTuple):
    agent: str
    event: str = ""
    session: str = ""
    cwd: str = ""
    transcript: str = ""
    subagent: str = ""
    subagent_transcript: str = ""
    source: str = ""
    prompt: str = ""
    tool: str = ""
    command: str = ""
    pattern: str = ""
    path: str = ""
    """What a search tool looks for, and where."""
    output: str = ""
    failed: bool | None = None
    """None if the agent does not say."""
    by_plugin: bool = False
