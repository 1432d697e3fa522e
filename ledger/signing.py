"""The ledger key, and the signing and checking of events."""

import os
from pathlib import Path

import msgspec
from nacl.bindings import crypto_sign, crypto_sign_open, crypto_sign_seed_keypair
from nacl.exceptions import BadSignatureError

from ledger.errors import UNDECODABLE
from ledger.event import (
    DEVICE,
    SALT_BYTES,
    VERSION,
    Draft,
    Header,
    Signed,
    decode_header,
    is_team,
    now,
)
from ledger.files import make_private_directory, write_atomically
from ledger.kinds import ProjectRuled
from ledger.labels import digest, label

SEED_BYTES = 32
SIGNATURE_BYTES = 64

_encode = msgspec.msgpack.Encoder().encode


class LedgerKey:
    """An Ed25519 key that signs events. It grants access to nothing."""

    def __init__(self, seed: bytes) -> None:
        self.public, self._secret = crypto_sign_seed_keypair(seed)

    @classmethod
    def load_or_create(cls, path: Path) -> "LedgerKey":
        """Load the ledger key, or replace a lost or damaged one. The caller holds the write lock.

        Each event names its author, so those signed with an earlier key still verify.
        """
        seed = path.read_bytes() if path.exists() else b""
        if len(seed) != SEED_BYTES:
            seed = os.urandom(SEED_BYTES)
            make_private_directory(path.parent)
            write_atomically(path, seed)
        return cls(seed)

    def sign(self, draft: Draft, salt: bytes | None = None) -> tuple[Header, Signed]:
        header, event = self.encode(draft, salt)
        return header, self.with_signature(event)

    def encode(self, draft: Draft, salt: bytes | None = None) -> tuple[Header, Signed]:
        """Make an event whose signature is still empty."""
        if draft.scope != DEVICE and _stays_on_device(draft):
            raise ValueError(f"this {draft.body.KIND} event cannot leave the device")
        if is_team(draft.scope) and draft.body.HANDLING.sync != "team":
            raise ValueError(f"a {draft.body.KIND} event is not for a team")
        body = (salt or os.urandom(SALT_BYTES)) + _encode(draft.body)
        at = now() if draft.at is None else draft.at
        body_hash = digest(b"body", body)
        header = Header(
            VERSION, draft.scope, self.public, draft.body.KIND, at, draft.source, body_hash
        )
        return header, Signed(_encode(header), b"", body)

    def with_signature(self, event: Signed) -> Signed:
        return Signed(event.header, self.signature(b"event", event.header), event.body)

    def signature(self, purpose: bytes, message: bytes) -> bytes:
        return crypto_sign(label(purpose) + message, self._secret)[:SIGNATURE_BYTES]


def _stays_on_device(draft: Draft) -> bool:
    body = draft.body
    names_a_path = isinstance(body, ProjectRuled) and body.subject == "path"
    return body.HANDLING.sync == "device" or names_a_path or draft.source is not None


def fault_in(event: Signed, *, with_others: bool = False) -> str | None:
    """Why the event is not what its author signed, or None if it is. The body may be absent.

    For a capture that was signed `with_others`, the caller checks their common signature.
    """
    try:
        header = decode_header(event.header)
    except UNDECODABLE:
        return "the header cannot be read"
    if header.version != VERSION:
        return f"the header has version {header.version}"
    if not (with_others or is_signed(header.author, b"event", event.header, event.signature)):
        return "the signature does not match the header"
    if event.body is not None and digest(b"body", event.body) != header.body_hash:
        return "the body does not match its hash"
    return None


def is_signed(public: bytes, purpose: bytes, message: bytes, signature: bytes) -> bool:
    # libsodium reads a fixed number of bytes from each, whatever their length.
    if len(public) != SEED_BYTES or len(signature) != SIGNATURE_BYTES:
        return False
    try:
        crypto_sign_open(signature + label(purpose) + message, public)
    except BadSignatureError:
        return False
    return True
