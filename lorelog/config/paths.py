"""Where lorelog keeps its files."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import msgspec

from lorelog.config import default_paths


class _InData:
    """A read-only attribute of `Paths` that names a file or folder in the data directory."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, paths: "Paths", owner: type) -> Path:
        return paths.data / self._name


class Paths(msgspec.Struct, frozen=True):
    config_file: Path
    data: Path

    ledger = _InData("ledger.db")
    ledger_key = _InData("keys/ledger.key")
    identity = _InData("keys/identity.json")
    local_token = _InData("local.token")
    login_tokens = _InData("passes")
    hosting = _InData("hosting.json")
    served_relay = _InData("served-relay.json")
    knowledge = _InData("knowledge")
    leases = _InData("leases")
    sync_lock = _InData("sync.lock")
    replaced_ledgers = _InData("replaced")
    index = _InData("index.db")
    vectors = _InData("vectors")
    models = _InData("models")
    state = _InData("state.db")
    spool = _InData("spool")
    log = _InData("logs/service.log")
    write_lock = _InData("write.lock")
    service_lock = _InData("service.lock")
    hook_script = _InData("hook.py")
    """The script that agents run as a hook. Its path stays the same across upgrades."""

    @classmethod
    def under(cls, home: Path) -> "Paths":
        return cls(home / "config" / "config.json", home / "data")

    @classmethod
    def locate(
        cls,
        environment: Mapping[str, str],
        config_file: Path | None = None,
        data: Path | None = None,
    ) -> "Paths":
        """Find the paths in use. Arguments outrank variables, and those outrank `data_dir`."""
        locate = partial(default_paths.locate, environment, usual=default_paths.usual_folders)
        file, folder = locate(str(config_file or ""), str(data or ""))
        if not (data or environment.get("LORELOG_HOME") or environment.get("LORELOG_DATA_DIR")):
            from lorelog.config.loading import data_dir_in

            file, folder = locate(file, data_dir_in(Path(file)))
        return cls(Path(file), Path(folder))

    @property
    def arguments(self) -> list[str]:
        """The options that make another lorelog process use these paths, in any environment."""
        return ["--config", str(self.config_file), "--data-dir", str(self.data)]

    def settings_stamp(self) -> int | None:
        """A value that changes whenever the settings file does."""
        try:
            return self.config_file.stat().st_ctime_ns
        except OSError:
            return None

    @property
    def filter_rules(self) -> Path:
        return self.config_file.parent / "event-filter-rules.json"

    def team_lock(self, pool: bytes) -> Path:
        """The lock for syncing a team's pool. It is taken before `sync_lock`, never after."""
        return self.data / f"sync-{pool.hex()[:16]}.lock"

    @property
    def socket(self) -> Path:
        return Path(default_paths.socket_of(str(self.data)))
