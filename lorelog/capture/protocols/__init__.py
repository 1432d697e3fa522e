"""Captures the A2A and AG-UI exchanges that an application forwards."""

UNFINISHED = "unfinished messages"
"""The milestone under which `unfinished_messages` keeps its keys. Without it, no message waits."""
