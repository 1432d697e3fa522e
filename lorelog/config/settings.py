"""The settings and their defaults. `docs/reference/settings.md` describes each."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, field

from lorelog.config.providers import (
    LONGEST_PLANNING,
    ClaudePlanner,
    CodexPlanner,
    Duration,
    Extract,
    Provider,
    RecallComparison,
    SchedulerSettings,
    is_cloud_model,
    is_loopback_url,
    seconds_in,
)
from lorelog.config.section import Section

# Both agents cut injected text at 10,000 bytes.
Bytes = Annotated[int, Meta(ge=256, le=9000)]
PoolId = Annotated[str, Meta(pattern=r"^\s*(pool_)?[0-9a-fA-F]{12,64}\s*$")]
Loopback = Annotated[str, Meta(pattern=r"^(off|(127(\.\d{1,3}){3}|localhost|\[::1\]):\d{1,5})$")]
Tokens = Annotated[int, Meta(ge=0, le=2500)]
ProviderName = Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9_.-]{0,39}\Z")]

LONGEST_SEARCH = 3
"""The longest deadline in seconds for the hook before a tool call, which agents end at 5."""
LOCAL_MODEL = "local"
_COLLECTOR = "http://127.0.0.1:4318"
_NOMIC: dict[str, tuple[Literal["ollama", "lmstudio"], str, str]] = {
    "ollama-nomic": ("ollama", "http://127.0.0.1:11434", "nomic-embed-text:v1.5"),
    "lmstudio-nomic": ("lmstudio", "http://127.0.0.1:1234", "text-embedding-nomic-embed-text-v1.5"),
}


def _require_this_machine(host: str, sent: str) -> None:
    from relay.address import is_loopback

    if not is_loopback(host):
        raise ValueError(
            f"{sent} would be sent to {host}, which is not this machine. "
            "Set `allow_remote` if you mean that"
        )


class CaptureSettings(Section, frozen=True):
    opt_in: bool = False


class Redaction(Section, frozen=True):
    patterns: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()


class ProjectSettings(Section, frozen=True):
    join_by_remote: bool = True


class EventFilter(Section, frozen=True):
    mode: Literal["on", "preview", "off"] = "on"


class InjectionSettings(Section, frozen=True):
    budget_tokens: Tokens = 1600
    policy: Annotated[str, Meta(max_length=1500)] = ""


class PromptContext(Section, frozen=True):
    enabled: bool = True
    max_items: Annotated[int, Meta(ge=1, le=50)] = 5
    max_bytes: Bytes = 2048
    min_relevance: Annotated[float, Meta(ge=0, le=1)] = 0.0
    shared_pools: tuple[PoolId, ...] = ()
    planner: Literal["rules", "auto", "claude", "codex", "provider"] = "rules"
    deadline: Duration = "8s"
    claude: ClaudePlanner = ClaudePlanner()
    codex: CodexPlanner = CodexPlanner()

    def __post_init__(self) -> None:
        if seconds_in(self.deadline) > LONGEST_PLANNING:
            raise ValueError(f"`deadline` can be {LONGEST_PLANNING} seconds at most")

    @property
    def trusted(self) -> tuple[str, ...]:
        """The ID prefixes of the trusted pools. A name would not do: any admin can choose it."""
        return tuple(pool.strip().removeprefix("pool_").lower() for pool in self.shared_pools)

    def trusts(self, pool: bytes) -> bool:
        return pool.hex().startswith(self.trusted)


class SearchContext(Section, frozen=True):
    enabled: bool = True
    max_items: Annotated[int, Meta(ge=1, le=50)] = 3
    max_bytes: Annotated[int, Meta(ge=512, le=9000)] = 2048
    max_turn_attempts: Annotated[int, Meta(ge=1, le=1000)] = 5
    max_turn_bytes: Annotated[int, Meta(ge=512, le=1_000_000)] = 6144
    deadline: Duration = "500ms"
    retention: Duration = "24h"

    def __post_init__(self) -> None:
        seconds_in(self.retention)
        if seconds_in(self.deadline) > LONGEST_SEARCH:
            raise ValueError(f"`deadline` can be {LONGEST_SEARCH} seconds at most")


class Switch(Section, frozen=True):
    """A feature whose only setting is whether it is on."""

    enabled: bool = True


class EmbeddingServer(Section, frozen=True):
    kind: Literal["ollama", "lmstudio"]
    base_url: str
    model: Annotated[str, Meta(min_length=1)]
    api_key_env: str = ""
    allow_remote: bool = False
    query_prefix: str = ""
    document_prefix: str = ""

    def __post_init__(self) -> None:
        from yarl import URL

        url = URL(self.base_url)
        if url.scheme not in ("http", "https") or not url.host or url.query or url.fragment:
            raise ValueError("`base_url` must look like http://127.0.0.1:11434")
        if url.user is not None or url.password is not None:
            raise ValueError("`base_url` cannot hold a password; use `api_key_env`")
        if not self.allow_remote:
            _require_this_machine(url.host, "Memories and prompts")


class RecallSearch(Section, frozen=True):
    backend: str = "hybrid"
    model: Literal["auto", "english", "multilingual"] = "auto"
    model_dir: str = ""
    embeddings: dict[ProviderName, EmbeddingServer] = field(default_factory=dict)

    def __post_init__(self) -> None:
        providers = [LOCAL_MODEL, *_NOMIC, *self.embeddings]
        if LOCAL_MODEL in self.embeddings:
            raise ValueError(f"In `embeddings`, the name `{LOCAL_MODEL}` is taken")
        if self.backend not in ("fts", "fuzzy") and self.provider not in providers:
            raise ValueError(
                f"`backend` cannot be `{self.backend}`. It is fts, fuzzy, hybrid or embed; "
                f"the last two may end in a colon and one of {', '.join(providers)}"
            )

    @property
    def method(self) -> str:
        return self.backend.partition(":")[0]

    @property
    def provider(self) -> str | None:
        """The name of the embedding provider that the backend needs, if any."""
        method, colon, name = self.backend.partition(":")
        return (name if colon else LOCAL_MODEL) if method in ("hybrid", "embed") else None

    @property
    def backends(self) -> list[str]:
        """The chosen backend, the built-in ones, and one for each server that the user named."""
        named = (f"hybrid:{name}" for name in self.embeddings)
        return [*dict.fromkeys([self.backend, "fts", "fuzzy", "hybrid", *named])]

    @property
    def server(self) -> EmbeddingServer | None:
        if self.provider in _NOMIC and self.provider not in self.embeddings:
            prefixes = ("search_query: ", "search_document: ")
            return EmbeddingServer(*_NOMIC[self.provider], "", False, *prefixes)
        return self.embeddings.get(self.provider or "")

    @property
    def is_remote(self) -> bool:
        """Whether texts would go to another machine, as those of a local project never may."""
        if not (self.provider and (server := self.server)):
            return False
        if is_cloud_model(server.model):
            return True
        return server.allow_remote and not is_loopback_url(server.base_url)

    def has_the_model_of(self, other: "RecallSearch") -> bool:
        ours, theirs = ((s.provider, s.model, s.model_dir, s.embeddings) for s in (self, other))
        return ours == theirs


class Remote(Section, frozen=True):
    host: str = ""
    """The host as `ssh` takes it. If it is empty, the remote's own name is used."""
    command: str = ""


class SessionSettings(Section, frozen=True):
    cards: bool = False
    remotes: dict[str, Remote] = field(default_factory=dict)
    remote_seconds: Annotated[float, Meta(gt=0, le=3600)] = 20.0
    ssh: Annotated[tuple[str, ...], Meta(min_length=1)] = ("ssh",)


class Consolidation(Section, frozen=True):
    automatic: bool = True
    archive_after_days: Annotated[int, Meta(ge=0, le=36_500)] = 180
    group_max: Annotated[int, Meta(ge=2, le=50)] = 12
    run_lease: Annotated[float, Meta(gt=0)] = 1800.0


class Knowledge(Section, frozen=True):
    max_file_bytes: Annotated[int, Meta(ge=1, le=64 << 20)] = 1 << 20
    budget_tokens: Annotated[int, Meta(ge=100, le=1_000_000)] = 3000
    refresh_seconds: Annotated[float, Meta(ge=0.1)] = 15.0
    agent_roots: tuple[Annotated[str, Meta(pattern=r"^[/~]")], ...] = ()


class Retention(Section, frozen=True):
    event_payload_days: Annotated[int, Meta(ge=0, le=36_500)] = 0


class Tracing(Section, frozen=True):
    enabled: bool = False
    endpoint: str = _COLLECTOR
    allow_remote: bool = False
    sql: bool = False

    def __post_init__(self) -> None:
        if self.endpoint == _COLLECTOR:
            return
        url = urlsplit(self.endpoint)
        is_plain = re.fullmatch(r"https?://(?:(?![@?#\\])[!-~])+", self.endpoint)
        if not (is_plain and url.hostname and url.port != 0):
            raise ValueError(f"`endpoint` must look like {_COLLECTOR}, with no password or query")
        if not self.allow_remote:
            _require_this_machine(url.hostname, "Spans")


class Service(Section, frozen=True):
    idle_seconds: Annotated[float, Meta(gt=0, le=31_536_000)] = 1800.0
    update_installs: bool = True


class RelayQuota(Section, frozen=True):
    account_bytes: Annotated[int, Meta(ge=1)] = 1 << 30
    account_pools: Annotated[int, Meta(ge=1)] = 50
    account_members: Annotated[int, Meta(ge=0)] = 50
    requests_per_minute: Annotated[int, Meta(ge=1, le=1_000_000_000)] = 6000
    connections: Annotated[int, Meta(ge=10)] = 10_000
    connections_per_address: Annotated[int, Meta(ge=10)] = 2_500


class Settings(Section, frozen=True):
    capture: CaptureSettings = CaptureSettings()
    redaction: Redaction = Redaction()
    projects: ProjectSettings = ProjectSettings()
    provider: Provider = Provider()
    extract: Extract = Extract()
    scheduler: SchedulerSettings = SchedulerSettings()
    event_filter: EventFilter = EventFilter()
    injection: InjectionSettings = InjectionSettings()
    prompt_context: PromptContext = PromptContext()
    search_context: SearchContext = SearchContext()
    fix_context: Switch = Switch()
    notices: Switch = Switch()
    agent_feedback: Switch = Switch()
    recall_search: RecallSearch = RecallSearch()
    sessions: SessionSettings = SessionSettings()
    recall_comparison: RecallComparison = RecallComparison()
    consolidation: Consolidation = Consolidation()
    knowledge: Knowledge = Knowledge()
    retention: Retention = Retention()
    tracing: Tracing = Tracing()
    service: Service = Service()
    data_dir: Annotated[str, Meta(pattern=r"^(~?/[^\x00]*)?\Z")] = ""
    key_passphrase_file: str = ""
    local_listen: Loopback = "127.0.0.1:7791"
    remote_listen: str = "127.0.0.1:7792"
    remote_database_file: str = ""
    remote_metrics_listen: str = ""
    remote_trusted_proxy: bool = False
    remote_public_origin: str = ""
    relay_quota: RelayQuota = RelayQuota()
    log_level: Literal["debug", "info", "warn", "warning", "error"] = "info"
