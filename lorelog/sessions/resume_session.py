"""Finds the session that a command runs in, and the command that resumes a past session."""

import os
from collections.abc import Mapping, Sequence

import msgspec

from ledger.errors import LorelogError
from lorelog.agents.registry import AGENTS, format_of, resume_command
from lorelog.recall.turn_search import captures_at, missing_transcript
from lorelog.sessions import catalogue
from lorelog.store import Store
from lorelog.text.jsonl import well_formed
from projections import session_queries
from projections.index import Index
from projections.session_queries import Session


class Resumption(msgspec.Struct, frozen=True):
    id: str
    agent: str
    command: list[str]
    cwd: str


def running(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the session ID of each agent that this command runs within, from the environment."""
    ids = {agent: environment.get(format_of(agent).session_variable, "") for agent in AGENTS}
    return {agent: well_formed(id) for agent, id in ids.items() if id}


def current(index: Index, environment: Mapping[str, str]) -> str:
    """The ID of the session that runs this command.

    An agent that another one started has both their variables, and is the later of the two.
    """
    if not (ids := running(environment).values()):
        message = "No agent says that this runs in one of its sessions."
        hint = "Name the session by its ID, which `lorelog session list` shows."
        raise LorelogError("no_session", message, hint)

    def began(id: str) -> float:
        parts = (part for part in session_queries.starting_with(index, id) if part.id == id)
        return min((part.started for part in parts), default=float("inf"))

    return max(ids, key=began)


def resumption(store: Store, parts: Sequence[Session]) -> Resumption:
    """Return the command that resumes a session, and its first directory, where agents find it."""
    catalogue.require_recorded(store.index, parts)
    id, agent = parts[0].id, parts[0].agent
    instead = f"`lorelog session context {id}` gives its text to any agent."
    if (command := resume_command(agent, id)) is None:
        raise LorelogError("not_resumable", f"No agent can resume the session {id}.", instead)
    if file := missing_transcript(store, parts[0].project, agent, id):
        message = f"{AGENTS[agent]} no longer has the transcript {file}."
        raise LorelogError("not_resumable", message, instead)
    positions = catalogue.positions_of(store.index, parts)
    _, first = next(captures_at(store, positions, removed_too=True))
    if not os.path.isdir(first.cwd):
        cause = f"{first.cwd} is gone" if first.cwd else "is not known"
        raise LorelogError("not_resumable", f"Its directory {cause}.", instead)
    return Resumption(id, agent, command, first.cwd)
