"""Where lorelog keeps its files."""

import os
import zlib
from collections.abc import Mapping
from pathlib import Path

import msgspec

PATH_VARIABLES = ("LORELOG_HOME", "LORELOG_CONFIG", "LORELOG_CONFIG_DIR", "LORELOG_DATA_DIR")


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
        """The arguments outrank the variables, which outrank the platform's usual places."""
        home, file, config_dir, data_dir = (environment.get(name) for name in PATH_VARIABLES)
        chosen_file = config_file or file or (config_dir and Path(config_dir, "config.json"))
        chosen_data = data or data_dir
        if not (chosen_file and chosen_data):
            usual = cls.under(Path(home)) if home else cls._of_platform()
            chosen_file, chosen_data = chosen_file or usual.config_file, chosen_data or usual.data
        return cls(Path(chosen_file).expanduser().absolute(), _real(Path(chosen_data)))

    @classmethod
    def _of_platform(cls) -> "Paths":
        import platformdirs

        return cls(
            platformdirs.user_config_path("lorelog") / "config.json",
            platformdirs.user_data_path("lorelog"),
        )

    @property
    def arguments(self) -> list[str]:
        """The options that make another lorelog process use these paths, in any environment."""
        return ["--config", str(self.config_file), "--data-dir", str(self.data)]

    def settings_stamp(self) -> int | None:
        """It changes whenever the settings' file does."""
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
    def passes(self) -> Path:
        return self.data / "passes"

    @property
    def hosting(self) -> Path:
        return self.data / "hosting.json"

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
        """Its holder may go on to take `sync_lock`, and never the other way round."""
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
        """A copy of `lorelog/hook.py`, at a path that no upgrade of lorelog or Python moves."""
        return self.data / "hook.py"

    @property
    def socket(self) -> Path:
        """Short enough for a Unix socket, and the same whatever TMPDIR an agent passes on."""
        name = os.fsencode(self.data)
        checksum = f"{zlib.crc32(name):08x}{zlib.crc32(name[::-1]):08x}"
        return Path(f"/tmp/lorelog-{os.getuid()}/{checksum}.sock")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path.expanduser()))
