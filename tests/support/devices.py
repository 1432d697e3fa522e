"""One person's devices, and a relay for them."""

import contextlib
import itertools
import shutil

from identity.codes import encode_token
from lorelog.config.settings import Settings
from lorelog.store import identity_file
from lorelog.sync.device_seed import SeedStore
from lorelog.sync.personal_link import PersonalLink
from tests.support.machine import Machine
from tests.support.proxy import Proxy
from tests.support.relays import Site

PASSPHRASE = "walrus kettle orbit manual"
FILE_STORE = ("--key-store", "file")

_numbers = itertools.count()


class Device(Machine):
    """A machine with a passphrase file, and a clone of the project that all of them work on."""

    def __init__(self, home):
        super().__init__(home)
        self.name = self.home.name
        (self.home / "passphrase").write_text(f"{PASSPHRASE}\n")
        self.environment["LORELOG_KEY_PASSPHRASE_FILE"] = str(self.home / "passphrase")
        config = '[remote "origin"]\n\turl = git@example.com:acme/shop.git\n'
        (self.folder("shop/.git") / "config").write_text(config)

    def new_file(self, text=None):
        path = self.home / f"file-{next(_numbers)}.txt"
        if text is not None:
            path.write_text(text)
        return path

    def sync(self):
        return self("sync", "now")["pools"][0]

    def pool(self):
        return self("sync", "status")["pools"][0]

    def set_aside(self):
        return {item["kind"]: item["count"] for item in self.pool()["set_aside"]}

    def names(self):
        return [device["name"] for device in self("device", "list")["devices"]]

    def invite(self, *options):
        return self("device", "invite", "--out", self.new_file(), "--no-wait", *options)["file"]

    def joining(self, code):
        return (
            "device",
            "join",
            "--code-file",
            code,
            "--name",
            self.name,
            *FILE_STORE,
            "--no-wait",
            "--yes",
        )

    def recovering(self, kit):
        return ("identity", "recover", "--kit", kit, "--name", self.name, *FILE_STORE, "--yes")

    def view(self):
        """What must be the same on every device that is in step."""
        found = self("recall", "list", "--all", "--all-projects", "--limit", 9999)["memories"]
        return {m["id"]: (m["title"], m["state"], m["pinned"], m["done"]) for m in found}

    def vault(self):
        settings = Settings(key_passphrase_file=str(self.home / "passphrase"))
        return SeedStore(self.paths, settings, attended=False, can_ask=False)

    @contextlib.contextmanager
    def link(self, pull=True):
        """For a device that does what the commands never would."""
        with self.store() as store:
            identity = identity_file.require(self.paths)
            with PersonalLink(store, identity, self.vault().keys_of(identity)) as link:
                if pull:
                    link.pull()
                yield link


class Household(contextlib.ExitStack):
    """Starts with a laptop that has an identity and is enrolled. All traffic passes the proxy."""

    def __init__(self, folder, proxy_port=0, **relay_options):
        super().__init__()
        self.folder, self.kit = folder, folder / "kit.txt"
        self.proxy = Proxy(proxy_port)
        self.callback(self.proxy.stop)
        (folder / "relay").mkdir()
        self.site = self.enter_context(
            Site(folder / "relay", public_origin=self.proxy.url, **relay_options)
        )
        self.proxy.target = self.site.relay.port
        self.laptop = self.device("laptop")
        self.laptop("identity", "init", "--name", "laptop", *FILE_STORE, "--kit", self.kit)
        self.enrol(self.laptop)

    def device(self, name):
        device = Device(self.folder / name)
        self.callback(device.stop)
        return device

    def enrol(self, device):
        token = device.new_file(encode_token(self.site.relay.issue_token()))
        return device("sync", "enrol", self.proxy.url, "--token-file", token, "--yes")

    def pair(self, device, inviter=None):
        device = self.device(device) if isinstance(device, str) else device
        inviter = inviter or self.laptop
        device(*device.joining(inviter.invite()))
        settle(inviter, device)
        return device

    def clone(self, device, name):
        copy = self.device(name)
        shutil.copytree(device.paths.data, copy.paths.data)
        return copy

    def snapshot_relay(self):
        return self._while_stopped(
            lambda: shutil.copytree(
                self.folder / "relay", self.folder / f"snapshot-{next(_numbers)}"
            )
        )

    def restore_relay(self, snapshot=None):
        """Without a snapshot, the relay comes back empty."""

        def replace():
            shutil.rmtree(self.folder / "relay")
            shutil.copytree(snapshot, self.folder / "relay") if snapshot else (
                self.folder / "relay"
            ).mkdir()

        self._while_stopped(replace)

    def relay_bytes(self):
        return self._while_stopped(
            lambda: b"".join(f.read_bytes() for f in (self.folder / "relay").iterdir())
        )

    def _while_stopped(self, action):
        self.site.relay.stop()
        result = action()
        self.site.start()
        return result


def settle(*devices):
    """Sync them in turn until all are at one head, with nothing to send."""
    for _ in range(4):
        pools = [device.sync() for device in devices]
        if len({(pool["head"], pool["state"]) for pool in pools}) == 1:
            return
    raise AssertionError(f"they do not settle: {pools}")
