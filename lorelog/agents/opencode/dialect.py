"""OpenCode's plugin speaks Claude Code's format, and has no way to show the person a line."""

from lorelog.agents.dialect import Dialect


class OpenCodeDialect(Dialect):
    notice_events = ()


DIALECT = OpenCodeDialect()
