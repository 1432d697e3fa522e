"""`lorelog claude …` and `lorelog codex …`."""

import click

from lorelog.agents.table import AGENTS


def agent_group(agent: str) -> click.Group:
    return click.Group(agent, help=f"Connect {AGENTS[agent]}, and read its history.")
