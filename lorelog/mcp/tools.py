"""The MCP tools for memories.

They change only this project's memories, and read those of related projects too.
"""

from typing import Annotated, ClassVar

import msgspec
from msgspec import Meta

from ledger.errors import LorelogError
from ledger.kinds import MemoryKind, Verdict
from lorelog.client import control
from lorelog.mcp.protocol import Json
from lorelog.memory import rating, saving, status
from lorelog.policy import gate
from lorelog.policy.project_context import ProjectContext
from lorelog.recall import formatting, memory_search
from lorelog.recall.note_ranking import ranked_notes, unprompted
from lorelog.recall.ranking_context import ProjectRankingContext
from lorelog.recall.views import MemoryHit
from lorelog.store import Store
from lorelog.text import times
from lorelog.text.recall_headings import EVIDENCE
from projections import past_memories
from projections.memory_queries import MemoryFilter

Limit = Annotated[int, Meta(ge=1, le=100)]
Reach = Annotated[int, Meta(ge=0, le=50)]
When = Annotated[str, Meta(description="A date, or an age such as 7d")]


class ToolResult(msgspec.Struct, frozen=True):
    text: str
    fields: object


class Tool(msgspec.Struct, forbid_unknown_fields=True):
    """An MCP tool. Its fields are its arguments, and its docstring is what the model reads."""

    NAME: ClassVar[str]
    WRITES: ClassVar[bool] = False
    DESTROYS: ClassVar[bool] = False
    """Whether it can delete something. A change to a memory only adds an event to its history."""
    ALWAYS_LOADED: ClassVar[bool] = False
    """Whether Claude Code shows the model the whole tool from the start, and not only its name."""
    SYNONYMS: ClassVar[dict[str, str]] = {}
    """Other names that a model may well give an argument."""

    def run(self, store: Store, context: ProjectContext) -> ToolResult:
        raise NotImplementedError


class Recall(Tool):
    """Recall what earlier sessions learned about a task: give a few keywords, not a sentence.
    Without a query: the notes that a session starts with."""

    NAME = "memory_recall"
    ALWAYS_LOADED = True

    query: str = ""
    limit: Limit = 5

    def run(self, store: Store, context: ProjectContext) -> ToolResult:
        index, ranking = store.index, _ranking(store, context)
        if self.query.strip():
            only = MemoryFilter(projects=ranking.projects, unfinished=True, archived_too=True)
            backend = control.backend(store, keeps_model=True)
            found = memory_search.search(
                index,
                self.query,
                only,
                self.limit,
                snippet_length=600,
                ranking=ranking,
                backend=backend,
            )
            return _listing(found)
        trusted = store.settings.prompt_context.trusted
        notes = unprompted(
            ranked_notes(index, MemoryFilter(projects=context.visible, trusted=trusted))
        )
        best = [note.memory for note in notes[: max(self.limit, 15)]]
        hits = memory_search.as_hits(best, 300, ranking)
        hits = hits or memory_search.newest(
            index, MemoryFilter(projects=context.visible), self.limit, 0, ranking
        )
        return _listing(memory_search.MemoryResults(hits))


class MemorySearch(Tool):
    """Search memories by words and meaning. An identifier, "a phrase", a OR b, prefix* and
    -unwanted match exactly. After a failure, try kinds attempt and lesson."""

    NAME = "memory_search"

    query: str
    limit: Limit = 10
    offset: Annotated[int, Meta(ge=0, le=10_000)] = 0
    kinds: tuple[MemoryKind, ...] = ()
    since: When = ""
    until: When = ""
    as_of: Annotated[str, Meta(description="Answer from what was known on this date")] = ""

    def run(self, store: Store, context: ProjectContext) -> ToolResult:
        since, until = (times.parse_option(when or None) for when in (self.since, self.until))
        ranking = ProjectRankingContext(store.index, store.settings, context, past=bool(self.as_of))
        only = MemoryFilter(projects=ranking.projects, kinds=self.kinds, since=since, until=until)
        if self.as_of:
            only = past_memories.as_of(store.index, only, times.end_of(self.as_of))
        backend = control.backend(store, keeps_model=True)
        found = memory_search.search(
            store.index, self.query, only, self.limit, self.offset, ranking=ranking, backend=backend
        )
        return _listing(found)


class Timeline(Tool):
    """What was learned around one memory, oldest first. Without an anchor: the latest."""

    NAME = "memory_timeline"

    anchor: Annotated[str, Meta(description="A memory's ID")] = ""
    before: Reach = 5
    after: Reach = 5

    def run(self, store: Store, context: ProjectContext) -> ToolResult:
        ranking = _ranking(store, context)
        anchor = (
            memory_search.find(store.index, self.anchor, ranking.projects) if self.anchor else None
        )
        is_ours = anchor is None or anchor.project in context.visible
        only = MemoryFilter(projects=context.visible if is_ours else ranking.projects)
        hits = memory_search.timeline(store.index, anchor, only, self.before, self.after, ranking)
        return ToolResult(_lines(hits), {"anchor": anchor and anchor.id, "memories": hits})


class Get(Tool):
    """One memory in full, with where it came from."""

    NAME = "memory_get"

    id: str
    include_payloads: Annotated[bool, Meta(description="Add the turns that it cites")] = False

    def run(self, store: Store, context: ProjectContext) -> ToolResult:
        ranking = _ranking(store, context)
        memory = memory_search.find(store.index, self.id, ranking.projects)
        detail = memory_search.detail(
            store, memory, payloads=self.include_payloads, ranking=ranking
        )
        facts = {name: value for name, value in msgspec.structs.asdict(detail).items() if value}
        del facts["author"], facts["event"]
        text = formatting.flat(msgspec.json.encode(facts).decode())
        return ToolResult(f"{EVIDENCE}\n{text}", detail)


class Save(Tool, rename={"everywhere": "global"}):
    """Save what the next session should know: the user's correction or habit, a failure that will
    recur and its fix, a decision and its reason, or work put off. Keep exact identifiers."""

    NAME = "memory_save"
    ALWAYS_LOADED = True
    WRITES = True

    kind: MemoryKind
    title: Annotated[str, Meta(description="One self-contained line that says the lesson itself")]
    body: str = ""
    supersedes: Annotated[str | list[str] | None, Meta(description="IDs that this corrects")] = None
    everywhere: Annotated[bool, Meta(description="Only if the user said: in every project")] = False
    files: tuple[str, ...] = ()
    pool: Annotated[str, Meta(description="Only if the user said: a team's name, or private")] = ""

    def run(self, store: Store, context: ProjectContext) -> ToolResult:
        team, private = saving.destination(store, self.pool or None)
        ids = [self.supersedes] if isinstance(self.supersedes, str) else self.supersedes or []
        request = saving.SaveRequest(
            kind=self.kind,
            title=self.title,
            body=self.body,
            everywhere=self.everywhere,
            files=self.files,
            supersedes=[
                memory_search.find(store.index, id, context.visible) for id in ids[:100] if id
            ],
            origin="agent",
            private=private,
            pool=team,
        )
        receipt = saving.save(store, context, request)
        alike = [
            f"- [{m.id}] (near-duplicate) {formatting.flat(m.title)}"
            for m in receipt.near_duplicates
        ]
        advice = ["If one of these says the same, retract the weaker."] if alike else []
        notes = map(formatting.flat, [*receipt.omissions(), *receipt.sharing(store.index)])
        return ToolResult("\n".join([f"Saved {receipt.id}.", *notes, *alike, *advice]), receipt)


class Retract(Tool):
    """Hide a memory that is wrong or mere noise. The user can restore it. To correct one, use
    memory_save with supersedes."""

    NAME = "memory_retract"
    WRITES = True

    id: str
    reason: str = ""

    def run(self, store: Store, context: ProjectContext) -> ToolResult:
        memory = memory_search.find(store.index, self.id, context.visible)
        changed = status.retract(store, memory, self.reason)
        return ToolResult(f"Retracted {memory.id}.", {"id": memory.id, "changed": changed})


class Feedback(Tool):
    """Say what a memory that you were given was worth. It is ranked higher or lower from then on;
    a wrong one is no longer offered unasked."""

    NAME = "memory_feedback"
    WRITES = True

    id: str
    verdict: Verdict

    def run(self, store: Store, context: ProjectContext) -> ToolResult:
        memory = memory_search.find(store.index, self.id, _ranking(store, context).projects)
        changed = rating.rate(store, memory, self.verdict)
        text = f"Rated {memory.id} {self.verdict}."
        if self.verdict == "wrong":
            text += " If you know what is true, memory_save it with supersedes."
        return ToolResult(text, {"id": memory.id, "verdict": self.verdict, "changed": changed})


TOOLS = {tool.NAME: tool for tool in (Recall, MemorySearch, Timeline, Get, Save, Retract, Feedback)}


def call(store: Store, context: ProjectContext, kind: type[Tool], arguments: Json) -> ToolResult:
    """Check a tool call's arguments, and run the tool."""
    if context.denial(gate.RECALL):
        raise LorelogError(
            "project_off", "The user has switched lorelog off here.", "Go on without it."
        )
    synonyms = kind.SYNONYMS
    given = {synonyms.get(key, key): value for key, value in arguments.items() if value is not None}
    try:
        tool = msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise LorelogError("invalid_arguments", f"{error}.", "See the tool's schema.") from error
    return tool.run(store, context)


def _ranking(store: Store, context: ProjectContext) -> ProjectRankingContext:
    return ProjectRankingContext(store.index, store.settings, context)


def _listing(results: memory_search.MemoryResults) -> ToolResult:
    text = _lines(results.hits)
    if results.hits and results.match == "any":
        text += "\nNo memory has every word; these come closest."
    return ToolResult(text, results)


def _lines(hits: list[MemoryHit]) -> str:
    return "\n".join([EVIDENCE, *map(_line, hits)]) if hits else "No memories match."


def _line(hit: MemoryHit) -> str:
    labels = [hit.kind, times.shown(hit.time), *hit.caveats]
    if hit.shared:
        labels.append(formatting.shared_by(hit.shared_by or "you"))
    return formatting.flat(f"- [{hit.id}] ({', '.join(labels)}) {hit.title} — {hit.snippet}")
