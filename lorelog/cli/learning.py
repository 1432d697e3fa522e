"""Offers to let the user's own agents keep the notes, and says what that would send and cost."""

import os
import sys
from typing import Any

import click
import msgspec
from msgspec.structs import replace

from lorelog.agents.registry import AGENTS
from lorelog.app import agent_models
from lorelog.app.agent_models import AgentModels
from lorelog.cli.invocation import Invocation
from lorelog.cli.output import announce, note, open_bar
from lorelog.client import agent_variables, control
from lorelog.config import file_editing
from lorelog.config.providers import OWN_PROGRAMS, Provider
from lorelog.extract import history_budget, jobs, model_offer
from lorelog.extract.history_budget import Estimate
from lorelog.llm.provider_choice import model_of
from lorelog.llm.routing import Router
from lorelog.text.amounts import counted, size

USUAL_BUDGET = 1_000_000

_USUAL_SESSION_TOKENS = 5_000
_WHAT_IS_SENT = (
    "After each session, a model can update the project's notes from a digest of it: what you "
    "typed, the agent's main replies, and failed commands with their errors. The current notes go "
    "along. Secrets are redacted, and files and other tool output are not sent."
)
_IN_THE_BACKGROUND = "Your history is being read in the background; `lorelog sweep` waits for it."
_UNKNOWN_GATEWAY = (
    "But no transcript shows that it went through your gateway, so none is sent there unless"
)
_BY_MODEL = (
    "Its transcripts name only the model. A session that had a model of the same name from "
    "another server can be sent there too."
)
_LATER = (
    "`lorelog init --learn-with agent` lets your own agent keep better notes than the rules do."
)


def tokens(typed: str) -> int:
    """Parse `--budget`. The help shows this function's name as the option's value."""
    text = typed.strip().lower().replace(",", "").replace("_", "")
    unit = {"k": 1_000, "m": 1_000_000}.get(text[-1:], 1)
    number = (text[:-1] if unit > 1 else text).strip()
    if number.replace(".", "", unit > 1).isdecimal() and len(number) < 16:
        return int(float(number) * unit)
    raise click.BadParameter(f"`{typed}` is not a number of tokens, such as 500000, 500k or 2m.")


budget_option = click.option(
    "--budget", type=tokens, help="Read only the latest sessions that fit, such as 500k."
)


class Learning(msgspec.Struct, kw_only=True):
    """The provider that `init` left in force, and how much history it queued for a model."""

    provider: str
    queued: int = 0
    left_out: int = 0
    tokens: int = 0
    tokens_a_day: int = 0
    remark: str = ""


def installed_models(cli: Invocation) -> AgentModels:
    variables = agent_variables.public(cli.paths.data, os.environ)
    return agent_models.installed(cli.paths, cli.settings.provider, variables)


def preview(cli: Invocation, answer: str | None) -> str:
    """Describe what `--learn-with` would change. History is not counted before it is imported."""
    if answer is None:
        return ""
    if answer == "rules":
        return "The built-in rules would keep the notes."
    models = installed_models(cli)
    return "\n".join(_recipients(_with_agents(cli.settings.provider, models), models))


def choose(
    cli: Invocation, answer: str | None, *, since: int | None, budget: int | None
) -> Learning:
    """Set the provider to `answer`, which is `agent` or `rules`, and queue history for a model.

    Without an answer the user is asked, unless a provider was chosen before that covers every
    installed agent. Only the sessions `since` a time are offered.
    """
    present = cli.settings.provider
    if answer is None and present.kind not in ("rules", "agent"):
        return Learning(provider=present.kind)
    models = installed_models(cli)
    provider = _with_agents(present, models)
    if answer is None and (provider == present or not models.usable):
        return Learning(provider=present.kind, remark=models.problems)
    model_offer.note_made(cli.store.state)
    later = _LATER
    if present.kind == "agent":
        added = " and ".join(AGENTS[a] for a in provider.agents if a not in present.agents)
        later = f"`lorelog init --learn-with agent` lets {added} keep notes too."
    if answer is None and cli.yes:
        return Learning(provider=present.kind, remark=f"{later} {models.problems}".strip())
    if answer == "rules":
        return Learning(provider=_set_provider(cli, "rules"))
    unread = agent_models.unread_sessions(cli.store, provider, models, since)
    amount = history_budget.estimate(
        cli.store, provider, unread, USUAL_BUDGET if budget is None else budget
    )
    if not (answer and cli.as_json):
        announce(f"\n{_describe(provider, models, amount)}\n")
    if answer is None and not click.confirm("Learn with your agent? (recommended)", True, err=True):
        return Learning(provider=present.kind, remark=later)
    if provider.agents != present.agents:
        _save(cli, "agents", list(provider.agents))
    if (kind := _set_provider(cli, "agent")) != "agent":
        return Learning(provider=kind, remark=f"A variable overrides the provider with `{kind}`.")
    history_budget.agree(cli.store, amount.sessions, provider, again=True)
    jobs.make_due(cli.store, (session.key for session in amount.sessions))
    control.start_or_wake(cli.paths)
    progress = _IN_THE_BACKGROUND if amount.sessions and cli.yes else ""
    return Learning(
        provider=kind,
        queued=len(amount.sessions),
        left_out=amount.left_out,
        tokens=amount.tokens,
        tokens_a_day=amount.tokens_a_day,
        remark=f"{progress} {models.problems}".strip(),
    )


def cost_of(cli: Invocation, provider: Provider, amount: Estimate) -> str:
    """Say which models and accounts would get the sessions, and how much would be sent."""
    models = [model_of(each, cli.paths) for each in providers_for(cli, provider, amount)]
    to = " and ".join(f"{model.label}, on {model.account}" for model in models)
    sent = f"{counted(len(amount.sessions), 'session')} would go to {to}: {size(amount.bytes)} "
    sent += f"or about {amount.tokens:,} tokens, in {counted(amount.requests, 'request')}. "
    left = f"The budget leaves out {counted(amount.left_out, 'older session')}."
    left = left if models else "The budget is too small for the latest session."
    return ((sent if models else "") + (left if amount.left_out else "")).strip()


def providers_for(cli: Invocation, provider: Provider, amount: Estimate) -> list[Provider]:
    """List the distinct providers that the estimated sessions would be routed to."""
    each = map(Router(cli.store, provider).provider_of, amount.sessions)
    return [*{one.kind: one for one in each}.values()]


def read_while_watched(cli: Invocation) -> None:
    """Run the queued model jobs now, at a terminal. Elsewhere, or on Ctrl-C, the service does."""
    if cli.as_json or not (cli.can_ask and sys.stderr.isatty()):
        return
    announce("Reading, oldest first. Ctrl-C leaves the rest to the background, and loses nothing.")
    from lorelog.extract import dispatch

    try:
        with open_bar("Reading sessions", least=1) as reached:
            error = dispatch.run_all_jobs(cli.store, reached).error
        if error:
            note(f"{error['message']} {error['hint']}")
    except KeyboardInterrupt:
        control.start_or_wake(cli.paths)


def _with_agents(provider: Provider, models: AgentModels) -> Provider:
    """The provider `agent`, extended to the programs that the user is shown and agrees to."""
    agents: tuple[Any, ...] = (*dict.fromkeys([*provider.agents, *models.usable]),)
    return replace(provider, kind="agent", agents=agents)


def _recipients(provider: Provider, models: AgentModels) -> list[str]:
    lines = [_WHAT_IS_SENT]
    for agent, model in models.usable.items():
        lines.append(f"  {AGENTS[agent]}'s sessions go to {model.label}, on {model.account}.")
        if not model.parties():
            key = "other_agents" if agent == "claude" else "kind"
            lines.append(f"  {_UNKNOWN_GATEWAY} `provider.{key}` is `{OWN_PROGRAMS[agent]}`.")
        elif agent in ("gemini", "qwen"):
            lines.append(f"  {_BY_MODEL}")
    lines += [f"  {models.problems}"] if models.problems else []
    others = other.destination if (other := provider.for_agent()).is_model else "no model"
    lines.append(f"  Other agents' sessions go to {others} (`provider.other_agents`).")
    return [*lines, "  So do sessions held with another provider, or that do not tell with which."]


def _describe(provider: Provider, models: AgentModels, amount: Estimate) -> str:
    lines = _recipients(provider, models)
    if amount.sessions:
        sessions = counted(len(amount.sessions), "session")
        lines.append(f"  Your history, of {sessions}, takes about {amount.tokens:,} tokens once.")
        lines.append(f"  A typical day of yours takes about {amount.tokens_a_day:,}.")
    else:
        lines += [] if amount.left_out else ["  No past session is to be sent."]
        lines.append(f"  A session takes about {_USUAL_SESSION_TOKENS:,} tokens.")
    if amount.left_out:
        lines.append(f"  That leaves out {amount.left_out:,} older ones; --budget changes it.")
    return "\n".join(lines)


def _set_provider(cli: Invocation, kind: str) -> str:
    """Save the provider's kind. Return the kind in force, which a variable may set."""
    if cli.settings.provider.kind != kind:
        _save(cli, "kind", kind)
    return cli.settings.provider.kind


def _save(cli: Invocation, key: str, value: object) -> None:
    file_editing.change(cli.paths.config_file, ("provider", key), lambda _: value)
    del cli.settings
    cli.store.settings = cli.settings
