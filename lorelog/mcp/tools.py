"""The memory tools: their arguments, and what each does. They see one project's memories.

Those that only read also see the memories of related projects.
"""

from collections.abc import Mapping
from typing import Annotated, ClassVar

import msgspec
from msgspec import Meta

from ledger.errors import LorelogError
from ledger.kinds import MemoryKind, Verdict
from lorelog import times
from lorelog.capture.sites import Site
from lorelog.memory import rating, saving, standing
from lorelog.recall import memories, wording
from lorelog.recall.notes import ranked_notes, unprompted
from lorelog.recall.vantage import SiteVantage
from lorelog.recall.views import Hit
from lorelog.service import client
from lorelog.store import Store
from projections import past
from projections.memory_queries import Filter

Limit = Annotated[int, Meta(ge=1, le=100)]
Reach = Annotated[int, Meta(ge=0, le=50)]
When = Annotated[str, Meta(description="A date, or an age such as 7d")]


class Outcome(msgspec.Struct, frozen=True):
    text: str
    fields: object


class Tool(msgspec.Struct, forbid_unknown_fields=True):
    """A tool's fields are its arguments, and its docstring is what the model reads."""

    NAME: ClassVar[str]
    WRITES: ClassVar[bool] = False
    ALWAYS_LOADED: ClassVar[bool] = False
    """Claude Code shows a model only the names of other tools, until it asks for them."""
    SYNONYMS: ClassVar[dict[str, str]] = {}
    """Other names that a model may well give an argument."""

    def run(self, store: Store, site: Site) -> Outcome:
        raise NotImplementedError


class Recall(Tool):
    """Recall what earlier sessions learned about a task: give a few keywords, not a sentence.
    Without a query: the notes that a session starts with."""

    NAME = "memory_recall"
    ALWAYS_LOADED = True

    query: str = ""
    limit: Limit = 5

    def run(self, store: Store, site: Site) -> Outcome:
        index, vantage = store.index, _vantage(store, site)
        if self.query.strip():
            only = Filter(projects=vantage.projects, unfinished=True, archived_too=True)
            backend = client.backend(store)
            return _listing(
                memories.search(
                    index,
                    self.query,
                    only,
                    self.limit,
                    snippet_length=600,
                    vantage=vantage,
                    backend=backend,
                )
            )
        trusted = store.settings.prompt_context.trusted
        notes = unprompted(ranked_notes(index, Filter(projects=site.visible, trusted=trusted)))
        best = [note.memory for note in notes[: max(self.limit, 15)]]
        hits = memories.as_hits(best, 300, vantage)
        hits = hits or memories.newest(index, Filter(projects=site.visible), self.limit, 0, vantage)
        return _listing(memories.Results(hits))


class Search(Tool):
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

    def run(self, store: Store, site: Site) -> Outcome:
        since, until = (times.parse_option(when or None) for when in (self.since, self.until))
        vantage = SiteVantage(store.index, store.settings, site, past=bool(self.as_of))
        only = Filter(projects=vantage.projects, kinds=self.kinds, since=since, until=until)
        if self.as_of:
            only = past.as_of(store.index, only, times.end_of(self.as_of))
        backend = client.backend(store)
        return _listing(
            memories.search(
                store.index,
                self.query,
                only,
                self.limit,
                self.offset,
                vantage=vantage,
                backend=backend,
            )
        )


class Timeline(Tool):
    """What was learned around one memory, oldest first. Without an anchor: the latest."""

    NAME = "memory_timeline"

    anchor: Annotated[str, Meta(description="A memory's ID")] = ""
    before: Reach = 5
    after: Reach = 5

    def run(self, store: Store, site: Site) -> Outcome:
        vantage = _vantage(store, site)
        anchor = memories.find(store.index, self.anchor, vantage.projects) if self.anchor else None
        is_ours = anchor is None or anchor.project in site.visible
        only = Filter(projects=site.visible if is_ours else vantage.projects)
        hits = memories.timeline(store.index, anchor, only, self.before, self.after, vantage)
        return Outcome(_lines(hits), {"anchor": anchor and anchor.id, "memories": hits})


class Get(Tool):
    """One memory in full, with where it came from."""

    NAME = "memory_get"

    id: str
    include_payloads: Annotated[bool, Meta(description="Add the turns that it cites")] = False

    def run(self, store: Store, site: Site) -> Outcome:
        vantage = _vantage(store, site)
        memory = memories.find(store.index, self.id, vantage.projects)
        detail = memories.detail(store, memory, payloads=self.include_payloads, vantage=vantage)
        facts = {name: value for name, value in msgspec.structs.asdict(detail).items() if value}
        del facts["author"], facts["event"]
        return Outcome(
            f"{wording.EVIDENCE}\n{wording.flat(msgspec.json.encode(facts).decode())}", detail
        )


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

    def run(self, store: Store, site: Site) -> Outcome:
        team, private = saving.destination(store, self.pool or None)
        ids = [self.supersedes] if isinstance(self.supersedes, str) else self.supersedes or []
        request = saving.Request(
            kind=self.kind,
            title=self.title,
            body=self.body,
            everywhere=self.everywhere,
            files=self.files,
            supersedes=[memories.find(store.index, id, site.visible) for id in ids[:100] if id],
            origin="agent",
            private=private,
            pool=team,
        )
        receipt = saving.save(store, site, request)
        alike = [
            f"- [{m.id}] (near-duplicate) {wording.flat(m.title)}" for m in receipt.near_duplicates
        ]
        advice = ["If one of these says the same, retract the weaker."] if alike else []
        sharing = map(wording.flat, receipt.sharing(store.index))
        return Outcome("\n".join([f"Saved {receipt.id}.", *sharing, *alike, *advice]), receipt)


class Retract(Tool):
    """Hide a memory that is wrong or mere noise. The user can restore it. To correct one, use
    memory_save with supersedes."""

    NAME = "memory_retract"
    WRITES = True

    id: str
    reason: str = ""

    def run(self, store: Store, site: Site) -> Outcome:
        memory = memories.find(store.index, self.id, site.visible)
        changed = standing.retract(store, memory, self.reason)
        return Outcome(f"Retracted {memory.id}.", {"id": memory.id, "changed": changed})


class Feedback(Tool):
    """Say what a memory that you were given was worth. It is ranked higher or lower from then on;
    a wrong one is no longer offered unasked."""

    NAME = "memory_feedback"
    WRITES = True

    id: str
    verdict: Verdict

    def run(self, store: Store, site: Site) -> Outcome:
        memory = memories.find(store.index, self.id, _vantage(store, site).projects)
        changed = rating.rate(store, memory, self.verdict)
        text = f"Rated {memory.id} {self.verdict}."
        if self.verdict == "wrong":
            text += " If you know what is true, memory_save it with supersedes."
        return Outcome(text, {"id": memory.id, "verdict": self.verdict, "changed": changed})


TOOLS = {tool.NAME: tool for tool in (Recall, Search, Timeline, Get, Save, Retract, Feedback)}


def call(
    store: Store,
    site: Site,
    name: str,
    arguments: dict[str, object],
    offered: Mapping[str, type[Tool]] = TOOLS,
) -> Outcome:
    if name not in offered:
        raise LorelogError(
            "not_found", f"There is no tool `{name[:80]}`.", f"Use {', '.join(offered)}."
        )
    if site.mode == "off":
        raise LorelogError(
            "project_off", "The user has switched lorelog off here.", "Go on without it."
        )
    synonyms = offered[name].SYNONYMS
    given = {synonyms.get(key, key): value for key, value in arguments.items() if value is not None}
    try:
        tool = msgspec.convert(given, offered[name], strict=False)
    except msgspec.ValidationError as error:
        raise LorelogError("invalid_arguments", f"{error}.", "See the tool's schema.") from error
    return tool.run(store, site)


def _vantage(store: Store, site: Site) -> SiteVantage:
    return SiteVantage(store.index, store.settings, site)


def _listing(results: memories.Results) -> Outcome:
    text = _lines(results.hits)
    if results.hits and results.match == "any":
        text += "\nNo memory has every word; these come closest."
    return Outcome(text, results)


def _lines(hits: list[Hit]) -> str:
    return "\n".join([wording.EVIDENCE, *map(_line, hits)]) if hits else "No memories match."


def _line(hit: Hit) -> str:
    labels = [hit.kind, hit.time[:10], *hit.caveats]
    if hit.shared:
        labels.append(wording.shared_by(hit.shared_by or "you"))
    return wording.flat(f"- [{hit.id}] ({', '.join(labels)}) {hit.title} — {hit.snippet}")
