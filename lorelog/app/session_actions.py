"""Hands a summary of one session to another, and finds the session that runs this process."""

import os

from lorelog.app.ingest import catch_up
from lorelog.policy import gate
from lorelog.policy.project_context import ProjectContext, context_with_id
from lorelog.sessions import catalogue, context_text, handoffs, queries, resume_session
from lorelog.store import Store


def hand_over(
    store: Store, context: ProjectContext, id: str, into: str, tier: context_text.Tier, budget: int
) -> tuple[context_text.SessionContextText, str]:
    """Queue a session's text for another session. Returns it, and the recipient's ID if known."""
    to_project, to_session = _recipient(store, into, context)
    with store.writing():  # Or the text could outlive an erasure that came meanwhile.
        parts = queries.Scope(context.visible).find(store, id)
        budget = min(budget, handoffs.MOST_TOKENS)
        retelling = context_text.retell(store, parts, tier, budget, to_keep=True)
        handoffs.queue_handoff(store, parts, retelling.text, to_project, to_session)
    return retelling, to_session


def own_session(store: Store, context: ProjectContext, *, to_change: bool) -> str:
    """The ID of the session that runs this process. With `to_change`, a pause is an error."""
    context.require(gate.RECORD)
    for ours in (("", ""), *resume_session.running(os.environ).items()) if to_change else ():
        context.right_now(*ours).require(gate.RECORD)
    catch_up(store, summarise=False)  # Its first turn may not have been read yet.
    return resume_session.current(store.index, os.environ)


def _recipient(store: Store, into: str, context: ProjectContext) -> tuple[str, str]:
    """The IDs of the project and of the session that `into` names. A future session's is ""."""
    index = store.index
    if into in ("current", "next"):
        id = resume_session.current(index, os.environ) if into == "current" else ""
    else:
        parts = catalogue.find(index, into, context.visible)
        catalogue.require_recorded(index, parts)
        id = parts[-1].id
        context = context_with_id(index, store.settings, parts[-1].project) or context
    context.require(gate.RECALL, "Nothing was handed over")
    return context.project.id, id
