"""Three machines of two made-up people, in one team, and their relay."""

import json
import subprocess
import threading
import time

from tests.soak.computers import Computer
from tests.soak.journal import Journal
from tests.support import models
from tests.support.devices import FILE_STORE
from tests.support.machine import eventually

RELAY = "127.0.0.1:7792"


class World:
    def __init__(self, folder, seed):
        self.folder, self.seed, self.journal = folder, seed, Journal()
        self.calm, self.over = threading.Event(), threading.Event()
        """The mishaps end first, so that the work can finish what it began."""
        names = ("server", "laptop", "desktop", "teammate")
        self.server, *self.machines = (Computer(folder / name, self.journal) for name in names)
        self.laptop, self.desktop, self.teammate = self.machines
        self.laptop.is_steady = True
        self.relay_log = folder / "relay.log"
        self.relay = None

    def set_up(self):
        self.start_relay()
        for port, machine in enumerate(self.machines, 7801):
            machine.environment.pop("LORELOG_RECALL_BACKEND")
            machine.configure(
                key_passphrase_file=str(machine.home / "passphrase"),
                local_listen=f"127.0.0.1:{port}",
                recall_search={"backend": "hybrid", "model_dir": str(models.FOLDER)},
                # The laptop keeps every turn, so that its words can all be checked.
                retention={"event_payload_days": 0 if machine is self.laptop else 1},
            )
            machine.must("claude", "install", "--yes")
            machine.must("codex", "install", "--yes")
        self._make_team()
        for machine in self.machines:
            machine.link = machine.must("ui", "--no-open")["url"]
        (self.steady_service,) = self.laptop.services()
        self.laptop.clock.set(10**8)
        told = self.laptop.must("ledger", "backup", self.folder)["path"]
        self.laptop.clock.set(0)
        assert time.strftime("%Y", time.gmtime()) not in told.rpartition("/")[2], "a clock is stuck"

    def start_relay(self):
        command = [self.server.clock.python, "-P", "-m", "lorelog", "serve", "remote", "--json"]
        with self.relay_log.open("a") as log:
            self.relay = subprocess.Popen(
                [*command, "--listen", RELAY],
                env=self.server.environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        with self.relay.stdout as output:
            self.server.weigh("the relay", json.loads(output.readline() or "{}").get("error"))

    def _make_team(self):
        laptop, desktop, teammate = self.machines

        def token():
            return self.server.must("relay", "token", "--out", laptop.new_file())["file"]

        laptop.must("identity", "init", "--name", "laptop", *FILE_STORE)
        laptop.must("sync", "enrol", f"http://{RELAY}", "--token-file", token(), "--yes")
        self.pool = laptop.must("pool", "create", "shop-team", "--inject")["id"]
        code = laptop.must("device", "invite", "--out", laptop.new_file(), "--no-wait")["file"]
        desktop.must(*desktop.joining(code))
        inviting = ("member", "invite", "--out", laptop.new_file(), "--no-wait")
        code = laptop.must(*inviting, "--token-file", token())["file"]
        joining = ("member", "join", "--code-file", code, "--as", "Ben", *FILE_STORE)
        teammate.must(*joining, "--inject", "--no-wait", "--yes")

        def is_in_step():
            states = [p["state"] for m in self.machines for p in m.must("sync", "now")["pools"]]
            return states == ["synced"] * 6

        eventually(is_in_step, 120)

    def peers_of(self, machine):
        """The machines of the same person."""
        return [machine] if machine is self.teammate else [self.laptop, self.desktop]
