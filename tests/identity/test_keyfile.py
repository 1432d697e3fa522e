import struct

import pytest

from identity.keyfile import FileKeyStore, decrypt, encrypt
from ledger.errors import LorelogError
from ledger.labels import digest

NAME, SEED = "ab" * 32, bytes(range(32))
PASSPHRASE = "caf\u00e9 walrus tin orbit"
VERSION_1 = bytes.fromhex(
    "6c6f72656c6f674b0100000003000100001c660061d4c9505be5d9f8c0b18c7b09c4a0d1f638f7dba02e040404b2"
    "1322429f43f3c9578faced0ef16a6045a0f8aa2861b5fcd463ca1551e0251e4525e7256163d087ab3138a3b433dc"
    "fe639a0f869317ef5b9a7d7a054ba1d5faaec838ca276e91b9bab189697f7431899854bc7bdcad4de9e6001b2a"
)


def code_of(action, *arguments):
    with pytest.raises(LorelogError) as caught:
        action(*arguments)
    return caught.value.code


def rewritten(offset, value):
    body = VERSION_1[:offset] + value + VERSION_1[offset + len(value) : -32]
    return body + digest(b"passphrase", body)


def test_a_version_1_file_opens_however_the_passphrase_is_composed():
    assert decrypt(VERSION_1, PASSPHRASE) == SEED
    assert decrypt(VERSION_1, "cafe\u0301\u00a0walrus tin orbit ") == SEED


def test_a_wrong_passphrase_is_called_that():
    assert code_of(decrypt, VERSION_1, PASSPHRASE.upper()) == "wrong_passphrase"


def test_every_changed_byte_and_every_truncation_is_called_damage():
    for place, byte in enumerate(VERSION_1):
        changed = VERSION_1[:place] + bytes([byte ^ 1]) + VERSION_1[place + 1 :]
        assert code_of(decrypt, changed, PASSPHRASE) == "key_damaged"
        assert code_of(decrypt, VERSION_1[:place], PASSPHRASE) == "key_damaged"


@pytest.mark.parametrize(
    ("offset", "value"),
    [(8, b"\2"), (9, b"\xff" * 4), (9, bytes(4)), (13, struct.pack(">I", 1 << 20)), (13, bytes(4))],
)
def test_a_newer_format_or_a_cost_out_of_bounds_is_refused(offset, value):
    assert code_of(decrypt, rewritten(offset, value), PASSPHRASE) == "key_unsupported"


def test_each_encryption_has_its_own_salt():
    assert encrypt(SEED, PASSPHRASE)[17:33] != encrypt(SEED, PASSPHRASE)[17:33]


def test_the_file_is_private_and_does_not_hold_the_seed(tmp_path):
    store = FileKeyStore(tmp_path / "keys", lambda: PASSPHRASE)
    store.save(NAME, SEED)
    (file,) = (tmp_path / "keys").iterdir()
    assert (file.parent.stat().st_mode & 0o777, file.stat().st_mode & 0o777) == (0o700, 0o600)
    assert SEED not in file.read_bytes()


def test_no_passphrase_is_asked_for_a_missing_or_damaged_file(tmp_path):
    store = FileKeyStore(tmp_path, lambda: pytest.fail("asked"))
    assert code_of(store.load, NAME) == "key_missing"
    store.path(NAME).write_bytes(VERSION_1[:-1])
    assert code_of(store.load, NAME) == "key_damaged"
