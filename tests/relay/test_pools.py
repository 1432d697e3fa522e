"""What the relay stores, and who may read it, on both databases."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from identity.entries import (
    AddDevice,
    AddEvent,
    Erase,
    Join,
    RemoveDevice,
    RemoveMember,
    RevokeInvite,
    SetRole,
    payload_hash,
)
from ledger import database
from relay import errors, wire
from relay.wire import batches
from tests.support.chains import Person, admit, branch, head, invite, seed, unchecked, write
from tests.support.relays import await_polls, fails, files, head_of, pull

owner, guest, other = Person("owner"), Person("guest"), Person("other")


def bare(entries):
    return [replace(signed, payload=None) for signed in entries]


def test_a_long_chain_comes_back_in_pages_as_it_was_sent(site):
    chain = owner.pool()
    for _ in range(wire.MOST_PAGE_ENTRIES + 50):
        write(chain, owner.laptop)
    client = site.upload(chain, owner.laptop)
    page = client.entries(chain.roster.pool)
    assert (len(page.entries), page.head) == (wire.MOST_PAGE_ENTRIES, head(chain))
    assert pull(client, chain.roster.pool) == chain.entries


def test_batches_and_pages_of_large_events_stay_within_the_body_limit(site):
    chain = owner.pool()
    for _ in range(20):
        write(chain, owner.laptop, "x" * 250_000)
    client = site.upload(chain, owner.laptop)
    assert len(client.entries(chain.roster.pool).entries) < len(chain.entries)
    assert pull(client, chain.roster.pool) == chain.entries


def test_a_page_takes_as_many_database_steps_however_long_the_chain(sqlite_site, monkeypatch):
    site, steps = sqlite_site, [0]

    def count():
        steps[0] += 1
        return False

    def counted(self, *arguments, opened=database.Database.__init__, **options):
        opened(self, *arguments, **options)
        self._connection.set_progress_handler(count, 1)

    site.relay.stop()
    monkeypatch.setattr(database.Database, "__init__", counted)
    site.start()
    costs = []
    for length in (20, 1000):
        chain = owner.pool()
        for _ in range(length):
            write(chain, owner.laptop)
        client = site.upload(chain, owner.laptop)
        steps[0] = 0
        assert len(client.entries(chain.roster.pool, head_of(chain.entries[:-5])).entries) == 5
        costs.append(steps[0])
    assert 0 < costs[1] <= costs[0] * 1.1


def test_a_batch_with_one_bad_entry_stores_nothing(site):
    chain = owner.pool()
    client, more = site.upload(chain, owner.laptop), branch(chain)
    write(more, owner.laptop)
    bad = unchecked(more.roster, owner.laptop, RemoveDevice(owner.kit.public))
    with fails("recovery_key", errors.Rejected):
        client.append(chain.roster.pool, [*more.entries, bad])
    assert client.entries(chain.roster.pool).head == head(chain)


def test_a_batch_sent_twice_is_told_that_it_is_the_head(site):
    chain = owner.pool()
    client, more = site.upload(chain, owner.laptop), branch(chain)
    write(more, owner.laptop)
    assert client.append(chain.roster.pool, more.entries) == head(more)
    with fails("head_moved", errors.HeadMoved) as caught:
        client.append(chain.roster.pool, more.entries)
    assert caught.value.head == head(more)


def test_an_event_is_in_a_pool_once_and_with_its_own_payload(site):
    chain = owner.pool()
    id = write(chain, owner.laptop)
    client, pool = site.upload(chain, owner.laptop), chain.roster.pool
    with fails("duplicate_event"):
        client.append(pool, [unchecked(chain.roster, owner.laptop, AddEvent(id, id))])
    for op in (AddEvent(seed("new"), payload_hash(b"signed")), Erase((id,))):
        with fails("wrong_payload"):
            client.append(pool, [unchecked(chain.roster, owner.laptop, op, b"other")])


def test_of_many_who_use_one_code_at_once_exactly_one_joins(site):
    chain = owner.pool(personal=False)
    key = invite(chain, owner.laptop)
    client, pool = site.upload_team(chain, owner), chain.roster.pool
    joins = [unchecked(chain.roster, key, Join(Person(f"joiner {n}").cards)) for n in range(8)]
    gate = threading.Barrier(len(joins))

    def attempt(joiner, join):
        joiner.hello()
        gate.wait()
        try:
            return joiner.append(pool, [join]) and join
        except errors.HeadMoved:
            return None

    with ThreadPoolExecutor(len(joins)) as threads:
        results = list(threads.map(attempt, [site.client(key) for _ in joins], joins))
    (winner,) = filter(None, results)
    assert pull(client, pool) == [*chain.entries, winner]


def test_an_open_invite_reads_no_payload_and_a_used_one_nothing(site):
    chain = owner.pool()
    write(chain, owner.laptop)
    key = invite(chain, owner.laptop)
    site.upload(chain, owner.laptop)
    joiner, pool = site.client(key), chain.roster.pool
    assert pull(joiner, pool) == bare(chain.entries)
    with fails("not_member", errors.Forbidden):
        joiner.payload(pool, 2)
    joiner.append(pool, [chain.add(key, Join((owner.card(owner.desktop),)))])
    with fails("not_member"):
        joiner.entries(pool)
    joiner.signer = owner.desktop
    assert pull(joiner, pool) == chain.entries


@pytest.mark.parametrize("ending", ["revoked", "demoted", "removed", "device removed"])
def test_an_invite_that_was_revoked_or_lost_its_admin_opens_nothing(site, ending):
    chain = owner.pool(personal=False)
    admit(chain, owner.laptop, guest.cards, "admin")
    key = invite(chain, guest.laptop)
    op = {
        "revoked": RevokeInvite(key.public),
        "demoted": SetRole(guest.member, "writer"),
        "removed": RemoveMember(guest.member),
        "device removed": RemoveDevice(guest.laptop.public),
    }[ending]
    chain.add(owner.laptop, op)
    site.upload_team(chain, owner)
    joiner = site.client(key)
    with fails("not_member"):
        joiner.entries(chain.roster.pool)
    with fails("unknown_invite"):
        joiner.append(chain.roster.pool, [unchecked(chain.roster, key, Join(other.cards))])


def test_an_expired_invite_neither_reads_nor_joins_whatever_its_holder_adds(site):
    chain = owner.pool()
    key = invite(chain, owner.laptop, expires=int(time.time()) + 600)
    site.upload(chain, owner.laptop)
    joiner, pool, late = site.client(key), chain.roster.pool, branch(chain)
    assert joiner.entries(pool).head == head(chain)
    site.skew = 601
    with fails("invite_expired", errors.Forbidden):
        joiner.entries(pool)
    late.add(key, Join((owner.card(owner.desktop),)))
    late.add(owner.desktop, AddDevice(owner.card(owner.phone)))
    for joiner.signer in (key, owner.desktop):
        for batch in (late.entries[:1], late.entries):
            with fails("invite_expired"):
                joiner.append(pool, batch)


@pytest.mark.parametrize("join_at", [10, *range(wire.MOST_BATCH_ENTRIES - 2, 257)])
def test_a_device_that_joined_long_ago_refills_an_emptied_relay(site, join_at):
    chain = owner.pool()
    while chain.roster.seq < join_at - 2:
        write(chain, owner.laptop)
    chain.add(invite(chain, owner.laptop, expires=1), Join((owner.card(owner.desktop),)))
    chain.rotate(owner.laptop)
    assert pull(site.upload(chain, owner.desktop), chain.roster.pool) == chain.entries


def test_the_inviter_refills_a_chain_that_ends_in_an_old_join(site):
    chain = owner.pool()
    chain.add(invite(chain, owner.laptop, expires=1), Join((owner.card(owner.desktop),)))
    assert pull(site.upload(chain, owner.laptop), chain.roster.pool) == chain.entries


def test_a_removed_device_reads_bare_entries_up_to_its_removal(site):
    chain = owner.pool()
    admit(chain, owner.laptop, [owner.card(owner.desktop)])
    write(chain, owner.desktop)
    chain.add(owner.laptop, RemoveDevice(owner.desktop.public))
    removal = head(chain)
    chain.rotate(owner.laptop)
    write(chain, owner.laptop)
    site.upload(chain, owner.laptop)
    removed, pool = site.client(owner.desktop), chain.roster.pool
    page = removed.entries(pool)
    assert (page.entries, page.head) == (bare(chain.entries[: removal.seq + 1]), removal)
    assert removed.entries(pool, removal).entries == []
    with fails("not_member"):
        removed.payload(pool, chain.roster.seq)


def test_a_stranger_reads_nothing(site):
    chain = owner.pool()
    write(chain, owner.laptop)
    site.upload(chain, owner.laptop)
    stranger, pool = site.upload(guest.pool(), guest.laptop), chain.roster.pool
    for ask in (stranger.entries, stranger.missing, lambda pool: stranger.payload(pool, 2)):
        with fails("not_member", errors.Forbidden):
            ask(pool)
    with fails("unknown_pool", errors.UnknownPool):
        stranger.entries(seed("no pool"))


def test_a_reader_is_told_whether_it_is_ahead_of_the_chain_or_off_it(site):
    chain = owner.pool()
    client, pool, mine = site.upload(chain, owner.laptop), chain.roster.pool, branch(chain)
    admit(mine, owner.laptop, [owner.card(owner.desktop)])
    # The relay has never heard of this device.
    reader = site.client(owner.desktop)
    with fails("relay_behind", errors.RelayBehind) as caught:
        reader.entries(pool, head(mine), wait=30)
    assert caught.value.head == head(chain)
    for _ in range(3):
        write(chain, owner.laptop)
    client.append(pool, chain.entries[2:])
    with fails("diverged", errors.Diverged) as caught:
        reader.entries(pool, head(mine))
    assert caught.value.head == head(chain)


def test_a_rolled_back_relay_heals_and_drops_again_what_was_erased(site, new_database):
    chain = owner.pool()
    secret = write(chain, owner.laptop)
    client, pool = site.upload(chain, owner.laptop), chain.roster.pool
    site.relay.stop()
    backup = new_database(copy_of=site.database)
    site.start()
    chain.add(owner.laptop, Erase((secret,)))
    write(chain, owner.laptop)
    client.append(pool, chain.entries[3:])
    site.restart_on(backup)
    assert chain.entries[2].payload in files(site)
    with pytest.raises(errors.RelayBehind) as caught:
        client.entries(pool, head(chain))
    assert client.append(pool, chain.entries[caught.value.head.seq + 1 :]) == head(chain)
    assert chain.entries[2].payload not in files(site)


def test_an_emptied_relay_takes_a_chain_without_its_erased_and_lost_payloads(site, new_database):
    chain = owner.pool()
    secret, _ = write(chain, owner.laptop), write(chain, owner.laptop)
    chain.add(owner.laptop, Erase((secret,)))
    client, pool = site.upload(chain, owner.laptop), chain.roster.pool
    site.restart_on(new_database())
    with fails("unknown_pool"):
        client.entries(pool, head(chain))
    assert client.enrol(site.relay.issue_token(), bare(chain.entries)) == head(chain)
    assert (client.entries(pool).missing, client.missing(pool)) == (1, [3])
    with fails("no_payload", errors.NotFound):
        client.payload(pool, 3)
    with fails("wrong_payload"):
        client.refill(pool, 3, chain.entries[2].payload)
    with fails("payload_erased", errors.PayloadErased):
        client.refill(pool, 2, chain.entries[2].payload)
    for _ in range(2):
        client.refill(pool, 3, chain.entries[3].payload)
    assert client.payload(pool, 3) == chain.entries[3].payload
    assert (client.entries(pool).missing, client.missing(pool)) == (0, [])


def test_an_erasure_reaches_only_its_own_pool_and_its_own_members_events(site):
    team, personal = owner.pool(personal=False), guest.pool()
    admit(team, owner.laptop, guest.cards)
    theirs, elsewhere = write(team, owner.laptop), write(personal, guest.laptop)
    site.upload_team(team, owner)
    client = site.upload(personal, guest.laptop)
    for id, code in ((theirs, "not_allowed"), (elsewhere, "unknown_event")):
        with fails(code):
            client.append(team.roster.pool, [unchecked(team.roster, guest.laptop, Erase((id,)))])
    copy = team.add(guest.laptop, AddEvent(elsewhere, seed("payload")))
    client.append(team.roster.pool, [copy, team.add(guest.laptop, Erase((elsewhere,)))])
    for chain in (team, personal):
        assert pull(client, chain.roster.pool) == chain.entries


def test_a_long_poll_ends_with_the_next_append_and_shows_the_removed_no_more(site):
    chain, metrics = owner.pool(), site.with_metrics()
    admit(chain, owner.laptop, [owner.card(owner.desktop)])
    client, pool, more = site.upload(chain, owner.laptop), chain.roster.pool, branch(chain)
    assert client.entries(pool, head(chain), wait=0.05) == wire.Page([], head(chain))
    write(more, owner.laptop)
    more.add(owner.laptop, RemoveDevice(owner.desktop.public))
    more.rotate(owner.laptop)
    with ThreadPoolExecutor() as threads:
        kept, removed = (
            threads.submit(site.client(key).entries, pool, head(chain), 50)
            for key in (owner.kit, owner.desktop)
        )
        await_polls(metrics, 2)
        assert not kept.done()
        client.append(pool, more.entries)
        assert kept.result(20).entries == more.entries
        assert removed.result(20).entries == bare(more.entries[:2])


def test_cutting_into_batches_keeps_every_entry_in_order():
    chain = owner.pool()
    chain.add(invite(chain, owner.laptop), Join((owner.card(owner.desktop),)))
    for _ in range(300):
        invite(chain, owner.desktop)
    cut = list(batches(chain.entries))
    assert [signed for batch in cut for signed in batch] == chain.entries
    assert max(map(len, cut)) == wire.MOST_BATCH_ENTRIES
