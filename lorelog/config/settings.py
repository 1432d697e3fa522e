"""The settings and their defaults. `docs/settings.md` describes each."""

from typing import Annotated, Literal

from msgspec import Meta

from lorelog.config.providers import Extract, Provider, Scheduler
from lorelog.config.section import Section as Section

# Both agents cut injected text at 10,000 bytes.
Bytes = Annotated[int, Meta(ge=256, le=9000)]
PoolId = Annotated[str, Meta(pattern=r"^\s*(pool_)?[0-9a-fA-F]{12,64}\s*$")]
Tokens = Annotated[int, Meta(ge=0, le=2500)]


class Capture(Section, frozen=True):
    opt_in: bool = False


class Redaction(Section, frozen=True):
    patterns: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()


class Projects(Section, frozen=True):
    join_by_remote: bool = True


class EventFilter(Section, frozen=True):
    mode: Literal["on", "preview", "off"] = "on"


class Injection(Section, frozen=True):
    budget_tokens: Tokens = 800


class PromptContext(Section, frozen=True):
    enabled: bool = True
    max_items: Annotated[int, Meta(ge=1, le=50)] = 5
    max_bytes: Bytes = 2048
    min_relevance: Annotated[float, Meta(ge=0, le=1)] = 0.0
    shared_pools: tuple[PoolId, ...] = ()

    @property
    def trusted(self) -> tuple[str, ...]:
        """The starts of those pools' IDs. A name would not do: any admin can choose it."""
        return tuple(pool.strip().removeprefix("pool_").lower() for pool in self.shared_pools)

    def trusts(self, pool: bytes) -> bool:
        return pool.hex().startswith(self.trusted)


class SearchContext(Section, frozen=True):
    enabled: bool = True
    max_items: Annotated[int, Meta(ge=1, le=50)] = 3
    max_bytes: Annotated[int, Meta(ge=512, le=9000)] = 2048
    max_turn_attempts: Annotated[int, Meta(ge=1, le=1000)] = 5
    max_turn_bytes: Annotated[int, Meta(ge=512, le=1_000_000)] = 6144


class FixContext(Section, frozen=True):
    enabled: bool = True


class RecallSearch(Section, frozen=True):
    backend: Literal["fts"] = "fts"


class Consolidation(Section, frozen=True):
    automatic: bool = True
    archive_after_days: Annotated[int, Meta(ge=0, le=36_500)] = 180
    group_max: Annotated[int, Meta(ge=2, le=50)] = 12
    run_lease: Annotated[float, Meta(gt=0)] = 1800.0


class Service(Section, frozen=True):
    idle_seconds: Annotated[float, Meta(gt=0, le=31_536_000)] = 1800.0
    update_installs: bool = True


class RelayQuota(Section, frozen=True):
    account_bytes: Annotated[int, Meta(ge=1)] = 1 << 30
    account_pools: Annotated[int, Meta(ge=1)] = 50
    requests_per_minute: Annotated[int, Meta(ge=1, le=1_000_000_000)] = 6000


class Settings(Section, frozen=True):
    capture: Capture = Capture()
    redaction: Redaction = Redaction()
    projects: Projects = Projects()
    provider: Provider = Provider()
    extract: Extract = Extract()
    scheduler: Scheduler = Scheduler()
    event_filter: EventFilter = EventFilter()
    injection: Injection = Injection()
    prompt_context: PromptContext = PromptContext()
    search_context: SearchContext = SearchContext()
    fix_context: FixContext = FixContext()
    recall_search: RecallSearch = RecallSearch()
    consolidation: Consolidation = Consolidation()
    service: Service = Service()
    key_passphrase_file: str = ""
    remote_listen: str = "127.0.0.1:7792"
    remote_trusted_proxy: bool = False
    remote_public_origin: str = ""
    relay_quota: RelayQuota = RelayQuota()
    log_level: Literal["debug", "info", "warn", "warning", "error"] = "info"
