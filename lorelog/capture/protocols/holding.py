"""Keeps the pieces of unfinished messages from one delivery to the next.

A stream cuts a secret into pieces that no filter knows, and that `erase` could not find. So the
ledger gets them only encrypted. The key is in `state.db`, and is dropped once they are assembled.
"""

from collections.abc import Sequence
from contextlib import suppress

import msgspec
from nacl.exceptions import CryptoError
from nacl.secret import Aead
from nacl.utils import random

from ledger.event import Draft, now
from ledger.kinds import Unfinished
from lorelog.capture.protocols.streams import Conversation, Delivery
from lorelog.state import State
from lorelog.store import Store

_MILESTONE = "unfinished messages"


class Seal(msgspec.Struct, frozen=True):
    key: bytes
    since: int
    """The ledger position after which its events stand."""
    at: int
    """When the conversation last had a new delivery."""


class Parcel(msgspec.Struct, frozen=True):
    conversation: Conversation
    deliveries: list[Delivery]


def seals(state: State) -> dict[str, Seal]:
    """By the keys of the conversations that hold something."""
    stored = state.milestone(_MILESTONE)
    return msgspec.msgpack.decode(stored, type=dict[str, Seal]) if stored else {}


def parcels(store: Store, conversation: str) -> list[Parcel]:
    """Oldest first. Some of their deliveries may have been settled since."""
    if (seal := seals(store.state).get(conversation)) is None:
        return []
    found, box = [], Aead(seal.key)
    for event in store.ledger.read(seal.since, [Unfinished.KIND]):
        if isinstance(body := event.body, Unfinished) and body.conversation == conversation:
            with suppress(CryptoError):  # A restored ledger may hold those of an earlier key.
                found.append(msgspec.msgpack.decode(box.decrypt(body.sealed), type=Parcel))
    return found


def hold(
    store: Store, conversation: Conversation, waiting: Sequence[Delivery], held: set[bytes]
) -> None:
    """From now on just these wait. Those whose keys are in `held` are in a parcel already."""
    if not waiting:
        release(store.state, conversation.key)
        return
    every, position = seals(store.state), store.ledger.head().position
    if held.isdisjoint(delivery.key for delivery in waiting):
        seal = Seal(random(Aead.KEY_SIZE), position, now())
    else:
        seal = msgspec.structs.replace(every[conversation.key], at=now())
    _save(store.state, every | {conversation.key: seal})
    if new := [delivery for delivery in waiting if delivery.key not in held]:
        sealed = Aead(seal.key).encrypt(msgspec.msgpack.encode(Parcel(conversation, new)))
        store.append([Draft(Unfinished(conversation=conversation.key, sealed=bytes(sealed)))])


def release(state: State, conversation: str) -> None:
    every = seals(state)
    if every.pop(conversation, None):
        _save(state, every)


def _save(state: State, every: dict[str, Seal]) -> None:
    state.set_milestone(_MILESTONE, msgspec.msgpack.encode(every))
