"""Makes and checks the `Authorization` header: a signature over an expiry and a relay's origin."""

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
    """Verify the header and return the key that signed it. A roster says what that key may do."""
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
