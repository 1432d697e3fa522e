"""The settings for models: which one, how it is reached, and how much it may be used."""

import re
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from msgspec import Meta, field
from msgspec.structs import replace

from lorelog.config.section import Section

ProgramKind = Literal["claudecli", "codexcli", "geminicli", "qwencli", "copilotcli"]

GENERAL_KINDS = ("claudecli", "codexcli", "openai")
"""The providers that can also judge, and read the sessions of other agents."""
MODEL_KINDS = (*GENERAL_KINDS, "geminicli", "qwencli", "copilotcli")
OWN_PROGRAMS: dict[str, ProgramKind] = {
    "claude": "claudecli",
    "codex": "codexcli",
    "gemini": "geminicli",
    "qwen": "qwencli",
    "copilot": "copilotcli",
}
"""The provider that reads an agent's sessions when `provider.kind` is `agent`."""
LONGEST_PLANNING = 20
"""The longest deadline for planning, in seconds. The prompt hook's timeout leaves room for it."""

Duration = Annotated[float, Meta(gt=0, le=86_400)] | str
Effort = Annotated[str, Meta(pattern=r"^[a-z]{0,20}$")]
ModelName = Annotated[str, Meta(pattern=r"^[^\s\x00-][^\x00\n]{0,199}$")]
OptionalModelName = Annotated[str, Meta(pattern=r"^([^\s\x00-][^\x00\n]{0,199})?$")]
Count = Annotated[int, Meta(ge=0, le=1_000_000_000)]
Slots = Annotated[int, Meta(ge=1, le=64)]
OutputBytes = Annotated[int, Meta(ge=1024, le=64 << 20)]

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_SPAN = r"(\d{1,6}(?:\.\d+)?)\s*(ms|s|m|h)\s*"


def seconds_in(duration: float | str) -> float:
    """The seconds in a duration, which is a number or text such as `90s` or `1m30s`."""
    text = (
        f"{duration}s" if re.fullmatch(r"[\d.]+", str(duration)) else str(duration).strip().lower()
    )
    seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_SPAN, text))
    if not (re.fullmatch(f"(?:{_SPAN})+", text) and seconds):
        raise ValueError(f"`{duration}` is not a duration, such as 90s or 2m")
    return seconds


def kinds_barred_by(forbidden: set[str]) -> set[str]:
    """The providers that a project's stored list bars. Older versions store `all` as three."""
    return set(MODEL_KINDS) if forbidden == set(GENERAL_KINDS) else forbidden


def is_cloud_model(name: str) -> bool:
    """Whether Ollama would forward requests for this model to its own servers."""
    return name.strip().lower().removesuffix(":latest").endswith(("-cloud", ":cloud"))


def is_loopback_url(url: str) -> bool:
    from relay.address import is_loopback  # Every command would pay for its URL parser.

    return is_loopback(urlsplit(url).hostname or "")


class _Program(Section, frozen=True):
    timeout_seconds: Annotated[float, Meta(gt=0, le=86_400)] = 240.0
    max_output_bytes: OutputBytes = 1 << 20
    env: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if any(not name or "=" in name or "\0" in name + text for name, text in self.env.items()):
            raise ValueError('`env` gives each variable as `"NAME": "value"`')


class ClaudeCli(_Program, frozen=True):
    model: ModelName = "sonnet"
    effort: Effort = "low"
    binary: str = "claude"


class CodexCli(_Program, frozen=True):
    model: ModelName = "gpt-6.2-sol"
    reasoning_effort: Effort = "low"
    binary: str = "codex"
    config: tuple[str, ...] = ()


class HeadlessCli(_Program, frozen=True):
    model: OptionalModelName = ""
    binary: str = ""


class GeminiCli(HeadlessCli, frozen=True):
    binary: str = "gemini"


class QwenCli(HeadlessCli, frozen=True):
    binary: str = "qwen"


class CopilotCli(HeadlessCli, frozen=True):
    binary: str = "copilot"


class OpenAi(Section, frozen=True):
    base_url: str = ""
    model: str = ""
    context_bytes: Annotated[int, Meta(ge=8192, le=16 << 20)] = 98_304
    timeout: Duration = "2m"
    max_output_bytes: OutputBytes = 1 << 20
    allow_remote: bool = False
    allow_insecure_http: bool = False
    api_key_env: str = ""
    api_key_file: str = ""
    socket_path: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        seconds_in(self.timeout)
        url = urlsplit(self.base_url)
        is_plain = re.fullmatch(r"https?://[^@?#]+", self.base_url, re.IGNORECASE)
        is_printable = re.fullmatch(r"[!-~]+", self.base_url)
        if self.base_url and not (is_plain and is_printable and url.hostname and url.port != 0):
            raise ValueError(
                "`base_url` must be an http or https address with no password or query"
            )
        if self.api_key_env and self.api_key_file:
            raise ValueError("give `api_key_env` or `api_key_file`, not both")

    @property
    def on_this_machine(self) -> bool:
        return self._is_local_server and not is_cloud_model(self.model)

    @property
    def _is_local_server(self) -> bool:
        return bool(self.socket_path) or is_loopback_url(self.base_url)

    def refusal(self) -> str:
        """Why nothing may be sent to this server, or an empty string. The settings still load."""
        if self._is_local_server or not self.base_url:
            return ""
        if not self.allow_remote:
            return (
                "`base_url` is another machine, which gets your sessions only with `allow_remote`."
            )
        if urlsplit(self.base_url).scheme == "http" and not self.allow_insecure_http:
            return (
                "`base_url` is another machine, so it needs https, or else `allow_insecure_http`."
            )
        return ""

    def warning(self) -> str:
        is_exposed = urlsplit(self.base_url).scheme == "http" and not self._is_local_server
        if is_exposed and not self.refusal():
            return "sessions and the key cross the network unencrypted"
        return ""


class Provider(Section, frozen=True):
    kind: Literal["rules", "agent", "none", ProgramKind, "openai"] = "rules"
    agents: tuple[Literal["claude", "codex", "gemini", "qwen", "copilot"], ...] = (
        "claude",
        "codex",
    )
    other_agents: Literal["rules", "claudecli", "codexcli", "openai"] = "rules"
    claudecli: ClaudeCli = ClaudeCli()
    codexcli: CodexCli = CodexCli()
    geminicli: GeminiCli = GeminiCli()
    qwencli: QwenCli = QwenCli()
    copilotcli: CopilotCli = CopilotCli()
    openai: OpenAi = OpenAi()

    @property
    def is_model(self) -> bool:
        return self.kind in ("agent", *MODEL_KINDS)

    def for_agent(self, agent: str = "") -> "Provider":
        """The one provider that reads this agent's sessions, or does work that is of no agent."""
        if self.kind != "agent":
            return self
        return replace(
            self, kind=OWN_PROGRAMS[agent] if agent in self.agents else self.other_agents
        )

    @property
    def models(self) -> list["Provider"]:
        """Every provider with a model that some session may go to."""
        each = (self.for_agent(agent) for agent in (*self.agents, ""))
        return [*{one.kind: one for one in each if one.is_model}.values()]

    @property
    def on_this_machine(self) -> bool:
        return self.openai.on_this_machine if self.kind == "openai" else not self.is_model

    @property
    def destination(self) -> str:
        """A name for where sessions would be sent. The user consents to each one separately."""
        if self.kind != "openai" or self.on_this_machine:
            return self.kind
        cloud = " cloud" if is_cloud_model(self.openai.model) else ""
        return f"openai {urlsplit(self.openai.base_url).hostname}{cloud}"


class ClaudePlanner(Section, frozen=True):
    model: ModelName = "haiku"


class CodexPlanner(Section, frozen=True):
    model: ModelName = "gpt-6-luna"


class Judge(Section, frozen=True):
    enabled: bool = False
    provider: Literal["provider", "none", "claudecli", "codexcli", "openai"] = "provider"
    daily_budget: Count = 100


class RecallComparison(Section, frozen=True):
    enabled: bool = True
    embeddings: bool = True
    judge: Judge = Judge()


class Extract(Section, frozen=True):
    request_target_bytes: Annotated[int, Meta(ge=16_384)] = 65_536
    checkpoint_events: Annotated[int, Meta(ge=1)] = 500
    lease: Duration = "1h"
    attempt_timeout: Duration = "24h"

    def __post_init__(self) -> None:
        seconds_in(self.lease)
        seconds_in(self.attempt_timeout)


class Allowance(Section, frozen=True):
    max_concurrency: Slots = 4
    daily_limit: Count = 0


class SchedulerSettings(Section, frozen=True):
    concurrency: Slots = 4
    extract: Allowance = Allowance()
    judge: Allowance = Allowance()
    quota_reserve_percent: Annotated[float, Meta(ge=0, lt=100)] = 20.0
    unknown_quota: Literal["continue", "pause"] = "continue"
