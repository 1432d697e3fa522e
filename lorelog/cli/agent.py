"""`lorelog claude …` and `lorelog codex …`."""

import click

from lorelog.agents.table import AGENTS
from lorelog.cli.install import install_command, uninstall_command


def agent_group(agent: str) -> click.Group:
    commands = [install_command(agent), uninstall_command(agent)]
    return click.Group(agent, commands, help=f"Connect {AGENTS[agent]}, and read its history.")
