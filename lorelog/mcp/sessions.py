"""The tools that search and retell past sessions. They see only this project's."""

from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import Meta

from lorelog import times
from lorelog.capture.sites import Site
from lorelog.mcp.tools import Limit, Outcome, Tool, When
from lorelog.recall import wording
from lorelog.recall.sessions import Hit
from lorelog.service import client
from lorelog.sessions import questions, retelling
from lorelog.sessions.questions import Budget, Narrowing, Scope
from lorelog.store import Store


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
    role: questions.Role | None = None
    phrase: Annotated[bool, Meta(description="Only the literal query")] = False

    def run(self, store: Store, site: Site) -> Outcome:
        only = Narrowing(
            agent=self.agent or None,
            since=times.parse_option(self.since or None),
            session=self.session or None,
            labels=questions.labels_wanted(
                (self.hint,) if self.hint else (), (self.tag,) if self.tag else ()
            ),
        )
        question = questions.Search(
            self.query, self.limit, self.by == "session", only, self.role, self.phrase
        )
        found = question.answer(store, Scope(site.visible, True, client.backend(store)))
        if not found.hits:
            return Outcome("No session matches.", found)
        lines = [wording.PAST_TURNS, *map(_line, found.hits)]
        if found.match == "any":
            lines.append(f"{wording.MARGIN}No turn has every word; these come closest.")
        fields = {"note": wording.PAST_TURNS} | msgspec.structs.asdict(found)
        return Outcome("\n".join(lines), fields)


class SessionContext(Tool):
    """One past session as text. card: what it was. brief: also its outcome, files and where time
    was lost. excerpt: also its last turns, up to `budget` tokens."""

    NAME = "session_context"
    SYNONYMS: ClassVar[dict[str, str]] = {"session": "id"}

    id: str
    tier: retelling.Tier = "excerpt"
    budget: Budget = retelling.USUAL_BUDGET

    def run(self, store: Store, site: Site) -> Outcome:
        question = questions.Retell(self.id, self.tier, self.budget)
        told = question.answer(store, Scope(site.visible, confined=True))
        return Outcome(told.text, told)


TOOLS = {tool.NAME: tool for tool in (SessionSearch, SessionContext)}


def _line(hit: Hit) -> str:
    labels = [hit.agent, hit.time[:10], hit.role]
    labels += [f"on {hit.card_from}"] if hit.card_from else []
    return wording.MARGIN + wording.flat(f"[{hit.session}] ({', '.join(labels)}) {hit.snippet}")
