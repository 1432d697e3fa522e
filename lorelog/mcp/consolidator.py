"""The tools of `lorelog mcp --mode consolidator`, which reach only one group of memories."""

from typing import Annotated, ClassVar

import msgspec
from msgspec import Meta

from ledger.errors import LorelogError
from ledger.kinds import Verb
from lorelog.llm.reply_schema import Kind
from lorelog.mcp.tools import Tool, ToolResult
from lorelog.memory import pool_bindings
from lorelog.memory.consolidation import changes, groups, model_advice, runs
from lorelog.memory.consolidation.groups import MemoryGroup
from lorelog.memory.consolidation.runs import ConsolidationRun
from lorelog.policy.project_context import ProjectContext
from lorelog.recall import formatting
from lorelog.store import Store
from lorelog.text.recall_headings import EVIDENCE

INSTRUCTIONS = (
    f"{model_advice.GUIDANCE}\nCall consolidation_next_group until it says that it is done."
)

Ids = Annotated[
    list[str], Meta(min_length=1, max_length=100, description="From the group you hold")
]


class ConsolidationState:
    """The run that an agent has begun, and the group of memories that it is deciding on."""

    def __init__(self) -> None:
        self.run: ConsolidationRun | None = None
        self.group: MemoryGroup | None = None
        self._alone: set[str] = set()

    def next_group(self, store: Store, context: ProjectContext) -> ToolResult:
        run, held = self.run or runs.begin(store, "agent"), self.group
        self.run = self.group = None  # If it was taken over, asking again begins afresh.
        run.apply(store, [], [member.id for member in held.members] if held else ())
        passed = runs.reviewed(store) | self._alone
        related = groups.related_groups(store, context.visible, passed, on_alone=self._alone.add)
        self.group = next((group for group in related if _is_for_an_agent(store, group)), None)
        if self.group is None:
            run.finish(store)
            text = f"Done. The user can undo this with `lorelog consolidate --undo {run.id}`."
            return ToolResult(text, {"run": run.id, "done": True, "memories": [], "note": text})
        self.run = run
        members = [model_advice.shown(store, member.id, member) for member in self.group.members]
        text = f"{EVIDENCE}\n{formatting.flat(msgspec.json.encode(members).decode())}"
        return ToolResult(text, {"run": run.id, "done": False, "memories": members})

    def decide(self, store: Store, verb: Verb, ids: list[str], *merged: str) -> ToolResult:
        if self.run is None or self.group is None:
            raise LorelogError(
                "outside_group", "You hold no group.", "Call consolidation_next_group."
            )
        applied = self.run.apply(store, [changes.within(store, self.group, verb, ids, *merged)])
        if not applied:
            message = "One of them has changed since it was handed to you."
            raise LorelogError("changed_meanwhile", message, "Nothing was changed. Leave it alone.")
        result = {"run": self.run.id, "ids": applied[0].memories, "id": applied[0].result or None}
        return ToolResult(f"Done. {applied[0].result}".strip(), result)


def _is_for_an_agent(store: Store, group: MemoryGroup) -> bool:
    """Whether an agent may change a group: its project must be bound to each pool that has it.

    An agent's words may reach a team unreviewed only from a project that is bound to that team.
    """
    binding = pool_bindings.binding_of(store, group.audience.project)
    return all(binding and binding.pool == pool for pool in group.audience.pools)


class _ConsolidationTool(Tool):
    WRITES = True
    state: ClassVar[ConsolidationState] = ConsolidationState()  # A process serves one agent.


class NextGroup(_ConsolidationTool):
    """Get a group of related memories. Those of the last group that you left alone stay."""

    NAME = "consolidation_next_group"

    def run(self, store: Store, context: ProjectContext) -> ToolResult:
        return self.state.next_group(store, context)


class Merge(_ConsolidationTool):
    """Replace two or more memories of the group with one that keeps all that is still true."""

    NAME = "consolidation_merge"

    ids: Ids
    title: str
    body: str = ""
    kind: Kind | None = None

    def run(self, store: Store, context: ProjectContext) -> ToolResult:
        return self.state.decide(store, "merge", self.ids, self.kind or "", self.title, self.body)


class Promote(_ConsolidationTool):
    """Keep memories of the group for good: they are never archived."""

    NAME = "consolidation_promote"

    ids: Ids

    def run(self, store: Store, context: ProjectContext) -> ToolResult:
        return self.state.decide(store, "promote", self.ids)


class Discard(_ConsolidationTool):
    """Hide memories of the group that are noise, or that a newer one has made wrong."""

    NAME = "consolidation_discard"

    ids: Ids

    def run(self, store: Store, context: ProjectContext) -> ToolResult:
        return self.state.decide(store, "discard", self.ids)


TOOLS: dict[str, type[Tool]] = {tool.NAME: tool for tool in (NextGroup, Merge, Promote, Discard)}
