"""The terminal interface of `lorelog session browse`: search as you type, with a preview."""

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import ClassVar, Literal, TypeVar

import msgspec
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual import on, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Footer, Input, Label, OptionList, Static

from ledger.errors import LorelogError, explained
from lorelog.cli import session_display
from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.recall.query_syntax import parse, with_prefix_match
from lorelog.sessions import catalogue, profiles, queries, resume_session
from lorelog.sessions.queries import Scope, SessionCriteria
from lorelog.sessions.result_text import location
from lorelog.store import Store
from lorelog.text import times
from lorelog.text.amounts import counted
from lorelog.text.terminal import printable

T = TypeVar("T")
Action = Literal["open", "context"]

_MOST_LISTED = 50
_DEBOUNCE_SECONDS = 0.05  # Keys that come faster than this cause one search.
_TURNS_SHOWN, _TURNS_BEFORE_A_HIT = 40, 2
_PREVIEW_TOKENS = 6_000
_STYLES = {"user": "bold", "tool": "dim"}


class PickedAction(msgspec.Struct, frozen=True):
    id: str
    action: Action


class PickerEntry(msgspec.Struct, frozen=True):
    id: str
    agent: str
    time: str
    text: str
    location: str
    event: str = ""
    """The ID of the turn that matched the search."""


class SessionSource:
    """Runs the picker's queries on one background thread, so that typing never waits for them."""

    def __init__(
        self, paths: Paths, settings: Settings, scope: Scope, only: SessionCriteria
    ) -> None:
        self._paths, self._settings, self._scope, self._only = paths, settings, scope, only
        self._thread = ThreadPoolExecutor(1)

    @cached_property
    def _store(self) -> Store:
        return Store(self._paths, self._settings)

    def close(self) -> None:
        self._thread.submit(lambda: self._store.close())
        self._thread.shutdown()

    async def entries(self, text: str) -> list[PickerEntry]:
        return await self._ask(lambda: self._matching(text) if text.strip() else self._newest())

    async def preview(self, entry: PickerEntry) -> profiles.Profile:
        return await self._ask(lambda: self._around_the_hit(entry))

    async def require_resumable(self, id: str) -> None:
        await self._ask(
            lambda: resume_session.resumption(self._store, self._scope.find(self._store, id))
        )

    async def _ask(self, question: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, question)
        except OSError as error:
            raise explained(error) from error

    def _newest(self) -> list[PickerEntry]:
        found = queries.Newest(_MOST_LISTED, self._only).answer(self._store, self._scope).sessions
        return [PickerEntry(s.id, s.agent, s.ended, session_display.about(s), "") for s in found]

    def _matching(self, text: str) -> list[PickerEntry]:
        question = queries.Search(with_prefix_match(text), _MOST_LISTED, only=self._only)
        return [
            PickerEntry(h.session, h.agent, h.time, h.snippet, location(h), h.event)
            for h in question.answer(self._store, self._scope).hits
        ]

    def _around_the_hit(self, entry: PickerEntry) -> profiles.Profile:
        store, parts = self._store, self._scope.find(self._store, entry.id)
        positions = catalogue.positions_of(store.index, parts)
        hit = [event.position for event in store.ledger.with_ids([bytes.fromhex(entry.event)])]
        place = positions.index(hit[0]) if hit and hit[0] in positions else 0
        offset = max(0, place - _TURNS_BEFORE_A_HIT)
        return profiles.show(store, parts, "excerpt", _TURNS_SHOWN, offset, _PREVIEW_TOKENS)


class Picker(App[PickedAction]):
    ENABLE_COMMAND_PALETTE = False
    CSS = """
    Input, Input:focus { border: round $primary; background: $background; background-tint: 0%; }
    OptionList { width: 2fr; height: 100%; border: none; background: $background; }
    OptionList > .option-list--option-highlighted { background: $primary 35%; color: $text; }
    VerticalScroll { width: 3fr; border-left: solid $panel; padding: 0 1; scrollbar-size: 1 1; }
    Label { width: 100%; padding: 0 1; color: $text-muted; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose('open')", "Resume", priority=True),
        Binding("ctrl+o", "choose('context')", "Print context"),
        Binding("down,ctrl+n", "move(1)", show=False),
        Binding("up,ctrl+p", "move(-1)", show=False),
        Binding("pagedown", "page(1)", "Scroll preview", priority=True),
        Binding("pageup", "page(-1)", show=False, priority=True),
        Binding("escape", "quit", "Quit"),
        Binding("ctrl+c", "quit", show=False, priority=True),
    ]

    def __init__(
        self, paths: Paths, settings: Settings, scope: Scope, only: SessionCriteria, text: str = ""
    ) -> None:
        super().__init__()
        self._source = SessionSource(paths, settings, scope, only)
        self._entries: list[PickerEntry] = []
        self._searched: str | None = None
        self._input = Input(text, placeholder="Search past sessions", select_on_focus=False)
        self._list, self._status = OptionList(), Label(markup=False)
        self._preview = Static(markup=False)
        self._pane = VerticalScroll(self._preview, can_focus=False)
        self._list.can_focus = False

    def compose(self) -> ComposeResult:
        yield from (self._input, Horizontal(self._list, self._pane), self._status, Footer())

    def on_mount(self) -> None:
        self._follow_typing()

    def on_unmount(self) -> None:
        self._source.close()

    def action_move(self, step: int) -> None:
        if self._entries:
            self._list.highlighted = ((self._list.highlighted or 0) + step) % len(self._entries)

    def action_page(self, step: int) -> None:
        self._pane.scroll_relative(y=step * (self._pane.size.height - 2), animate=False)

    async def action_choose(self, action: Action) -> None:
        await self._search()  # The list may not have caught up with the typing yet.
        if not self._entries:
            return
        id = self._entries[self._list.highlighted or 0].id
        try:
            if action == "open":
                await self._source.require_resumable(id)
        except LorelogError as error:
            self._status.update(printable(f"{error.message} Ctrl+O prints its context."))
        else:
            self.exit(PickedAction(id, action))

    @on(Input.Changed)
    @work(exclusive=True, group="search")
    async def _follow_typing(self) -> None:
        await asyncio.sleep(_DEBOUNCE_SECONDS)
        await self._search()

    async def _search(self) -> None:
        if (text := self._input.value) == self._searched:
            return
        try:
            self._entries = await self._source.entries(text)
            count = counted(len(self._entries), "session")
            status = f"The first {count}" if len(self._entries) == _MOST_LISTED else count
        except LorelogError as error:
            self._entries, status = [], error.message
        self._searched = text
        self._status.update(printable(status))
        self._list.set_options(_row(entry, self._words) for entry in self._entries)
        self._list.highlighted = 0 if self._entries else None
        self._follow_highlight()

    @on(OptionList.OptionHighlighted)
    @work(exclusive=True, group="preview")
    async def _follow_highlight(self) -> None:
        shown: RenderableType = ""
        try:
            for entry in self._entries[self._list.highlighted or 0 :][:1]:
                shown = _preview(await self._source.preview(entry), self._words)
        except LorelogError as error:
            shown = printable(error.message)
        self._preview.update(shown)
        self._pane.scroll_home(animate=False)

    @property
    def _words(self) -> tuple[str, ...]:
        return parse((self._searched or "")[:1000]).words


def _row(entry: PickerEntry, words: tuple[str, ...]) -> Text:
    heading = (times.shown(entry.time), entry.agent, entry.id[:8], entry.location)
    text = _highlighted(entry.text, words)
    text.truncate(140, overflow="ellipsis")
    return Text.assemble((printable("  ".join(heading)), "dim"), "\n", text, "\n")


def _preview(found: profiles.Profile, words: tuple[str, ...]) -> RenderableType:
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="dim", no_wrap=True)
    facts.add_column(overflow="fold")
    for name, value in session_display.facts(found, "brief"):
        if value:
            facts.add_row(Text(printable(name)), _highlighted(str(value), words))
    turns = (
        _highlighted(session_display.turn(turn, full=False), words, _STYLES.get(turn.role, ""))
        for turn in found.turns
    )
    gap = [""] if found.turns and found.turns[0].tool else []
    return Group(facts, *gap, *turns)


def _highlighted(text: str, words: tuple[str, ...], style: str = "") -> Text:
    """Highlight the words in a text. The result is a `Text`, so stored brackets are not markup."""
    marked = Text(printable(text), style)
    for word in words:
        marked.highlight_regex(f"(?i)(?<![a-z]){re.escape(word)}", "bold yellow")
    return marked
