"""Which changes to the settings a running process can take, and how its last reload went."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from ledger.errors import LorelogError
from lorelog.config.loading import keys
from lorelog.config.settings import Settings

# What each process reads only as it starts. A section's name stands for all of its keys.
SERVICE_START = ("data_dir", "local_listen", "tracing")
MCP_START = ("data_dir", "tracing")
RELAY_START = (
    "data_dir",
    "remote_listen",
    "remote_database_file",
    "remote_metrics_listen",
    "remote_trusted_proxy",
    "remote_public_origin",
)

# These have no say in what is stored, erased or sent away, so work may go on with old values.
_HARMLESS = (
    *SERVICE_START,
    *RELAY_START,
    "relay_quota",
    "log_level",
    "injection",
    "prompt_context.max_items",
    "prompt_context.max_bytes",
    "prompt_context.min_relevance",
    "search_context",
    "fix_context",
    "service.idle_seconds",
)


class Reload(msgspec.Struct, frozen=True):
    last_reload_error: Literal["invalid", "restart_required"] | None = None
    """Why the process runs on earlier settings than the file's."""
    restart_to_apply: tuple[str, ...] = ()
    work_waits: bool = False
    """Whether recording waits, since the file may forbid what the earlier settings allow."""

    @property
    def summary(self) -> str:
        """A line on what is not applied, if anything. It has no values, so it may be public."""
        names = ", ".join(self.restart_to_apply)
        if self.last_reload_error is None:
            return f"a restart is needed to apply {names}" if names else ""
        cause = f"a restart is needed to apply {names}" if names else "the file does not load"
        return f"reload rejected: {cause}" + ("; recording waits" if self.work_waits else "")


def changed_keys(old: Settings, new: Settings) -> list[str]:
    pairs = zip(keys(old), keys(new), strict=True)
    return [".".join(key) for (key, before), (_, after) in pairs if before != after]


def judge(start_keys: Iterable[str], started: Settings, active: Settings, new: Settings) -> Reload:
    """Decide whether a running process can take the `new` settings, or needs a restart.

    `active` differs from `started` in a start key only if the file was broken at the start.
    """
    pending = tuple(key for key in changed_keys(started, new) if _is_among(key, start_keys))
    changed = changed_keys(active, new)
    if not set(pending) & set(changed):
        return Reload(None, pending)
    return Reload("restart_required", pending, not all(_is_among(k, _HARMLESS) for k in changed))


def restart_required(names: Iterable[str], hint: str) -> LorelogError:
    listed = ", ".join(f"`{name}`" for name in names)
    return LorelogError("restart_required", f"A restart is needed to apply {listed}.", hint)


def _is_among(key: str, names: Iterable[str]) -> bool:
    return any(key == name or key.startswith(f"{name}.") for name in names)
