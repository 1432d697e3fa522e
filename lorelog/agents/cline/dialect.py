"""Cline's plugin speaks Claude Code's format, and has no way to show the person a line."""

from lorelog.agents.dialect import Dialect


class ClineDialect(Dialect):
    notice_events = ()


DIALECT = ClineDialect()
