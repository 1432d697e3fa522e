"""The `Authorization` header: a key's signature over an expiry and the relay that it is for."""

from base64 import b64decode, b64encode
from collections.abc import Callable
from typing import Annotated

import msgspec

from identity.keys import Signer
from ledger.errors import UNDECODABLE
from ledger.signing import is_signed
from relay.errors import failure

SCHEME = "Lorelog"
MOST_SECONDS = 15 * 60

_Expiry = Annotated[int, msgspec.Meta(ge=0)]
_decode = msgspec.msgpack.Decoder(tuple[bytes, _Expiry, str, bytes]).decode


def authorization(signer: Signer, origin: str, expires: int) -> str:
    signature = signer.sign(b"relay", _message(expires, origin))
    packed = msgspec.msgpack.encode((signer.public, expires, origin, signature))
    return f"{SCHEME} {b64encode(packed).decode()}"


def authenticate(header: str, now: float, is_mine: Callable[[str], bool]) -> bytes:
    """The key that signed the header. What that key may do is for the pool's roster to say."""
    scheme, _, packed = header.partition(" ")
    try:
        key, expires, origin, signature = _decode(b64decode(packed, validate=True))
    except UNDECODABLE:
        raise failure("unauthenticated") from None
    if scheme != SCHEME or not is_signed(key, b"relay", _message(expires, origin), signature):
        raise failure("unauthenticated")
    if not is_mine(origin):
        raise failure("wrong_origin")
    if not now < expires <= now + MOST_SECONDS:
        raise failure("expired_request")
    return key


def _message(expires: int, origin: str) -> bytes:
    return expires.to_bytes(8, "big") + origin.encode()
