"""Where lorelog keeps its files."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import msgspec

from lorelog.config import default_paths


class Paths(msgspec.Struct, frozen=True):
    config_file: Path
    data: Path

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

    @property
    def ledger(self) -> Path:
        return self.data / "ledger.db"

    @property
    def ledger_key(self) -> Path:
        return self.data / "keys" / "ledger.key"

    @property
    def identity(self) -> Path:
        return self.data / "keys" / "identity.json"

    @property
    def local_token(self) -> Path:
        return self.data / "local.token"

    @property
    def login_tokens(self) -> Path:
        return self.data / "passes"

    @property
    def hosting(self) -> Path:
        return self.data / "hosting.json"

    @property
    def served_relay(self) -> Path:
        return self.data / "served-relay.json"

    @property
    def knowledge(self) -> Path:
        return self.data / "knowledge"

    @property
    def leases(self) -> Path:
        return self.data / "leases"

    @property
    def sync_lock(self) -> Path:
        return self.data / "sync.lock"

    def team_lock(self, pool: bytes) -> Path:
        """The lock for syncing a team's pool. It is taken before `sync_lock`, never after."""
        return self.data / f"sync-{pool.hex()[:16]}.lock"

    @property
    def replaced_ledgers(self) -> Path:
        return self.data / "replaced"

    @property
    def index(self) -> Path:
        return self.data / "index.db"

    @property
    def vectors(self) -> Path:
        return self.data / "vectors"

    @property
    def models(self) -> Path:
        return self.data / "models"

    @property
    def state(self) -> Path:
        return self.data / "state.db"

    @property
    def spool(self) -> Path:
        return self.data / "spool"

    @property
    def log(self) -> Path:
        return self.data / "logs" / "service.log"

    @property
    def write_lock(self) -> Path:
        return self.data / "write.lock"

    @property
    def service_lock(self) -> Path:
        return self.data / "service.lock"

    @property
    def hook_script(self) -> Path:
        """The script that agents run as a hook. Its path stays the same across upgrades."""
        return self.data / "hook.py"

    @property
    def socket(self) -> Path:
        return Path(default_paths.socket_of(str(self.data)))
