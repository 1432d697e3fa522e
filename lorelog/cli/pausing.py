"""`lorelog pause` and `lorelog resume`."""

import os
from typing import NamedTuple

import click

from ledger.errors import LorelogError
from lorelog.agents.registry import AGENTS
from lorelog.app import ingest, pauses
from lorelog.cli import scope
from lorelog.cli.invocation import Command, Invocation, flag
from lorelog.cli.output import say
from lorelog.health import background_work
from lorelog.policy.project_context import ProjectContext
from lorelog.sessions import catalogue, resume_session
from projections import agent_pauses

pause_options = scope.OptionGroup(
    scope.project_option,
    flag("--all-projects", "--everywhere", "--all", help="Every project."),
    click.option("--agent", type=click.Choice(list(AGENTS)), help="One agent, in every project."),
    click.option("--session", metavar="ID", help="One session, by its ID or a start of it."),
    flag("--self", "own", help="The session that runs this command."),
)


class PauseTarget(NamedTuple):
    project: str | None
    all_projects: bool
    agent: str | None
    session: str | None
    own: bool


@click.command(cls=Command)
@pause_options
def pause(cli: Invocation, choice: PauseTarget) -> None:
    """Stop recording this project. What happens until `resume` is never recorded.

    Example: lorelog pause --agent gemini
    """
    if who := _agent_and_session(cli, choice):
        changed = pauses.pause_agent(cli.store, *who)
        _report(cli, who, paused=True, changed=changed, text="Recording is paused for {}.")
        return
    context = None if choice.all_projects else scope.context(cli, choice.project)
    changed = pauses.pause(cli.store, context)
    result = {"paused": True, "changed": changed, "project": context and context.project.id}
    cli.emit(result, f"Recording is paused {_where(context)}.")


@click.command(cls=Command)
@pause_options
def resume(cli: Invocation, choice: PauseTarget) -> None:
    """Record again after a pause. Name what you paused in the same way.

    Example: lorelog resume --agent gemini
    """
    if who := _agent_and_session(cli, choice):
        changed = pauses.resume_agent(cli.store, *who)
        paused = any(pause.covers(*who) for pause in agent_pauses.in_force(cli.store.index))
        text = f"Recording {'has resumed' if changed else 'was not paused'} for {{}}."
        still = f"Recording is still paused for {{}}: see `lorelog resume --agent {who[0]}`."
        _report(cli, who, paused=paused, changed=changed, text=still if paused else text)
        return
    context = None if choice.all_projects else scope.context(cli, choice.project)
    changed = pauses.resume(cli.store, context)
    paused = bool(context and scope.context(cli, choice.project).is_paused)

    if paused:
        still = ", ".join(background_work.pauses_in_force(cli.store))
        say(f"Recording is still paused ({still}). `lorelog resume --all-projects` ends that.")
    else:
        say(f"Recording {'has resumed' if changed else 'was not paused'} {_where(context)}.")
    cli.emit({"paused": paused, "changed": changed, "project": context and context.project.id})


def _agent_and_session(cli: Invocation, choice: PauseTarget) -> tuple[str, str] | None:
    """Return the agent and the session that the options name, or None if they name projects.

    The session is empty if a whole agent is meant.
    """
    if not (choice.agent or choice.own or choice.session is not None):
        return None
    if choice.project or choice.all_projects or (choice.own and choice.session is not None):
        raise click.UsageError("Choose one of a project, an agent, a session and --self.")
    if choice.own:
        return _own_session(choice.agent)
    if choice.session is None:
        return choice.agent or "", ""
    # A session that was paused from its start is known only by that pause.
    paused = [
        p for p in agent_pauses.in_force(cli.store.index) if p.session == choice.session != ""
    ]
    if paused:
        return paused[0].agent, paused[0].session
    ingest.catch_up(cli.store, summarise=False)
    found = catalogue.find(cli.store.index, choice.session)
    chosen = next((part for part in found if part.agent == choice.agent), found[0])
    return chosen.agent, chosen.id


def _own_session(agent: str | None) -> tuple[str, str]:
    found = [
        ours for ours in resume_session.running(os.environ).items() if agent in (None, ours[0])
    ]
    if len(found) == 1:
        return found[0]
    if found:
        message = f"This runs inside {' and '.join(AGENTS[name] for name, _ in found)}."
        raise LorelogError("ambiguous", message, "Add --agent, to say which is meant.")
    raise LorelogError(
        "no_session",
        "No agent has told this command its session.",
        "Name it with --session; `lorelog session list` shows the newest first.",
    )


def _report(
    cli: Invocation, who: tuple[str, str], *, paused: bool, changed: bool, text: str
) -> None:
    agent, session = who
    name = AGENTS.get(agent, agent)
    result = {"paused": paused, "changed": changed, "agent": agent, "session": session or None}
    cli.emit(result, text.format(f"{name}'s session {session}" if session else name))


def _where(context: ProjectContext | None) -> str:
    return f"in {context.project.name}" if context else "everywhere"
