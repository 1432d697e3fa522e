"""Answers a hook from the index as it stands. It takes no lock that a writer may hold."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import msgspec

from ledger.errors import StorageError
from lorelog.agents.hook_call import HookCall, dialect_for
from lorelog.agents.table import format_of
from lorelog.capture import agent_pauses
from lorelog.capture.sites import Site, site_at, site_of
from lorelog.config.paths import Paths
from lorelog.config.providers import seconds_in
from lorelog.config.settings import RecallSearch, Settings
from lorelog.embedding.errors import NoVectors
from lorelog.extract.filter.sifting import worth_recalling
from lorelog.recall import (
    branches,
    earlier_fixes,
    injection,
    search_context,
    served,
    suggestions,
)
from lorelog.recall.branches import Offshoot
from lorelog.recall.gate import Cue, is_everyday
from lorelog.recall.injection import Injection
from lorelog.recall.meaning import Library
from lorelog.recall.prompts import cue_of
from lorelog.recall.search_context import Turns
from lorelog.recall.searches import Search
from lorelog.recall.served import Recipient
from lorelog.recall.shelves import Shelves
from lorelog.recall.signatures import Signature
from lorelog.recall.vantage import SiteVantage
from lorelog.service.branch_watcher import BranchWatcher
from lorelog.service.project_notes import ProjectNotes
from lorelog.service.tool_calls import narrowed
from lorelog.service.vectoriser import Vectoriser
from lorelog.sessions import handoffs
from lorelog.state import State
from lorelog.store import Store
from projections import memory_queries, projects, session_queries
from projections.index import Index
from projections.memory_queries import Filter
from projections.neighbours import Neighbours, Vectors

INJECTING_EVENTS = ("SessionStart", "SubagentStart", "UserPromptSubmit")

_MOST_CONTEXTS = 1_000
_SECONDS_FOR_FILES = 0.15
_SECONDS_TO_LOAD = 0.5
_RECENT_MEMORIES = 30


class Answer(msgspec.Struct, frozen=True):
    text: str = ""
    remember: Callable[[State], None] = lambda state: None
    """Records what was served. It runs after the hook has its answer."""
    take_back: Callable[[], "Answer"] = lambda: Answer()
    """For when the hook has gone: all of it is due again. Returns what is left to record."""

    def followed_by(self, other: "Answer") -> "Answer":
        def remember(state: State) -> None:
            self.remember(state)
            other.remember(state)

        text = "\n\n".join(filter(None, (self.text, other.text)))
        return Answer(text, remember, lambda: self.take_back().followed_by(other.take_back()))


class Answers:
    """For one thread at a time. Raises `NotReady` if the index must be mended first."""

    def __init__(self, paths: Paths, vectoriser: Vectoriser | None = None) -> None:
        self._paths = paths
        self._index = Index(paths.index, None)
        self._vectoriser, self._library = vectoriser, Library(paths, self._index)
        self._embedding = ThreadPoolExecutor(1, "prompts")
        self.state = State(paths)
        self._contexts: dict[Recipient, set[str]] = {}
        self._shelves = Shelves(self._index)
        self._notes = ProjectNotes(paths, self._index, self.state)
        self._turns = Turns()
        self._courier = handoffs.Courier(self._index, self.state)
        self.branches = BranchWatcher()

    def close(self) -> None:
        self._embedding.shutdown()
        self._library.close()
        self._index.close()
        self.state.close()

    def prepare(self) -> bool:
        """One step of what can be done before the next prompt. Returns whether there are more."""
        self._index.refresh()
        return self._shelves.prepare()

    def to(self, call: HookCall, settings: Settings, queries: Sequence[str] = ()) -> Answer:
        """`queries` are what a planner would search for, beside the prompt itself."""
        if dialect_for(call.agent).frames_at_start:
            return self._to(call, settings, queries)
        if call.event != "UserPromptSubmit":
            return Answer()
        seen = self._seen(Recipient(call.session, call.agent, call.subagent), afresh=False)
        start = call._replace(event="SessionStart", source="resume")
        first = Answer() if served.FRAME in seen else self._to(start, settings, ())
        return first.followed_by(self._to(call, settings, queries))

    def _to(self, call: HookCall, settings: Settings, queries: Sequence[str]) -> Answer:
        is_prompt = call.event == "UserPromptSubmit"
        typed = format_of(call.agent).typed_part(call.prompt, call.cwd) if is_prompt else ""
        prompt = typed and worth_recalling(self._paths, settings, typed)
        early = self._early_cue(prompt, settings)
        if (site := self._open_site(call, settings)) is None:
            return Answer()
        recipient = Recipient(call.session, call.agent, call.subagent)
        afresh = not is_prompt and call.source != "resume"
        seen = self._seen(recipient, afresh)
        handed: dict[bytes, str] = {}
        vantage, asked = self._vantage(site, settings), Injection()
        if is_prompt:
            is_first = not self._turns.has_begun(recipient)
            if prompt or call.subagent:
                self._turns.begin(recipient, prompt)
            if prompt and call.session and not call.subagent:
                handed = self._courier.take(call.session, site.project.members)
            given = Injection()
            if prompt and settings.prompt_context.enabled:
                late = self._notes.late(recipient, site, settings, vantage, seen)
                known = seen.union(late.memories) if late.memories else seen
                cues = self._cues(prompt, early, queries, call, site, settings)
                digest = self._digest(cues, is_first, call.session, settings, vantage, known)
                if not digest.text:
                    digest = self._notes.for_request(prompt, site, settings, vantage, known)
                given, asked = late + digest, self._notes.suggestion(recipient, prompt)
            if not handoffs.fit(*handed.values(), given.text):
                given = Injection()
        else:
            self._shelves.expect((vantage.projects, settings.prompt_context.trusted))
            given = self._notes.at_start(recipient, site, settings, vantage, seen)
        new = set(given.memories) - seen
        seen.update(new)
        expected = self._recent_offshoots(site) if call.event == "SessionStart" else []

        def begin(state: State) -> None:
            self.branches.catch_up(expected)
            if afresh:
                served.reset(state, recipient)

        def take_back() -> Answer:
            seen.difference_update(new)
            self._courier.take_back(handed)
            return Answer("", begin)

        def remember(state: State) -> None:
            handoffs.note_delivered(state, handed)
            begin(state)
            served.record(state, recipient, given.memories, "prompt" if is_prompt else "frame")
            served.record(state, recipient, asked.memories, suggestions.VIA)

        text = "\n".join(filter(None, [*handed.values(), given.text, asked.text]))
        return Answer(text, remember, take_back)

    def about_tool(
        self, call: HookCall, question: Search | Signature, settings: Settings, deadline: float
    ) -> Answer:
        """Past the monotonic `deadline` the hook has gone, so nothing counts as served."""
        if (site := self._open_site(call, settings)) is None:
            return Answer()
        recipient = Recipient(call.session, call.agent, call.subagent)
        seen, index = self._seen(recipient, afresh=False), self._index
        site = narrowed(site, call.cwd, question) if isinstance(question, Search) else site
        vantage = self._vantage(site, settings)
        trusted = settings.prompt_context.trusted
        only = Filter(projects=vantage.projects, unfinished=True, trusted=trusted)
        if isinstance(question, Search):
            via, limits = "search", settings.search_context
            turn = self._turns.of(recipient, seconds_in(limits.retention))
            given = search_context.digest(index, question, turn, limits, only, vantage, seen)
        else:  # An error that has come back is just what an old fix was kept for.
            only = msgspec.structs.replace(only, archived_too=True)
            via = "fix"
            line = earlier_fixes.error_line(call.output, call.cwd)
            arose = self._notes.for_error(line, site, settings)
            given = earlier_fixes.digest(index, question, only, vantage, seen, arose)
        if not given.memories or time.monotonic() > deadline:
            return Answer()
        new = served.marks_of(given.memories, via) - seen
        seen.update(new)

        def take_back() -> Answer:
            seen.difference_update(new)
            return Answer()

        def remember(state: State) -> None:
            served.record(state, recipient, given.memories, via)

        return Answer(given.text, remember, take_back)

    def _open_site(self, call: HookCall, settings: Settings) -> Site | None:
        """None where nothing may be recalled."""
        self._index.refresh()
        site = self._site(call, settings)
        return site if site and site.mode != "off" else None

    def _vantage(self, site: Site, settings: Settings) -> SiteVantage:
        judge = self.branches.is_merged
        return SiteVantage(self._index, settings, site, judge=judge, patience=_SECONDS_FOR_FILES)

    def _recent_offshoots(self, site: Site) -> list[Offshoot]:
        if not (site.checkout and site.checkout.git_dir):
            return []
        only = Filter(projects=site.project.members)
        recent = memory_queries.newest(self._index, only, _RECENT_MEMORIES)
        return branches.offshoots(site.checkout, recent)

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

    def _cues(
        self,
        prompt: str,
        early: Cue | None,
        queries: Sequence[str],
        call: HookCall,
        site: Site,
        settings: Settings,
    ) -> list[Cue]:
        """The prompt's, and then those of a planner's queries."""
        if settings.recall_search.is_remote and self._stays_here(call, site, settings):
            settings = msgspec.structs.replace(settings, recall_search=RecallSearch(backend="fts"))
        planned = [self._cue(text, settings) for text in queries]
        return [early or self._cue(prompt, settings), *planned]

    def _digest(
        self,
        cues: list[Cue],
        is_first: bool,
        session: str,
        settings: Settings,
        vantage: SiteVantage,
        seen: set[str],
    ) -> Injection:
        limits = settings.prompt_context
        cue = msgspec.structs.replace(cues[0], is_follow_up=not is_first)
        shelf = self._shelves.of((vantage.projects, limits.trusted))
        return injection.digest(shelf, cue, limits, seen, session, vantage, cues[1:])

    def _stays_here(self, call: HookCall, site: Site, settings: Settings) -> bool:
        if site.mode == "local" or projects.is_paused(self._index, site.project):
            return True
        with Store(self._paths, settings) as store:
            return agent_pauses.is_paused(store, call.agent, call.session)

    def _early_cue(self, prompt: str, settings: Settings) -> Cue | None:
        """The model takes longest, so it starts first. For a server the mode must be known."""
        is_wanted = prompt and settings.prompt_context.enabled and not settings.recall_search.server
        return self._cue(prompt, settings) if is_wanted else None

    def _cue(self, prompt: str, settings: Settings) -> Cue:
        """The model reads the prompt on another core, while this one looks up its words."""
        search, vectoriser = settings.recall_search, self._vectoriser
        cue = cue_of(prompt, search.method)
        if not (vectoriser and search.provider) or is_everyday(cue.terms):
            return cue
        if (model := vectoriser.model_for(search, _SECONDS_TO_LOAD)) is None:
            return cue

        def embed() -> Vectors:
            if not model.is_remote:
                return model.query(cue.gist, hurried=True)
            with Store(self._paths, settings) as store:
                gist = cue_of(store.redactor.redact(prompt)).gist
            return model.query(gist, hurried=True)

        vector = self._embedding.submit(embed)

        @cache
        def sense() -> tuple[Neighbours, Vectors] | None:
            try:
                return self._library.neighbours(search, "memories", model), vector.result()
            except NoVectors as error:
                vectoriser.distrust(model, error)
            except (StorageError, OSError):
                pass  # The vectoriser meets the same fault, and reports it.
            return None

        return msgspec.structs.replace(cue, sense=sense)
