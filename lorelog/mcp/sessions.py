"""The MCP tools that search and retell this project's past sessions."""

from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import Meta

from lorelog.client import control
from lorelog.mcp.tools import Limit, Tool, ToolResult, When
from lorelog.policy.project_context import ProjectContext
from lorelog.recall import formatting
from lorelog.recall.turn_search import TurnHit
from lorelog.sessions import context_text, queries
from lorelog.sessions.queries import Budget, Scope, SessionCriteria
from lorelog.store import Store
from lorelog.text import recall_headings, times


class SessionSearch(Tool):
    """Search past conversations of any agent: prompts, replies, commands and their output. Use it
    when no memory has the detail. Queries are as for memory_search."""

    NAME = "session_search"
    SYNONYMS: ClassVar[dict[str, str]] = {"harness": "agent"}

    query: str
    by: Literal["session", "turn"] = "session"
    limit: Limit = 10
    agent: str = ""
    since: When = ""
    session: str = ""
    tag: str = ""
    hint: Annotated[str, Meta(description="name=value, such as ticket=SB-412")] = ""
    role: queries.Role | None = None
    phrase: Annotated[bool, Meta(description="Only the literal query")] = False

    def run(self, store: Store, context: ProjectContext) -> ToolResult:
        only = SessionCriteria(
            agent=self.agent or None,
            since=times.parse_option(self.since or None),
            session=self.session or None,
            labels=queries.labels_wanted(
                (self.hint,) if self.hint else (), (self.tag,) if self.tag else ()
            ),
        )
        question = queries.Search(
            self.query, self.limit, self.by == "session", only, self.role, self.phrase
        )
        found = question.answer(
            store, Scope(context.visible, True, control.backend(store, keeps_model=True))
        )
        if not found.hits:
            return ToolResult("No session matches.", found)
        lines = [recall_headings.PAST_TURNS, *map(_line, found.hits)]
        if found.match == "any":
            lines.append(f"{recall_headings.MARGIN}No turn has every word; these come closest.")
        fields = {"note": recall_headings.PAST_TURNS} | msgspec.structs.asdict(found)
        return ToolResult("\n".join(lines), fields)


class SessionContext(Tool):
    """One past session as text. card: what it was. brief: also its outcome, files and where time
    was lost. excerpt: also its last turns, up to `budget` tokens."""

    NAME = "session_context"
    SYNONYMS: ClassVar[dict[str, str]] = {"session": "id"}

    id: str
    tier: context_text.Tier = "excerpt"
    budget: Budget = context_text.USUAL_BUDGET

    def run(self, store: Store, context: ProjectContext) -> ToolResult:
        question = queries.Retell(self.id, self.tier, self.budget)
        told = question.answer(store, Scope(context.visible, confined=True))
        return ToolResult(told.text, told)


TOOLS = {tool.NAME: tool for tool in (SessionSearch, SessionContext)}


def _line(hit: TurnHit) -> str:
    labels = [hit.agent, times.shown(hit.time), hit.role]
    labels += [f"on {hit.card_from}"] if hit.card_from else []
    return recall_headings.MARGIN + formatting.flat(
        f"[{hit.session}] ({', '.join(labels)}) {hit.snippet}"
    )
