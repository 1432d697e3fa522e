"""The offer to let the user's own agents keep the notes, and the reading of history."""

import os
import shutil
import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING

import click
import msgspec
from msgspec.structs import replace

from ledger.errors import LorelogError
from lorelog.agents.registry import AGENTS
from lorelog.cli.invocation import Invocation
from lorelog.cli.output import note, position_bar
from lorelog.client import agent_variables, control
from lorelog.config import file_editing
from lorelog.config.providers import OWN_PROGRAMS, Provider
from lorelog.extract import history_budget, jobs, model_offer
from lorelog.extract.history_budget import Estimate
from lorelog.llm.provider import LanguageModel, ModelFailure
from lorelog.llm.provider_choice import model_of
from lorelog.llm.routing import Router
from lorelog.text.amounts import counted, size
from projections import extraction, session_queries
from projections.extraction import Stretch

if TYPE_CHECKING:
    from lorelog.extract.dispatch import DispatchResult

USUAL_BUDGET = 1_000_000

_USUAL_SESSION_TOKENS = 5_000
_WHAT_IS_SENT = (
    "After each session, a model can update the project's notes from a digest of it: what you "
    "typed, the agent's main replies, and failed commands with their errors. The current notes go "
    "along. Secrets are redacted, and files and other tool output are not sent."
)
_IN_THE_BACKGROUND = "Your history is being read in the background; `lorelog sweep` waits for it."
_UNTOLD = (
    "But no transcript shows that it went through your gateway, so none is sent there unless "
    "`provider.other_agents` is `claudecli`."
)
_LATER = (
    "`lorelog init --learn-with agent` lets your own agent keep better notes than the rules do."
)


class Tokens(click.ParamType):  # type: ignore[type-arg]
    name = "tokens"

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> int:
        text = str(value).strip().lower().replace(",", "").replace("_", "")
        unit = {"k": 1_000, "m": 1_000_000}.get(text[-1:], 1)
        number = (text[:-1] if unit > 1 else text).strip()
        if not (number.replace(".", "", unit > 1).isdecimal() and len(number) < 16):
            self.fail(f"`{value}` is not a number of tokens, such as 500000, 500k or 2m.")
        return int(float(number) * unit)


budget_option = click.option(
    "--budget", type=Tokens(), help="Read only the latest sessions that fit, such as 500k."
)


class Learning(msgspec.Struct, kw_only=True):
    """How memories are made after `init`."""

    provider: str
    queued: int = 0
    left_out: int = 0
    tokens: int = 0
    tokens_a_day: int = 0
    remark: str = ""


def require_program(cli: Invocation) -> None:
    readers, failures = _programs(cli)
    if failures and not readers:
        code = next(iter(failures.values())).code
        hint = "Mend that, or use --learn-with rules. Nothing was changed."
        raise LorelogError(code, _explain(failures), hint)
    if not readers:
        raise LorelogError(
            "no_model",
            "Neither `claude` nor `codex` is on the PATH, so no agent can keep the notes.",
            "Install one, or use --learn-with rules. Nothing was changed.",
        )


def preview(cli: Invocation, answer: str | None) -> str:
    """What the `answer` would change. History is counted only once it has been imported."""
    if answer is None:
        return ""
    if answer == "rules":
        return "The built-in rules would keep the notes."
    readers, failures = _programs(cli)
    provider = replace(cli.settings.provider, kind="agent")
    return "\n".join(_recipients(provider, readers, _explain(failures)))


def choose(
    cli: Invocation, answer: str | None, *, ask: bool, since: int | None, budget: int | None
) -> Learning:
    """`answer` is `agent` or `rules`. Without one a person is asked, unless they have chosen.

    The history that is offered is that of the sessions `since` a time.
    """
    present = cli.settings.provider
    if answer is None and present.kind not in ("rules", "agent"):
        return Learning(provider=present.kind)
    readers, failures = _programs(cli)
    trouble = _explain(failures)
    if answer is None and (present.kind == "agent" or not readers):
        return Learning(provider=present.kind, remark=trouble)
    model_offer.note_made(cli.store.state)
    if answer is None and not ask:
        return Learning(provider=present.kind, remark=f"{_LATER} {trouble}".strip())
    if answer == "rules":
        return Learning(provider=_set_provider(cli, "rules"))
    provider = replace(present, kind="agent")
    unread = _unread_by_a_model(cli, provider, readers, since)
    amount = history_budget.estimate(
        cli.store, provider, unread, USUAL_BUDGET if budget is None else budget
    )
    if not (answer and cli.as_json):
        note(f"\n{_describe(provider, readers, trouble, amount)}\n")
    if answer is None and not click.confirm("Learn with your agent? (recommended)", True, err=True):
        return Learning(provider=present.kind, remark=_LATER)
    if (kind := _set_provider(cli, "agent")) != "agent":
        return Learning(provider=kind, remark=f"A variable overrides the provider with `{kind}`.")
    history_budget.agree(cli.store, amount.sessions, provider, again=True)
    jobs.urge(cli.store, (session.key for session in amount.sessions))
    control.start_or_wake(cli.paths)
    progress = _IN_THE_BACKGROUND if amount.sessions and not ask else ""
    return Learning(
        provider=kind,
        queued=len(amount.sessions),
        left_out=amount.left_out,
        tokens=amount.tokens,
        tokens_a_day=amount.tokens_a_day,
        remark=f"{progress} {trouble}".strip(),
    )


def cost_of(cli: Invocation, provider: Provider, amount: Estimate) -> str:
    """Who would get the sessions, and how much that is."""
    models = [model_of(each, cli.paths) for each in providers_for(cli, provider, amount)]
    to = " and ".join(f"{model.label}, on {model.account}" for model in models)
    sent = f"{counted(len(amount.sessions), 'session')} would go to {to}: {size(amount.bytes)} "
    sent += f"or about {amount.tokens:,} tokens, in {counted(amount.requests, 'request')}. "
    left = f"The budget leaves out {counted(amount.left_out, 'older session')}."
    left = left if models else "The budget is too small for the latest session."
    return ((sent if models else "") + (left if amount.left_out else "")).strip()


def providers_for(cli: Invocation, provider: Provider, amount: Estimate) -> list[Provider]:
    each = map(Router(cli.store, provider).provider_of, amount.sessions)
    return [*{one.kind: one for one in each}.values()]


def read_now(cli: Invocation) -> "DispatchResult":
    """Have the model read all that waits, under a progress bar."""
    from lorelog.extract import dispatch

    with ExitStack() as stack:
        return dispatch.work_off(cli.store, position_bar("Reading sessions", stack, least=1))


def read_while_watched(cli: Invocation) -> None:
    """At a terminal, read the queue now. Anywhere else, and after Ctrl-C, the service does."""
    if cli.as_json or not (cli.can_ask and sys.stderr.isatty()):
        return
    note("Reading, oldest first. Ctrl-C leaves the rest to the background, and loses nothing.")
    try:
        if error := read_now(cli).error:
            note(f"{error['message']} {error['hint']}")
    except KeyboardInterrupt:
        control.start_or_wake(cli.paths)


def _programs(cli: Invocation) -> tuple[dict[str, LanguageModel], dict[str, ModelFailure]]:
    """By agent, the installed programs that the service could call, and why it could not others."""
    variables = agent_variables.public(cli.paths.data, os.environ)
    readers, failures = {}, {}
    for agent, kind in OWN_PROGRAMS.items():
        own = getattr(cli.settings.provider, kind)
        if shutil.which(own.binary):
            provider = Provider(kind, **{str(kind): replace(own, env=variables | own.env)})
            try:
                (model := model_of(provider, cli.paths)).parties()
                readers[agent] = model
            except ModelFailure as failure:
                failures[agent] = failure
    return readers, failures


def _explain(failures: dict[str, ModelFailure]) -> str:
    return " ".join(f"{AGENTS[a]} cannot keep notes yet. {f.message}" for a, f in failures.items())


def _unread_by_a_model(
    cli: Invocation, provider: Provider, readers: dict[str, LanguageModel], since: int | None
) -> list[tuple[session_queries.Session, Stretch]]:
    store, router = cli.store, Router(cli.store, provider)
    sessions = session_queries.newest(store.index, session_queries.SessionFilter(since=since), -1)
    return [
        (session, Stretch(0))
        for session in sessions
        if (
            session.agent in readers
            or session.agent not in OWN_PROGRAMS
            or router.is_foreign(session)
        )
        and jobs.site_for_a_model(store, session, router.provider_of(session))
        and not extraction.was_read_by_a_model(store.index, session.key)
    ]


def _recipients(provider: Provider, readers: dict[str, LanguageModel], trouble: str) -> list[str]:
    lines = [_WHAT_IS_SENT]
    for agent, model in readers.items():
        lines.append(f"  {AGENTS[agent]}'s sessions go to {model.label}, on {model.account}.")
        lines += [] if model.parties() else [f"  {_UNTOLD}"]
    lines += [f"  {trouble}"] if trouble else []
    lines.append(f"  Other agents' sessions go to {_others(provider)} (`provider.other_agents`).")
    return [*lines, "  So do sessions held with another provider, or that do not tell with which."]


def _describe(
    provider: Provider, readers: dict[str, LanguageModel], trouble: str, amount: Estimate
) -> str:
    lines = _recipients(provider, readers, trouble)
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


def _others(provider: Provider) -> str:
    other = provider.for_agent()
    return other.destination if other.is_model else "no model"


def _set_provider(cli: Invocation, kind: str) -> str:
    """Returns the kind that is then in force, which a variable may override."""
    if cli.settings.provider.kind != kind:
        file_editing.change(cli.paths.config_file, ("provider", "kind"), lambda _: kind)
        del cli.settings
        cli.store.settings = cli.settings
    return cli.settings.provider.kind
