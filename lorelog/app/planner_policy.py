"""Decides when a model is asked to plan the search for a prompt, and asks it."""

import math
from collections.abc import Callable

from ledger.errors import LorelogError
from lorelog.agents.hook_call import HookCall
from lorelog.agents.registry import format_of
from lorelog.app.hook_context import FirstFolders, context_of_call
from lorelog.config.paths import Paths
from lorelog.config.providers import seconds_in
from lorelog.config.settings import Settings
from lorelog.extract.filter.filtering import worth_recalling
from lorelog.recall.prompt_text import query_of
from lorelog.recall.relevance_gate import is_everyday
from lorelog.store import Store, failure_log
from lorelog.store.live_settings import LiveSettings

_MOST_SESSIONS = 10_000


class PlannerPolicy:
    """Asks the planner model about each session's first prompt. It is safe across threads."""

    def __init__(self, paths: Paths, settings: LiveSettings, first_folders: FirstFolders) -> None:
        self._paths, self._settings, self._first_folders = paths, settings, first_folders
        self._planned: set[str] = set()

    def queries(self, call: HookCall, settings: Settings, hold: Callable[[int], None]) -> list[str]:
        """The searches that a model plans for this prompt, or none if it is not asked or fails.

        `hold` asks the hook to wait that many seconds longer.
        """
        if call.event == "SessionStart":  # Also after a compaction, a clear or a resume.
            self._planned.discard(call.session)
        options = settings.prompt_context
        if options.planner == "rules" or call.event != "UserPromptSubmit" or not options.enabled:
            return []
        is_main_session = call.session and not call.subagent
        if not (is_main_session and call.cwd.startswith("/")) or call.session in self._planned:
            return []
        from lorelog.app import search_planner

        typed = format_of(call.agent).typed_part(call.prompt, call.cwd)
        prompt = worth_recalling(self._paths, settings, typed)
        provider = search_planner.provider_for(settings, call.agent)
        if not (provider and prompt) or is_everyday(query_of(prompt).terms):
            return []
        if len(self._planned) >= _MOST_SESSIONS:
            self._planned.clear()
        self._planned.add(call.session)
        hold(math.ceil(seconds_in(options.deadline)))
        try:
            self._settings.valid()  # A broken file may hold new patterns to redact.
            with Store(self._paths, settings) as store:
                context = context_of_call(store.index, store.state, settings, call)
                origin = self._first_folders.origin_of_prompt(store.index, settings, call, context)
                return search_planner.queries_for(store, context, origin, provider, prompt)
        except (LorelogError, OSError) as error:
            failure_log.log_failure("planning a search", error)
        return []
