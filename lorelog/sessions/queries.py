"""The queries about sessions. Each is serialisable, so that another machine can answer it too."""

from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

import msgspec
from msgspec import Meta

from lorelog import tracing
from lorelog.recall.backends import FULL_TEXT, Backend
from lorelog.recall.turn_search import TurnResults
from lorelog.sessions import annotations, catalogue, context_text, profiles, session_search
from lorelog.sessions.catalogue import Overview
from lorelog.store import Store
from lorelog.text.jsonl import well_formed
from projections.labels import TAG
from projections.session_queries import Session, SessionFilter

Answer = TypeVar("Answer", bound=msgspec.Struct)
Count = Annotated[int, Meta(ge=0, le=1 << 40)]
Budget = Annotated[int, Meta(ge=context_text.LEAST_BUDGET, le=context_text.MOST_BUDGET)]
Role = Literal["user", "assistant", "tool", "harness"]
Moment = Annotated[int, Meta(ge=-(1 << 62), le=1 << 62)]


class Scope(msgspec.Struct, frozen=True):
    """The projects that a query may read and the backend to use, set by the answering machine."""

    projects: tuple[str, ...] | None
    """The projects to read, or None for all."""
    confined: bool = False
    """Whether a session of another project is out of reach even by its ID."""
    backend: Backend = FULL_TEXT

    def find(self, store: Store, id: str) -> list[Session]:
        parts = catalogue.find(store.index, id, self.projects, confined=self.confined)
        return sorted(parts, key=lambda part: part.project not in (self.projects or ()))


class SessionCriteria(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    agent: str | None = None
    since: Moment | None = None
    until: Moment | None = None
    session: str | None = None
    labels: tuple[tuple[str, str], ...] = ()

    def filter(self, store: Store, scope: Scope) -> SessionFilter:
        parts = [] if self.session is None else scope.find(store, self.session)
        return SessionFilter(
            projects=tuple(part.project for part in parts) or scope.projects,
            agent=self.agent,
            since=self.since,
            until=self.until,
            id=parts[0].id if parts else None,
            labels=self.labels,
        )


class Listing(msgspec.Struct, frozen=True):
    sessions: list[Overview]


class Annotations(msgspec.Struct, frozen=True):
    id: str
    agent: str
    hints: dict[str, str]
    tags: list[str]
    changed: bool


class SessionQuery(
    msgspec.Struct, Generic[Answer], frozen=True, tag=str.lower, forbid_unknown_fields=True
):
    """The base of session queries. One with an unknown field is refused, not half answered."""

    ANSWER: ClassVar[type[Any]]

    def answer(self, store: Store, scope: Scope) -> Answer:
        raise NotImplementedError


class Search(SessionQuery[TurnResults], frozen=True):
    ANSWER = TurnResults

    query: str
    limit: Count
    by_session: bool = True
    only: SessionCriteria = SessionCriteria()
    role: Role | None = None
    phrase: bool = False

    def answer(self, store: Store, scope: Scope) -> TurnResults:
        only = msgspec.structs.replace(self.only.filter(store, scope), role=self.role)
        backend = None if self.phrase else scope.backend
        with tracing.span("recall.sessions") as span:
            found = session_search.search(
                store, self.query, only, self.limit, self.by_session, backend
            )
            span.note(hits=len(found.hits), fallback=(found.fallback or {}).get("code"))
        return found


class Newest(SessionQuery[Listing], frozen=True):
    ANSWER = Listing

    limit: Count
    only: SessionCriteria = SessionCriteria()

    def answer(self, store: Store, scope: Scope) -> Listing:
        return Listing(catalogue.newest(store, self.only.filter(store, scope), self.limit))


class Show(SessionQuery[profiles.Profile], frozen=True):
    ANSWER = profiles.Profile

    id: str
    tier: profiles.Tier
    limit: Count | None = None
    offset: Count = 0
    budget: Budget | None = None

    def answer(self, store: Store, scope: Scope) -> profiles.Profile:
        parts = scope.find(store, self.id)
        return profiles.show(store, parts, self.tier, self.limit, self.offset, self.budget)


class Retell(SessionQuery[context_text.SessionContextText], frozen=True):
    ANSWER = context_text.SessionContextText

    id: str
    tier: context_text.Tier
    budget: Budget

    def answer(self, store: Store, scope: Scope) -> context_text.SessionContextText:
        return context_text.retell(store, scope.find(store, self.id), self.tier, self.budget)


class Annotate(SessionQuery[Annotations], frozen=True):
    ANSWER = Annotations

    id: str
    changes: annotations.AnnotationChanges

    def answer(self, store: Store, scope: Scope) -> Annotations:
        parts = scope.find(store, self.id)
        changed = bool(self.changes) and annotations.annotate(store, parts, self.changes)
        hints, tags = catalogue.hints_and_tags(store.index, parts)
        return Annotations(parts[0].id, parts[0].agent, hints, tags, changed)


AnyQuestion = Search | Newest | Show | Retell | Annotate


def labels_wanted(hints: tuple[str, ...], tags: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    """Parse hint and tag filters into pairs. A hint is `name=value`, or a name for any value."""
    pairs = [hint.partition("=") for hint in hints]
    wanted = [(annotations.hint_name(name), well_formed(value).strip()) for name, _, value in pairs]
    return (*wanted, *((TAG, annotations.tag_name(tag)) for tag in tags))
