"""Resolves a hook's call to its project, under the rules of where its session began as well."""

import os
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from ledger.errors import LorelogError
from lorelog.agents.hook_call import HookCall
from lorelog.app.ingest import transcripts_named_by
from lorelog.capture import cursors
from lorelog.capture.transcript_discovery import place_of
from lorelog.config.settings import Settings
from lorelog.policy.gate import Origin
from lorelog.policy.project_context import (
    ProjectContext,
    context_at,
    context_of_session,
    context_with_id,
)
from lorelog.recall.ranking_context import RankingContext
from lorelog.recall.served import Recipient
from lorelog.store.state import State
from projections import session_queries
from projections.index import Index
from projections.memory_queries import MemoryFilter

_MOST_SESSIONS = 10_000


class HookContext(msgspec.Struct, frozen=True):
    """The recipient of a hook's answer, with all that decides which memories it is given."""

    recipient: Recipient
    project: ProjectContext
    settings: Settings
    ranking: RankingContext
    seen: set[str]
    """What the recipient has been given already. Its users update it in place."""

    @property
    def visible(self) -> MemoryFilter:
        trusted = self.settings.prompt_context.trusted
        return MemoryFilter(projects=self.project.visible, trusted=trusted)


class FirstFolders:
    """Remembers the folder of each session's first hook. Not every session has a transcript."""

    def __init__(self) -> None:
        self._folders: dict[tuple[str, str], str] = {}

    def note(self, call: HookCall) -> None:
        if call.session and call.cwd.startswith("/"):
            if len(self._folders) >= _MOST_SESSIONS:
                self._folders = dict([*self._folders.items()][_MOST_SESSIONS // 2 :])
            self._folders.setdefault((call.agent, call.session), call.cwd)

    def origin_of_prompt(
        self, index: Index, settings: Settings, call: HookCall, context: ProjectContext
    ) -> Origin:
        """The origin of a prompt that is to be sent somewhere, given the call's context."""
        origin = context.right_now(call.agent, call.session).origin
        if (first := self._folders.get((call.agent, call.session), call.cwd)) == call.cwd:
            return origin
        places = context_at(index, settings, first).origin.places
        return replace(origin, places=origin.places + places)


def context_of_call(
    index: Index, state: State, settings: Settings, call: HookCall
) -> ProjectContext:
    start = _start_of(call, state)
    context = context_of_session(index, settings, start, call.cwd)
    if start or not (context.unrecorded and context.checkout and context.checkout.loose):
        return context
    # The agent is in a folder that is no project, so its session's stored project still applies.
    for session in session_queries.starting_with(index, call.session or "\0"):
        if stored := session.id == call.session and context_with_id(
            index, settings, session.project
        ):
            here = replace(context.origin.places[0], needs_opt_in=False)
            return replace(stored, origin=replace(stored.origin, places=(here,)))
    return context


def _start_of(call: HookCall, state: State) -> str:
    """The folder that the call's session began in, if its transcript tells."""
    for transcript in transcripts_named_by(call)[:1]:
        with suppress(LorelogError, OSError):
            _, cursor = cursors.load(state, transcript.path) or (transcript, None)
            if cursor and cursor.context.start:
                return cursor.context.start
        with suppress(LorelogError, OSError):
            if os.path.isfile(transcript.path) and (place := place_of(transcript)):
                return place[0]
    return ""
