"""One pool's sync: compare heads, take what is new, give back what the relay lost, then send."""

import random
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from identity.batch import Batch
from identity.entries import (
    MOST_ERASED,
    Erase,
    RemoveDevice,
    RemoveMember,
    RevokeInvite,
    SetRole,
    SignedEntry,
)
from identity.keys import DeviceKeys
from identity.pool_tokens import is_orphaned
from identity.refusals import Refusal
from identity.roster import Roster
from identity.rotation import BadWrap
from identity.rules import may_erase
from ledger.errors import LorelogError
from relay import errors, wire
from relay.client import forks
from relay.client.chain import ChainLink, head_of
from relay.client.outbox import Outbox
from relay.client.replica import Replica
from relay.client.transport import Transport
from relay.client.withdrawals import Change

MOST_CHANGES = wire.MOST_BATCH_ENTRIES - 2
"""The most removals or revocations in a batch, which leaves room for a new device and key."""

_MOST_TURNS = 40
_LOSSES_BEFORE_QUEUEING = 2
_SECONDS_BETWEEN_POLLS = 1.0
_FEW_PAYLOADS = 8


class Removed(LorelogError):
    def __init__(self, *, personal: bool = True) -> None:
        if personal:
            message = (
                "This device was removed. It keeps what it has, and sends and receives nothing."
            )
            hint = "To bring it back, pair it again with `lorelog device join`."
        else:
            message = (
                "You are no longer in this pool. You keep what you have, and get nothing more."
            )
            hint = "Ask an admin for a new invite, or stop asking with `lorelog pool leave`."
        super().__init__("removed", message, hint)


class PoolSync:
    """Pulls and pushes one pool. Any step can be interrupted and safely run again."""

    def __init__(self, replica: Replica, transport: Transport) -> None:
        self.replica, self.transport = replica, transport
        self.chain, self.pool = replica.chain, replica.chain.pool
        self.on_page: Callable[[int, int], None] = lambda done, total: None
        self.on_overtaken: Callable[[], None] = lambda: None
        """Called after pulling what another wrote first. It may raise, to stop the write."""
        self._last_poll = (wire.START, float("-inf"))

    def pull(self) -> None:
        """Bring the chain, and the events that can be opened, level with the relay's."""
        page = self._pull_entries()
        self.chain.revise_withdrawals(lambda owed: owed.settled(self.replica.roster))
        if self.replica.device and self.replica.device.public in self.replica.roster.devices:
            self.replica.open_locked()
            if self.replica.keys:  # Without a key, the payloads could not be decrypted yet.
                self._ask_for_withheld()
            if page.missing:
                self._refill_payloads()

    def pull_adopting_fork(self) -> None:
        """Pull. On a fork, adopt the relay's history, as someone who rejoins has chosen to."""
        try:
            self.pull()
        except LorelogError as error:
            if error.code != "diverged":
                raise
            self.adopt_fork(forks.examine(self.chain, self.transport))

    def adopt_fork(self, fork: forks.Fork) -> None:
        forks.abandon(self.chain, fork)
        self.replica.reload()
        self.pull()

    def poll(self, seconds: float) -> None:
        """Wait for the relay's head to move. It touches no file, so another thread may call.

        Polls from one head are spaced out, in case the relay or a proxy answers them at once.
        """
        head, (last_head, last_time) = head_of(self.replica.roster), self._last_poll
        if head == last_head:
            time.sleep(max(0, last_time + _SECONDS_BETWEEN_POLLS - time.monotonic()))
        self._last_poll = (head, time.monotonic())
        self.transport.entries(self.pool, head, seconds)

    def push(self) -> None:
        """Send withdrawals, events and erasures. Erasures go even when events cannot."""
        self.withdraw()
        device = self.require_member()
        if not self.replica.roster.devices[device.public].keyed:
            return
        if spared := self.chain.duties("resend"):
            self.push_erasures()  # First, or an intruder's tombstones would erase them again.
            self.replica.local.resend(self.chain.ledger.with_ids(spared))
            with self.chain.changing(self.replica.roster):
                self.chain.drop_duties("resend", spared)
        try:
            self._send_events(device)
        finally:
            self.push_erasures()

    def withdraw(self) -> None:
        """Make the withdrawals that are owed and allowed, revoke expired invites, and rotate."""
        device, seq = self.require_member(), self.replica.roster.seq
        if due := [d for d in self.chain.duties("expire") if int.from_bytes(d[32:]) <= time.time()]:
            invites = self.replica.roster.invites
            expired = [RevokeInvite(duty[:32]) for duty in due if duty[:32] in invites]
            with self.chain.changing(self.replica.roster):
                self.chain.set_withdrawals(self.chain.withdrawals.adding(expired, seq))
                self.chain.drop_duties("expire", due)
        while device.public in self.replica.roster.devices:
            if not self.commit(lambda batch: self._plan_roster_changes(batch, device)).entries:
                break

    def expire_by_own_clock(self, invite: bytes, seconds: int) -> None:
        """Have an invite revoked after `seconds`, whatever the relay says the time is."""
        with self.chain.changing(self.chain.roster):
            self.chain.add_duties("expire", [invite + int(time.time() + seconds).to_bytes(8)])

    def require_withdrawn(self, roster: Roster, only: Collection[Change] | None = None) -> None:
        if any(only is None or change in only for change in self.chain.withdrawals.owed(roster)):
            raise LorelogError(
                "removal_missing",
                "The pool still has a right that was withdrawn, so nothing is sent.",
                "`lorelog sync status` says which. An admin must withdraw it, or run `lorelog sync "
                "repair`. An old kit needs its owner's `lorelog identity replace-kit --kit OLD`.",
            )

    def push_erasures(self) -> None:
        device = self.require_member()
        self.commit_all(lambda batch: self._plan_erasures(batch, device))

    def commit_all(self, plan: Callable[[Batch], object]) -> None:
        """Commit one batch after another until `plan` adds nothing."""
        while self.commit(plan).entries:
            pass

    def commit(self, plan: Callable[[Batch], object]) -> Batch:
        """Append what `plan` adds to a batch. If another was first, pull and plan again."""
        for turn in range(_MOST_TURNS):
            batch = self.replica.batch()
            plan(batch)
            if not batch.entries:
                if turn >= _LOSSES_BEFORE_QUEUEING:
                    self.transport.give_up_turn(self.pool)
                return batch
            try:
                self.transport.append(self.pool, batch.entries)
            except errors.HeadMoved:
                self._back_off(losses=turn + 1)
                self.on_overtaken()
            else:
                self.replica.adopt(batch)
                return batch
        raise LorelogError("contended", "Other devices keep writing first.", "Try again later.")

    def rotate_if_stale(self, batch: Batch, signer: DeviceKeys) -> None:
        """Make a new key if the devices have changed. An admin first revokes orphaned tokens."""
        orphans = [member for member in batch.roster.members if is_orphaned(batch.roster, member)]
        for member in orphans[: max(0, MOST_CHANGES - len(batch.entries))]:
            with suppress(Refusal):
                batch.add(signer, RemoveMember(member))
        if batch.roster.stale and batch.roster.devices[signer.public].keyed:
            owed = self.chain.withdrawals.owed(batch.roster)
            if not any(isinstance(change, RemoveDevice | RemoveMember) for change in owed):
                batch.rotate(signer)

    def require_member(self) -> DeviceKeys:
        """Return this device's keys, or raise if the signed chain does not have it in the pool."""
        device = self.replica.device
        assert device is not None
        if removal := self.replica.roster.removed.get(device.public):
            raise Removed(personal=removal.final)
        if device.public not in self.replica.roster.devices:
            raise Refusal("unknown_signer")
        return device

    def _back_off(self, losses: int) -> None:
        """Back off after a lost race to append, and pull. After several losses, join the queue."""
        time.sleep(random.uniform(0, min(0.5, 0.005 * 2**losses)))
        for _ in range(_MOST_TURNS):
            may_go = losses < _LOSSES_BEFORE_QUEUEING or self.transport.await_turn(self.pool)
            self._pull_entries()
            if may_go:
                return

    def _pull_entries(self) -> wire.Page:
        refilled_from = -2
        while True:
            mine = head_of(self.replica.roster)
            try:
                page = self.transport.entries(self.pool, mine)
            except (errors.RelayBehind, errors.Diverged) as conflict:
                if self._is_past_my_removal():
                    return wire.Page([], mine)
                if conflict.head != self.chain.head_at(conflict.head.seq):
                    raise forks.halt(self.chain, self.transport, conflict.head) from None
                if conflict.head.seq <= refilled_from:
                    raise _misbehaving("it does not keep what it is sent") from None
                refilled_from = conflict.head.seq
                self._refill_entries(conflict.head)
                continue
            self._absorb(page.entries)
            self.on_page(self.replica.roster.seq, page.head.seq)
            if self.replica.roster.seq >= page.head.seq:
                return page
            if self.replica.roster.seq == mine.seq:
                raise _misbehaving("it holds back entries that it says it has")

    def _absorb(self, entries: list[SignedEntry]) -> None:
        try:
            self.replica.absorb(entries)
        except Refusal as refusal:
            place = f"Sync stopped after entry {self.replica.roster.seq}."
            hint = "Recall goes on. The relay is faulty or dishonest; see its operator."
            hint = refusal.hint if refusal.code == "upgrade_needed" else hint
            raise LorelogError(refusal.code, f"{place} {refusal.message}", hint) from None

    def _is_past_my_removal(self) -> bool:
        device = self.replica.device
        return device is not None and device.public in self.replica.roster.removed

    def _refill_entries(self, theirs: wire.PoolHead) -> None:
        """Send the relay the entries that it has lost. They are signed, so any device may."""
        with suppress(errors.HeadMoved):  # Another device is doing the same.
            for batch in wire.batches(self.chain.entries(theirs.seq)):
                self.transport.append(self.pool, batch, refill=True)

    def _refill_payloads(self) -> None:
        after = -1
        while seqs := [seq for seq in self.transport.missing(self.pool, after) if seq > after]:
            for seq in seqs:
                if payload := self.chain.payload_at(seq):
                    with suppress(errors.PayloadErased, errors.QuotaFull):
                        self.transport.refill(self.pool, seq, payload)
            after = max(seqs)
            if after >= self.replica.roster.seq:
                return

    def _ask_for_withheld(self) -> None:
        """Fetch the payloads that the relay withheld: by the page if many are, as after a join."""
        for links in self.chain.pages("withheld"):
            found = self._few_payloads(links) if len(links) <= _FEW_PAYLOADS else self._paged(links)
            given = [link for link in links if found.get(link.seq)]
            for link in given:
                link.signed = link.signed.with_payload(found[link.seq])
            self.replica.retry(given)
            self.on_page(links[-1].seq, self.replica.roster.seq)

    def _few_payloads(self, links: list[ChainLink]) -> dict[int, bytes | None]:
        found: dict[int, bytes | None] = {}
        for link in links:
            with suppress(errors.NotFound, errors.PayloadErased):
                found[link.seq] = self.transport.payload(self.pool, link.seq)
        return found

    def _paged(self, links: list[ChainLink]) -> dict[int, bytes | None]:
        wanted, found, reached = {link.seq for link in links}, {}, -1
        for link in links:
            if link.seq > reached:
                before = self.chain.head_at(link.seq - 1) or wire.START
                page = self.transport.entries(self.pool, before)
                for reached, signed in enumerate(page.entries, link.seq):
                    if reached in wanted:
                        found[reached] = signed.payload
        return found

    def _plan_roster_changes(self, batch: Batch, device: DeviceKeys) -> None:
        """Add the owed withdrawals, revocations of expired invites, and a new key."""
        me = batch.roster.devices[self.require_member().public].member

        def is_our_own(change: Change) -> bool:
            is_ours = isinstance(change, RemoveMember | SetRole) and change.member == me
            return is_ours or change == RemoveDevice(device.public)

        for change in sorted(self.chain.withdrawals.owed(batch.roster), key=is_our_own):
            if len(batch.entries) < MOST_CHANGES:
                with suppress(Refusal):  # An admin must then make it, and events wait for that.
                    batch.add(device, change)
        if device.public not in batch.roster.devices:
            return
        present = self.transport.now() if batch.roster.invites else 0
        expired = [key for key, invite in batch.roster.invites.items() if invite.expires <= present]
        if expired and batch.roster.role_of(device.public) == "admin":
            for key in expired[: MOST_CHANGES - len(batch.entries)]:
                batch.add(device, RevokeInvite(key))
        self.rotate_if_stale(batch, device)

    def _plan_erasures(self, batch: Batch, device: DeviceKeys) -> None:
        self.require_member()
        for links in self.chain.pages("erasing"):
            ours = (link for link in links if may_erase(batch.roster, device.public, link.carrier))
            if ids := [link.event for link in ours if link.event]:
                batch.add(device, Erase(tuple(ids[:MOST_ERASED])))
                return

    def _send_events(self, device: DeviceKeys) -> None:
        outbox = Outbox(self.chain, self.replica.local)

        def plan(batch: Batch) -> None:
            self.require_member()
            self.require_withdrawn(batch.roster)
            if batch.roster.stale:  # The devices have changed. Events wait for the next batch.
                batch.rotate(device)
            elif batch.roster.epoch not in batch.keys:
                raise BadWrap(batch.roster.epoch)
            elif events := outbox.next_batch():
                self._require_right_to_send(batch.roster, device)
                for event in events:
                    batch.event(device, event)

        while entries := self.commit(plan).entries:
            self.replica.sent += sum(signed.payload is not None for signed in entries)
        outbox.note_empty()

    def _require_right_to_send(self, roster: Roster, device: DeviceKeys) -> None:
        if roster.role_of(device.public) == "reader":
            raise LorelogError(
                "read_only",
                "You are a reader of this pool, so what you shared waits on this device.",
                "Ask an admin to make you a writer, or take it back with `lorelog pool unpublish`.",
            )


def _misbehaving(how: str) -> LorelogError:
    return LorelogError("bad_relay", f"The relay misbehaves: {how}.", "See its operator.")
