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
from lorelog.capture.protocols import UNFINISHED
from lorelog.capture.protocols.ordering import Conversation, Delivery
from lorelog.store import Store
from lorelog.store.state import State


class PiecesRef(msgspec.Struct, frozen=True):
    key: bytes
    since: int
    """The ledger position after which the conversation's encrypted pieces are stored."""
    at: int
    """When the conversation last had a new delivery."""


class UnfinishedPieces(msgspec.Struct, frozen=True):
    conversation: Conversation
    deliveries: list[Delivery]


def refs(state: State) -> dict[str, PiecesRef]:
    """Return the reference to each conversation's waiting pieces, by the conversation's key."""
    stored = state.milestone(UNFINISHED)
    return msgspec.msgpack.decode(stored, type=dict[str, PiecesRef]) if stored else {}


def batches_of(store: Store, conversation: str) -> list[UnfinishedPieces]:
    """Decrypt a conversation's waiting deliveries, oldest first. Some may be settled by now."""
    if (ref := refs(store.state).get(conversation)) is None:
        return []
    found, box = [], Aead(ref.key)
    for event in store.ledger.read(ref.since, [Unfinished.KIND]):
        if isinstance(body := event.body, Unfinished) and body.conversation == conversation:
            with suppress(CryptoError):  # A restored ledger may hold those of an earlier key.
                found.append(
                    msgspec.msgpack.decode(box.decrypt(body.sealed), type=UnfinishedPieces)
                )
    return found


def hold(
    store: Store, conversation: Conversation, waiting: Sequence[Delivery], held: set[bytes]
) -> None:
    """Keep only `waiting` for the next delivery. Those with keys in `held` are stored already."""
    if not waiting:
        release(store.state, conversation.key)
        return
    every, position = refs(store.state), store.ledger.head().position
    if held.isdisjoint(delivery.key for delivery in waiting):
        ref = PiecesRef(random(Aead.KEY_SIZE), position, now())
    else:
        ref = msgspec.structs.replace(every[conversation.key], at=now())
    _save(store.state, every | {conversation.key: ref})
    if new := [delivery for delivery in waiting if delivery.key not in held]:
        sealed = Aead(ref.key).encrypt(msgspec.msgpack.encode(UnfinishedPieces(conversation, new)))
        store.append([Draft(Unfinished(conversation=conversation.key, sealed=bytes(sealed)))])


def release(state: State, conversation: str) -> None:
    every = refs(state)
    if every.pop(conversation, None):
        _save(state, every)


def _save(state: State, every: dict[str, PiecesRef]) -> None:
    state.set_milestone(UNFINISHED, msgspec.msgpack.encode(every))
