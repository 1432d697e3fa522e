"""A real Secret Service of a test's own: GNOME Keyring on a private bus, in a scratch home."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.parts import require

# With no service directories, the bus can start none of this machine's programs.
BUS_CONFIG = """<busconfig>
  <type>session</type>
  <listen>unix:path={socket}</listen>
  <policy context="default">
    <allow send_destination="*"/> <allow receive_sender="*"/> <allow own="*"/>
  </policy>
</busconfig>"""
BUS_NAME = "org.freedesktop.secrets"


def no_keyring_environment(directory):
    """Variables under which a process finds no bus, not even this machine's usual one."""
    return {
        "DBUS_SESSION_BUS_ADDRESS": f"unix:path={directory}/no-bus",
        "XDG_RUNTIME_DIR": str(directory),
    }


class SecretService:
    """Starts unlocked. Pass `environment` to a process that should find it."""

    def start(self):
        require(sys.platform == "linux", "the Secret Service is used on Linux")
        for program in ("dbus-run-session", "gnome-keyring-daemon"):
            require(shutil.which(program), f"{program} is not installed")
        self.home = Path(tempfile.mkdtemp(prefix="keyring-", dir="/tmp"))  # Sockets need it short.
        config = self.home / "bus.conf"
        config.write_text(BUS_CONFIG.format(socket=self.home / "session"))
        self.daemon = None
        announce = 'echo "$DBUS_SESSION_BUS_ADDRESS"; exec cat'
        self._session = subprocess.Popen(
            ["dbus-run-session", f"--config-file={config}", "--", "sh", "-c", announce],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.environ["PATH"], "HOME": str(self.home)},
            text=True,
        )
        self.address = self._session.stdout.readline().strip()
        try:
            assert self.address, "the bus did not start"
            self.unlock()
        except BaseException:
            self.stop()
            raise
        return self

    @property
    def environment(self):
        return {"DBUS_SESSION_BUS_ADDRESS": self.address, "XDG_RUNTIME_DIR": str(self.home)}

    def connect(self):
        from jeepney.io.blocking import open_dbus_connection

        return closing(open_dbus_connection(self.address, auth_timeout=10))

    def lock(self):
        from secretstorage import Collection

        with self.connect() as bus:
            Collection(bus).lock()

    def unlock(self):
        """As a new login does: the daemon starts with the password and reads its files again."""
        self.start_daemon(password=b"the login password")

    def start_daemon(self, password=None):
        """Without a password, it starts locked, or with no keyring if it has none yet."""
        self.stop_daemon()
        unlock = ["--unlock"] if password else []
        self.daemon = subprocess.Popen(
            ["gnome-keyring-daemon", "--foreground", "--components=secrets", *unlock],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.environ["PATH"], "HOME": str(self.home), **self.environment},
        )
        with self.daemon.stdin:
            self.daemon.stdin.write(password or b"")
        self._wait_until(on_bus=True)

    def stop_daemon(self):
        if self.daemon:
            self.daemon.kill()
            self.daemon.wait()
            self.daemon = None
            self._wait_until(on_bus=False)

    def stop(self):
        try:
            self.stop_daemon()
        finally:
            self._session.communicate(timeout=10)
            shutil.rmtree(self.home)

    def _wait_until(self, on_bus):
        deadline = time.monotonic() + 20
        with self.connect() as bus:
            while bus.bus_proxy.NameHasOwner(BUS_NAME)[0] != on_bus:
                assert time.monotonic() < deadline, "GNOME Keyring did not come or go"
                time.sleep(0.01)


@pytest.fixture
def secret_service(monkeypatch):
    """A running service, which this process and those that inherit its environment find."""
    service = SecretService().start()
    for name, value in service.environment.items():
        monkeypatch.setenv(name, value)
    yield service
    service.stop()
