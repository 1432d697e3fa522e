"""Creates an identity on a first device, and replaces its recovery kit."""

import os
import socket
from contextlib import ExitStack
from itertools import chain, count
from pathlib import Path

import msgspec

from identity.batch import Batch
from identity.cards import make_card
from identity.codes import Code
from identity.entries import AddDevice, RemoveDevice
from identity.keys import DeviceKeys, new_seed
from identity.system_keystore import session_bus_address
from ledger.errors import LorelogError, blaming
from ledger.files import FileLock
from lorelog.store import Store, identity_file
from lorelog.store.identity_file import Identity, KeyStoreKind
from lorelog.sync import code_files
from lorelog.sync.device_seed import SeedStore
from lorelog.sync.personal_link import PersonalLink

KIT_NAME = "lorelog-recovery-kit.txt"
KEEP_THE_KIT = (
    "It is the only way back if you lose every device, and whoever holds it can read your "
    "memories. Move it to a password manager or print it, and keep it off this machine."
)


def default_name() -> str:
    return socket.gethostname().partition(".")[0]


def default_kit_path() -> Path:
    """An unused path for a kit in the home folder, where an older identity's kit may lie."""
    later = (KIT_NAME.replace("-", f"-{number}-", 1) for number in count(2))
    paths = (Path.home() / name for name in chain([KIT_NAME], later))
    return next(path for path in paths if not os.path.lexists(path))


class NewDevice(msgspec.Struct, frozen=True):
    """The name and key store that the user chose for a new device."""

    name: str
    key_store: KeyStoreKind

    def identity(self, member: bytes, keys: DeviceKeys, pool: bytes) -> Identity:
        return Identity(
            name=identity_file.checked_name(self.name),
            member=member,
            device=keys.public,
            pool=pool,
            key_store=self.key_store,
            bus_address=session_bus_address() if self.key_store == "system" else None,
        )


def create(
    store: Store, seed_store: SeedStore, device: NewDevice, kit: Path, passphrase: str | None
) -> Identity:
    """Create an identity and its recovery kit. The identity's file, written last, commits it."""
    with FileLock(store.paths.sync_lock):
        if existing := identity_file.load(store.paths):
            raise LorelogError(
                "identity_exists",
                f"This device already has an identity, as `{existing.name}`.",
                "`lorelog identity show` describes it. Nothing was changed.",
            )
        with blaming("kit"):
            code_files.require_new(store.paths, kit)
        member, seed, recovery_seed = new_seed(), new_seed(), new_seed()
        keys, recovery = DeviceKeys(seed), DeviceKeys(recovery_seed)
        cards = [make_card(member, keys), make_card(member, recovery, is_recovery=True)]
        genesis = Batch.create(keys, cards, personal=True)
        identity = msgspec.structs.replace(
            device.identity(member, keys, genesis.roster.pool),
            kit=str(kit.absolute()),
            unsent_chain=tuple((signed.entry, signed.signature) for signed in genesis.entries),
        )
        seed_store.save(identity, seed)
        with ExitStack() as on_failure:
            on_failure.callback(seed_store.discard, identity)
            code = Code("kit", None, None, identity.pool, recovery_seed)
            code_files.create(kit, code_files.kit_text(code, passphrase))
            on_failure.callback(kit.unlink)
            identity_file.save(store.paths, identity)
            on_failure.pop_all()
    PersonalLink(store, identity, keys)  # Copies the chain into the ledger.
    return identity


def replace_kit(link: PersonalLink, old: Code, path: Path, passphrase: str | None) -> None:
    """Replace the recovery kit and the pool's key, so that the old kit opens nothing new.

    The new file is written first. If the relay's answer is lost, it is kept, since it may be valid.
    """
    identity, retiring, seed = link.identity, DeviceKeys(old.seed), new_seed()
    card = make_card(identity.member, DeviceKeys(seed), is_recovery=True)

    def plan(batch: Batch) -> None:
        if old.pool != identity.pool or retiring.public not in batch.roster.devices:
            raise wrong_kit()
        batch.add(retiring, AddDevice(card))
        batch.rotate(link.keys)

    with link.exclusive():
        try:
            if link.identity.relay:
                link.pull()
        except LorelogError as error:
            error.hint = f"The old kit still works, until you have run this again. {error.hint}"
            raise
        if _is_back_by_a_fork(link, retiring):
            message = "This kit was replaced already, and a fork has brought it back."
            raise LorelogError("wrong_kit", message, "Run this without --out, to retire it again.")
        plan(link.replica.batch())
        code = Code("kit", link.identity.relay, link.identity.pin, identity.pool, seed)
        code_files.create(path, code_files.kit_text(code, passphrase))
        try:
            link.commit(plan)
        except LorelogError as error:
            hint = "Keep both kits. `lorelog identity check --kit FILE` tells which one is valid."
            raise LorelogError(error.code, error.message, hint) from error
        link.update(kit=str(path.absolute()))


def require_current(link: PersonalLink, kit: Code) -> None:
    if link.identity.relay:
        link.pull()
    if DeviceKeys(kit.seed).public not in link.replica.roster.devices:
        raise wrong_kit()


def finish_retiring(link: PersonalLink, kit: Code) -> bool:
    """Retire a kit again if a fork brought it back. Returns whether the personal pool has."""
    retiring = DeviceKeys(kit.seed)

    def plan(batch: Batch) -> None:
        if _is_back_by_a_fork(link, retiring):
            known = link.chain.withdrawals.known.devices.values()
            batch.add(retiring, AddDevice(next(d.card for d in known if d.is_recovery)))
            link.sync.rotate_if_stale(batch, link.keys)

    link.commit(plan)
    return kit.pool == link.pool and retiring.public in link.replica.roster.removed


def _is_back_by_a_fork(link: PersonalLink, kit: DeviceKeys) -> bool:
    return RemoveDevice(kit.public) in link.chain.withdrawals.owed(link.replica.roster)


def wrong_kit() -> LorelogError:
    return LorelogError(
        "wrong_kit",
        "This is not the identity's current recovery kit.",
        "It has been replaced, or is another identity's. Nothing was changed.",
    )
