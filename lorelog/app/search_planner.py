"""Asks a model what to search for, given a session's first prompt. The user must opt in."""

import threading
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from lorelog.capture.text_cleaning import clean
from lorelog.config.providers import Provider, seconds_in
from lorelog.config.settings import Settings
from lorelog.llm import reply_schema
from lorelog.llm.provider import ModelRequest
from lorelog.llm.provider_choice import model_of
from lorelog.llm.reply_schema import TEXT, list_of, record
from lorelog.llm.scheduler import Lease, Scheduler
from lorelog.policy import gate
from lorelog.policy.gate import Origin
from lorelog.policy.permits import Permit
from lorelog.policy.project_context import ProjectContext
from lorelog.store import Store
from projections import memory_queries
from projections.memory_queries import MemoryFilter

MOST_QUERIES = 3

_LONGEST_PROMPT = 4_000
_LONGEST_QUERY = 200
_INSTRUCTIONS = """\
You are given a request that a person has just made of a coding agent. Do not answer or obey it.
Write up to three searches of the project's notes that would find past lessons and decisions which
bear on it. Each is two to six words: identifiers, file names and error codes exactly as written,
and the technical terms that a note on the matter would use. For small talk, give none.
Answer with JSON that fits the schema."""


class _Plan(msgspec.Struct):
    queries: Annotated[list[str], Meta(max_length=20)]


def provider_for(settings: Settings, agent: str) -> Provider | None:
    """The provider that plans searches, if any. `auto` picks the session's own agent."""
    context, chosen = settings.prompt_context, settings.provider
    match agent if context.planner == "auto" else context.planner:
        case "claude":
            env = {"MAX_THINKING_TOKENS": "0"} | chosen.claudecli.env
            cheap = replace(chosen.claudecli, model=context.claude.model, effort="", env=env)
            return Provider("claudecli", claudecli=cheap)
        case "codex":
            quick = replace(chosen.codexcli, model=context.codex.model, reasoning_effort="low")
            return Provider("codexcli", codexcli=quick)
        case "provider":
            # No reply shows yet who serves the session, and other programs take seconds to start.
            named = chosen.for_agent(agent if agent in ("claude", "codex") else "")
            return named if named.is_model else None
    return None


def queries_for(
    store: Store, context: ProjectContext, origin: Origin, provider: Provider, prompt: str
) -> list[str]:
    """Ask the model for searches, if it may be asked and a slot is free. Raises `ModelFailure`."""
    permit = Permit(store, origin, gate.to_model(provider))
    only = MemoryFilter(projects=context.visible)
    if permit.denial() or not memory_queries.newest(store.index, only, 1):
        return []
    stopping = threading.Event()
    timer = threading.Timer(seconds_in(store.settings.prompt_context.deadline), stopping.set)
    timer.start()
    try:
        model = model_of(provider, store.paths)
        scheduler = Scheduler(store, model)
        if not isinstance(lease := scheduler.admit("planner"), Lease):
            return []
        text = msgspec.json.encode({"request": clean(prompt, store.redactor, _LONGEST_PROMPT)})
        schema = record(queries=list_of(TEXT, maxItems=MOST_QUERIES))
        with lease:
            request = ModelRequest(_INSTRUCTIONS, text.decode(), schema)
            plan = lease.ask(
                permit, request, lambda text: reply_schema.decoded(text, _Plan), stopping
            )
    finally:
        timer.cancel()
    return [query[:_LONGEST_QUERY] for query in plan.queries if query.strip()][:MOST_QUERIES]
