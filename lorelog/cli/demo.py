"""`lorelog demo`."""

from itertools import groupby

import click

from lorelog.cli.invocation import Command, Invocation
from lorelog.cli.output import say
from lorelog.demo import Demonstration, demonstrate


@click.command(cls=Command)
def demo(cli: Invocation) -> None:
    """Watch a lesson and a habit travel from one agent to another. Your own data is not touched.

    Example: lorelog demo
    """

    def heading(text: str) -> None:
        click.secho(f"\n{text}", bold=True, color=cli.colour)

    def render(result: Demonstration) -> None:
        heading("1. Two made-up Claude Code sessions, in which nobody states a rule")
        for day, turns in groupby(result.session, lambda turn: turn.day):
            say(f"   Day {day}")
            for turn in turns:
                marker = {"user": ">", "shell": "  $"}.get(turn.role, " ")
                say(f"   {marker} {turn.text}" + (f"\n       {turn.output}" if turn.output else ""))
        heading("2. What lorelog learned from them, without a model")
        for memory in result.memories:
            say(f"   ({memory.kind}) {memory.title}")
        heading("3. What Codex is told in the next session")
        for prompt, digest in (
            (result.prompt, result.digest),
            (result.unrelated.prompt, result.unrelated.digest),
        ):
            say(f"   > {prompt}")
            for line in (digest or "(nothing)").splitlines():
                say(f"     {line}")
        say("\n`lorelog init` does this for your own agents.")

    cli.emit(demonstrate(), render)
