"""Answers a hook from the index as it stands. It takes no lock that a writer may hold."""

from collections.abc import Callable

import msgspec

from ledger.event import now
from lorelog.agents.hook_call import HookCall
from lorelog.agents.table import format_of
from lorelog.capture.sites import Site, site_at, site_of
from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.recall import injection, served
from lorelog.recall.gate import Shelf
from lorelog.recall.injection import Injection, Standing
from lorelog.recall.served import Recipient
from lorelog.state import State
from lorelog.times import DAY
from projections import projects, session_queries
from projections.index import Index

INJECTING_EVENTS = ("SessionStart", "SubagentStart", "UserPromptSubmit")

_MOST_CONTEXTS = 1_000
_MOST_SHELVES = 8

_View = tuple[tuple[str, ...], tuple[str, ...]]
"""The projects that apply, and the pools that are trusted."""


class Answer(msgspec.Struct, frozen=True):
    text: str = ""
    remember: Callable[[State], None] = lambda state: None
    """Records what was served. It runs after the hook has its answer."""


class Answers:
    """For one thread at a time. Raises `NotReady` if the index must be mended first."""

    def __init__(self, paths: Paths) -> None:
        self._index = Index(paths.index, None)
        self.state = State(paths)
        self._contexts: dict[Recipient, set[str]] = {}
        self._revision: object = None
        self._shelves: dict[_View, Shelf] = {}
        self._standings: dict[_View, Standing] = {}

    def close(self) -> None:
        self._index.close()
        self.state.close()

    def to(self, call: HookCall, settings: Settings) -> Answer:
        self._index.refresh()
        if (revision := (self._index.revision, now() // DAY)) != self._revision:
            self._revision, self._shelves, self._standings = revision, {}, {}
        site = self._site(call, settings)
        if site is None or site.mode == "off":
            return Answer()
        recipient = Recipient(call.session, call.agent, call.subagent)
        is_prompt = call.event == "UserPromptSubmit"
        afresh = not is_prompt and call.source != "resume"
        seen = self._seen(recipient, afresh)
        if is_prompt:
            given = self._digest(call, site, settings, seen)
        else:
            given = self._frame(site, settings, seen)
        seen.update(given.memories)

        def remember(state: State) -> None:
            if afresh:
                served.reset(state, recipient)
            if given.memories:
                served.record(state, recipient, given.memories, "prompt" if is_prompt else "frame")

        return Answer(given.text, remember)

    def _site(self, call: HookCall, settings: Settings) -> Site | None:
        if not call.cwd.startswith("/"):
            return None
        site = site_at(self._index, settings, call.cwd)
        if site.unrecorded and site.checkout and site.checkout.loose:
            # The agent has stepped into a mere folder, and is still at work on its project.
            for session in session_queries.starting_with(self._index, call.session or "\0"):
                if session.id == call.session and (
                    project := projects.get(self._index, session.project)
                ):
                    return site_of(self._index, settings, project)
        return site

    def _seen(self, recipient: Recipient, afresh: bool) -> set[str]:
        if not recipient.session:
            return set()
        if afresh or recipient not in self._contexts:
            if len(self._contexts) >= _MOST_CONTEXTS:
                del self._contexts[next(iter(self._contexts))]
            self._contexts[recipient] = (
                set() if afresh else served.in_context(self.state, recipient)
            )
        return self._contexts[recipient]

    def _digest(self, call: HookCall, site: Site, settings: Settings, seen: set[str]) -> Injection:
        prompt = format_of(call.agent).typed_part(call.prompt)
        if not (prompt and settings.prompt_context.enabled):
            return Injection()
        view = (site.visible, settings.prompt_context.trusted)
        if view not in self._shelves:
            if len(self._shelves) >= _MOST_SHELVES:
                self._shelves.clear()
            self._shelves[view] = Shelf(self._index, *view)
        shelf = self._shelves[view]
        return injection.digest(shelf, prompt, settings.prompt_context, seen, call.session)

    def _frame(self, site: Site, settings: Settings, seen: set[str]) -> Injection:
        view = (site.visible, settings.prompt_context.trusted)
        if view not in self._standings:
            self._standings[view] = injection.standing_in(self._index, *view)
        given = injection.frame(self._standings[view], settings.injection.budget_tokens, seen)
        if served.FRAME in seen and not given.memories:
            return Injection()
        return Injection(given.text, (served.FRAME, *given.memories))
