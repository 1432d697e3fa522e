"""Turns forwarded events into captures. A repeated, early or cut-off delivery does no harm."""

from collections.abc import Sequence

from ledger.event import Draft, now
from ledger.kinds import Delivered
from lorelog.capture.counts import Tally
from lorelog.capture.cursors import Transcript
from lorelog.capture.protocols import unfinished_messages
from lorelog.capture.protocols.dedupe import Versions
from lorelog.capture.protocols.ordering import (
    Conversation,
    Delivery,
    StreamProgress,
    assemble,
    keys_before,
)
from lorelog.capture.recorder import Recorder
from lorelog.policy import gate
from lorelog.policy.project_context import context_at
from lorelog.store import Store
from lorelog.text.jsonl import UnreadableRecord
from lorelog.text.times import SECOND
from projections import deliveries

PATIENCE = 600 * SECOND
"""How long the rest of a message is waited for."""
MOST_WAITING_BYTES = 16 << 20


class Forwarded(Tally):
    """Counts a delivery's results: `inserted` records, and `existing` events that came before."""

    waiting: int = 0
    """Events of messages that have not ended yet."""
    memories: int = 0


def deliver(
    store: Store,
    conversation: Conversation,
    arrived: Sequence[Delivery],
    result: Forwarded,
    *,
    live: bool = True,
    final: bool = False,
) -> None:
    """Store what the events complete. They are marked last, so a crash only causes a repeat."""
    with store.writing():
        context = context_at(store.index, store.settings, conversation.directory)
        denial = context.right_now(conversation.agent, conversation.session).denial(gate.RECORD)
        is_paused = denial is gate.PAUSED_NOW
        if arrived and denial and not (is_paused and live):
            result.skip(denial.reason, len(arrived))
            return
        batches = unfinished_messages.batches_of(store, conversation.key)
        held = [one for batch in batches for one in batch.deliveries]
        every = {one.key: one for one in (*held, *arrived)}
        followed = {(one.stream, one.seq + 1) for one in every.values() if one.seq is not None}
        firsts = (one for one in every.values() if (one.stream, one.seq) not in followed)
        neighbours = (key for one in firsts for key in keys_before(conversation, one))
        settled = deliveries.among(store.index, {*every, *neighbours})
        held_keys = {one.key for one in held}
        new = [every[key] for key in every if key not in settled and key not in held_keys]
        result.existing += sum(bool(one.data) for one in arrived) - sum(bool(n.data) for n in new)

        unsettled = [one for one in every.values() if one.key not in settled]
        # Nothing of a pause may be kept, and its messages are barred by their IDs.
        final = final or is_paused or sum(len(one.data) for one in held) > MOST_WAITING_BYTES
        if not (new or final):
            result.waiting = len(unsettled)
            return
        progress = assemble(conversation, unsettled, settled, final=final)
        _record(store, conversation, progress, result, live=live)
        unfinished_messages.hold(store, conversation, progress.waiting, held_keys)
        result.waiting = len(progress.waiting)


def close_streams(store: Store, patience: int = PATIENCE) -> int:
    """Store the messages whose ends have not come. Returns how many records that made."""
    result = Forwarded()
    if not unfinished_messages.refs(store.state):
        return 0
    with store.writing():
        for key, ref in unfinished_messages.refs(store.state).items():
            if not patience or abs(now() - ref.at) >= patience:
                for batch in unfinished_messages.batches_of(store, key)[:1]:
                    deliver(store, batch.conversation, (), result, final=True)
                unfinished_messages.release(store.state, key)
    return result.inserted


def _record(
    store: Store, conversation: Conversation, progress: StreamProgress, result: Tally, *, live: bool
) -> None:
    recorder = Recorder(store, result, live=live)
    versions = Versions(store, conversation)
    source = Transcript("", conversation.agent, conversation.session, conversation.directory)
    for item, delivery in progress.items:
        try:
            if record := versions.new_record(item, delivery):
                recorder.add(record, source, delivery.at)
        except UnreadableRecord as error:
            result.skip(str(error))
    recorder.commit()
    if progress.settled:
        store.append([Draft(Delivered(keys=b"".join(one.key for one in progress.settled)))])
