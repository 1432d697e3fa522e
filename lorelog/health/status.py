"""Gathers what `lorelog status` shows, without starting the service."""

import os
from typing import TYPE_CHECKING

import msgspec

from ledger.event import now
from ledger.kinds import KnowledgeDefined
from lorelog import __version__
from lorelog.agents.registry import INSTALLABLE
from lorelog.app.vector_status import VectorProgress, progress_of
from lorelog.capture import cursors, spool
from lorelog.client import control
from lorelog.client.control import ServiceStatus
from lorelog.config.settings import SearchContext
from lorelog.erasure import notices
from lorelog.erasure.notices import OpenNotice
from lorelog.health.agents import checks_of, standing
from lorelog.health.background_work import pauses_in_force
from lorelog.health.disk import Disk, disk_of
from lorelog.recall import served
from lorelog.store import Store
from lorelog.sync import served_relay
from lorelog.text.times import DAY
from projections import memory_queries, projects, session_queries
from projections.index import unknown_events

if TYPE_CHECKING:
    from lorelog.extract.status import Admission, ExtractionStatus, WorkerReport
    from lorelog.health.relay import RelayStatus
    from lorelog.knowledge.status import BaseStatus
    from lorelog.sync.status import PoolStatus


class Status(msgspec.Struct, frozen=True, kw_only=True):
    version: str
    service: ServiceStatus
    memories: int
    sessions: int
    projects: int
    events: int
    unknown_events: int
    """The number of events that a later version wrote. They appear after an upgrade."""
    transcripts: int
    unreadable_lines: int
    spooled: int
    undistilled_sessions: int
    provider: str
    search: VectorProgress
    search_context: SearchContext
    served: dict[str, int]
    """Memories given in the last 24 hours, by `frame`, `prompt`, `search` and `fix`."""
    knowledge: list["BaseStatus"]
    workers: list["WorkerReport"]
    admission: "Admission | None"
    jobs: dict[str, int]
    """Jobs by state. Like `workers` and `admission`, it is empty until a model is used."""
    paused: list[str]
    """What is paused: `everywhere`, or the names of projects, agents and sessions."""
    agents: dict[str, str]
    problems: list[str]
    sync: list["PoolStatus"]
    """The pools as `sync status` shows them, or none without an identity."""
    relay: "RelayStatus | None"
    """The relay that this machine serves, as `relay status` shows it."""
    notices: list[OpenNotice]
    data_dir: str
    bytes: int
    """The size of the ledger and the index."""
    disk: Disk


def status_of(store: Store) -> Status:
    index, paths = store.index, store.paths
    followed = cursors.followed(store)
    models, service = _models(store), control.status(paths)
    rejected = service.config.last_reload_error
    return Status(
        workers=models.workers if models else [],
        admission=models.admission if models else None,
        jobs=models.jobs if models else {},
        version=__version__,
        service=service,
        memories=sum(memory_queries.count_by_kind(index, memory_queries.MemoryFilter()).values()),
        sessions=session_queries.count(index, session_queries.SessionFilter()),
        projects=len(projects.every(index)),
        events=store.ledger.head().position,
        unknown_events=unknown_events(store.ledger),
        transcripts=len(followed),
        unreadable_lines=sum(cursor.unreadable for _, cursor in followed if cursor),
        spooled=len(spool.notes(paths.spool)),
        undistilled_sessions=len(session_queries.unfinished(index, summarised=False)),
        provider=store.settings.provider.kind,
        search=progress_of(store),
        search_context=store.settings.search_context,
        served=served.count_since(store.state, now() - DAY),
        knowledge=_bases(store),
        paused=pauses_in_force(store),
        agents={agent: standing(checks_of(paths, agent)) for agent in INSTALLABLE},
        problems=[f"{problem.work}: {problem.code}" for problem in store.state.problems()]
        + (["settings: config_reload_failed"] if rejected else []),
        sync=_pools(store),
        relay=_relay(store),
        notices=notices.open_notices(store),
        data_dir=os.fsencode(paths.data).decode(errors="replace"),
        bytes=sum(os.path.getsize(file) for file in (paths.ledger, paths.index)),
        disk=disk_of(store),
    )


def _models(store: Store) -> "ExtractionStatus | None":
    if not (store.settings.provider.is_model or store.paths.leases.exists()):
        return None
    from lorelog.extract.status import report_of

    return report_of(store)


def _bases(store: Store) -> list["BaseStatus"]:
    if not store.ledger.count(KnowledgeDefined.KIND):
        return []
    from lorelog.knowledge import bases, status

    return [status.status_of(store, base) for base in bases.every(store)]


def _relay(store: Store) -> "RelayStatus | None":
    if not (served := served_relay.find(store.paths)):
        return None
    from lorelog.health.relay import relay_status

    return relay_status(store.paths, store.settings, served)


def _pools(store: Store) -> list["PoolStatus"]:
    if not store.paths.identity.exists():
        return []
    from lorelog.sync.status import pools_of

    return pools_of(store)
