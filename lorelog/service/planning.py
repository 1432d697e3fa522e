"""Decides whether a prompt is one that the user wants a model to plan the search for."""

import math
from collections.abc import Callable

from ledger.errors import LorelogError
from lorelog import faults
from lorelog.agents.hook_call import HookCall
from lorelog.agents.table import format_of
from lorelog.capture import agent_pauses
from lorelog.capture.sites import site_at
from lorelog.config.paths import Paths
from lorelog.config.providers import seconds_in
from lorelog.config.settings import Settings
from lorelog.extract.filter.sifting import worth_recalling
from lorelog.recall.gate import is_everyday
from lorelog.recall.prompts import cue_of
from lorelog.service.live_settings import LiveSettings
from lorelog.store import Store

_MOST_SESSIONS = 10_000


class Planning:
    """Any number of threads may call it."""

    def __init__(self, paths: Paths, settings: LiveSettings) -> None:
        self._paths, self._settings = paths, settings
        self._planned: set[str] = set()

    def queries(self, call: HookCall, settings: Settings, hold: Callable[[int], None]) -> list[str]:
        """`hold` asks the hook to wait that many seconds longer. A failure gives no queries."""
        if call.event == "SessionStart":  # Also after a compaction, a clear or a resume.
            self._planned.discard(call.session)
        context = settings.prompt_context
        if context.planner == "rules" or call.event != "UserPromptSubmit" or not context.enabled:
            return []
        if (
            call.subagent
            or not call.session
            or not call.cwd.startswith("/")
            or call.session in self._planned
        ):
            return []
        from lorelog.extract import planner

        prompt = worth_recalling(
            self._paths, settings, format_of(call.agent).typed_part(call.prompt, call.cwd)
        )
        provider = planner.provider_for(settings, call.agent)
        if not (provider and prompt) or is_everyday(cue_of(prompt).terms):
            return []
        if len(self._planned) >= _MOST_SESSIONS:
            self._planned.clear()
        self._planned.add(call.session)
        hold(math.ceil(seconds_in(context.deadline)))
        try:
            self._settings.valid()  # A broken file may hold new patterns to redact.
            with Store(self._paths, settings) as store:
                site = site_at(store.index, settings, call.cwd)
                is_paused = agent_pauses.is_paused(store, call.agent, call.session)
                if not is_paused and planner.is_worth_asking(store, site, provider):
                    return planner.queries_for(store, provider, prompt)
        except (LorelogError, OSError) as error:
            faults.log_failure("planning a search", error)
        return []
