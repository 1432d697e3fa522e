"""Exchanges over A2A and AG-UI, which an application forwards."""

UNFINISHED = "unfinished messages"
"""The milestone under which `holding` keeps its keys. Without it, no message waits."""
