"""Arranges for the service to open a key file, so that a device that has joined goes on syncing."""

from contextlib import suppress
from pathlib import Path

import click

from ledger.errors import LorelogError
from ledger.files import write_atomically
from lorelog.cli import keys
from lorelog.cli.invocation import Invocation
from lorelog.cli.output import announce, note
from lorelog.client import control
from lorelog.config import file_editing, loading
from lorelog.store import identity_file

_OF_THIS_PROCESS = ("/dev/fd/", "/dev/stdin", "/proc/")
_UNLOCKED = (
    "The service holds the key and syncs by itself, until it stops or this machine restarts. "
    "Then run `lorelog identity unlock`."
)


def arrange(cli: Invocation) -> str:
    """Let the service open this device's key, and return a sentence on whether it can sync."""
    identity = identity_file.require(cli.paths)
    if identity.key_store == "file":
        with suppress(LorelogError, OSError):  # The advice then says what is left to do.
            if not _provide_passphrase(cli):
                control.start(cli.paths)
                control.unlock(cli.paths, cli.seed_store.seed_of(identity))
                return _UNLOCKED
    return keys.background_advice(cli)


def _provide_passphrase(cli: Invocation) -> bool:
    """Name the passphrase's file in the settings, since a hook may not see the shell's variables.

    A passphrase from the terminal or a pipe is stored only if the user agrees. False if not.
    """
    file, passphrase = cli.seed_store.passphrase_file, cli.seed_store.passphrase
    if file and file.is_file() and not str(file).startswith(_OF_THIS_PROCESS):
        if loading.load(cli.paths.config_file, {}).key_passphrase_file:
            return True
    else:
        file = cli.paths.identity.parent / "passphrase"
        if not (passphrase and _may_store(cli, file)):
            return False
        write_atomically(file, f"{passphrase}\n".encode())
    file_editing.change(cli.paths.config_file, ("key_passphrase_file",), lambda _: str(file))
    note(f"The setting `key_passphrase_file` now names {file}, for the service to read.")
    return True


def _may_store(cli: Invocation, file: Path) -> bool:
    if cli.yes or not cli.can_ask:
        return False
    announce(
        f"\nTo sync after a restart, the service needs the passphrase in {file}.\n"
        "Only you can read that file, but whoever copies its folder then has this device's key."
    )
    return click.confirm("Store it there?", default=True, err=True)
