import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest import mock

import pytest

from identity.keyfile import FileKeyStore
from identity.system_keystore import SystemKeyStore, session_bus_address
from ledger.errors import LorelogError
from tests.support import secret_service as support

secret_service = support.secret_service

NAME, OTHER = "ab" * 32, "cd" * 32
SEED = bytes(range(32))


def failure(action, *arguments):
    with pytest.raises(LorelogError) as caught:
        action(*arguments)
    assert caught.value.hint
    return caught.value


@pytest.fixture(params=["system", "file"])
def store(request, tmp_path):
    if request.param == "file":
        return FileKeyStore(tmp_path / "keys", lambda: "any passphrase")
    request.getfixturevalue("secret_service")
    return SystemKeyStore(interactive=False)


@contextmanager
def unattended_screen(service):
    """Stands where the desktop's prompter would. Yields a test of whether it was called."""
    from jeepney import MessageType

    def was_prompted():
        try:
            while bus.receive(timeout=0.3).header.message_type != MessageType.method_call:
                pass
        except TimeoutError:
            return False
        return True

    with service.connect() as bus:
        bus.bus_proxy.RequestName("org.gnome.keyring.SystemPrompter")
        yield was_prompted


def test_keys_are_kept_and_deleted_apart(store):
    store.save(NAME, SEED)
    store.save(OTHER, SEED[::-1])
    assert store.load(NAME) == SEED
    store.delete(NAME)
    store.delete(NAME)
    assert failure(store.load, NAME).code == "key_missing"
    assert store.load(OTHER) == SEED[::-1]


def test_a_name_that_is_not_hex_and_a_seed_of_the_wrong_size_are_refused(store):
    with pytest.raises(ValueError, match="hex"):
        store.load("../ledger")
    with pytest.raises(ValueError, match="32 bytes"):
        store.save(NAME, b"short")


def test_a_locked_keyring_neither_prompts_the_service_nor_looks_empty(secret_service):
    store = SystemKeyStore(interactive=False)
    store.save(NAME, SEED)
    for lock in (secret_service.lock, secret_service.start_daemon):
        lock()
        with unattended_screen(secret_service) as was_prompted:
            assert failure(store.load, NAME).code == "keyring_locked"
            assert failure(store.load, OTHER).code == "keyring_locked"
            assert failure(store.save, OTHER, SEED).code == "keyring_locked"
            assert failure(store.delete, NAME).code == "keyring_locked"
            assert not was_prompted()
    secret_service.unlock()
    assert store.load(NAME) == SEED


def test_a_prompt_that_nobody_answers_is_given_up(secret_service, monkeypatch):
    monkeypatch.setattr("identity.secret_service.PROMPT_SECONDS", 0.3)
    secret_service.lock()
    with unattended_screen(secret_service) as was_prompted:
        assert failure(SystemKeyStore(interactive=True).load, NAME).code == "keyring_locked"
        assert was_prompted()


def test_with_no_display_a_locked_keyring_fails_without_the_wait_for_a_person(secret_service):
    secret_service.lock()
    started = time.monotonic()
    assert failure(SystemKeyStore(interactive=True).save, NAME, SEED).code == "keyring_locked"
    assert time.monotonic() - started < 10


def test_a_frozen_keyring_is_given_up(secret_service, monkeypatch):
    monkeypatch.setattr("identity.secret_service.ANSWER_SECONDS", 0.5)
    secret_service.daemon.send_signal(signal.SIGSTOP)
    assert "did not answer" in failure(SystemKeyStore(interactive=False).load, NAME).message


def test_an_empty_environment_finds_the_key_by_the_remembered_address(secret_service):
    SystemKeyStore(interactive=True).save(NAME, SEED)
    script = (
        "import sys; from identity.system_keystore import SystemKeyStore;"
        "print(SystemKeyStore(False, sys.argv[1]).load(sys.argv[2]).hex())"
    )
    command = [sys.executable, "-c", script, session_bus_address(), NAME]
    assert subprocess.check_output(command, env={}, text=True).strip() == SEED.hex()


@pytest.mark.parametrize("stale", ["unix:path=gone", "nonsense", "autolaunch:"])
def test_stale_addresses_give_way_to_the_bus_in_the_runtime_directory(
    secret_service, monkeypatch, stale
):
    SystemKeyStore(interactive=False).save(NAME, SEED)
    (secret_service.home / "bus").symlink_to("session")
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path=also-gone")
    assert SystemKeyStore(False, stale).load(NAME) == SEED


def test_a_default_that_ends_at_logout_takes_no_key_and_hides_none(secret_service):
    from secretstorage.util import SERVICE_IFACE, SS_PATH, DBusAddressWrapper

    store = SystemKeyStore(interactive=False)
    store.save(NAME, SEED)
    with secret_service.connect() as bus:
        service = DBusAddressWrapper(SS_PATH, SERVICE_IFACE, bus)
        service.call("SetAlias", "so", "default", f"{SS_PATH}/collection/session")
    assert failure(store.save, OTHER, SEED).code == "no_keyring"
    assert store.load(NAME) == SEED


@pytest.mark.parametrize("interactive", [False, True])
def test_a_service_that_has_no_keyring_yet_keeps_nothing(secret_service, interactive):
    secret_service.stop_daemon()
    shutil.rmtree(secret_service.home / ".local")
    secret_service.start_daemon()
    store = SystemKeyStore(interactive)
    assert failure(store.save, NAME, SEED).code == "no_keyring"
    assert failure(store.load, NAME).code == "key_missing"


def test_an_entry_that_was_edited_is_called_damaged(secret_service):
    from secretstorage import search_items

    store = SystemKeyStore(interactive=False)
    store.save(NAME, SEED)
    with secret_service.connect() as bus:
        next(search_items(bus, {"username": NAME})).set_secret(b"edited")
    assert failure(store.load, NAME).code == "key_damaged"


def test_a_bus_without_a_secret_service_is_no_keyring(secret_service):
    secret_service.stop_daemon()
    assert "no Secret Service" in failure(SystemKeyStore(True).save, NAME, SEED).message


@pytest.mark.skipif(sys.platform == "darwin", reason="It would reach this machine's Keychain.")
def test_without_a_bus_no_other_backend_is_used(scratch_home, monkeypatch):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.null.Keyring")
    for name, value in support.no_keyring_environment(scratch_home).items():
        monkeypatch.setenv(name, value)
    error = failure(SystemKeyStore(interactive=True).save, NAME, SEED)
    assert error.code == "no_keyring"
    assert "--key-store file" in error.hint
    assert os.listdir(scratch_home) == []


def test_keyring_and_zxcvbn_are_not_imported_until_they_are_used():
    script = "import sys, identity.keyfile; print({'keyring', 'zxcvbn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize("status", [-25293, -25308])
def test_a_keychain_that_refuses_a_new_python_is_to_be_allowed_again(monkeypatch, status):
    from keyring.errors import KeyringError

    from identity import keychain

    monkeypatch.setattr(keychain.ctypes, "CDLL", mock.Mock())
    with pytest.raises(LorelogError) as refusal, keychain.keychain(interactive=False):
        raise KeyringError("Can't get password from keychain") from Exception(status, "refused")
    assert refusal.value.code == "keyring_locked"
    assert "`lorelog identity unlock`" in refusal.value.hint
    assert "Always Allow" in refusal.value.hint
