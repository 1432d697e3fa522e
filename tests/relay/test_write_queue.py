"""The queue of writers who keep losing the race for a pool's head."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from identity.entries import RemoveDevice
from relay.server import store
from relay.server.database import run_on
from relay.server.write_queue import TURN_SECONDS, Queue
from tests.support.chains import Person, admit, branch, head, write
from tests.support.machine import eventually
from tests.support.relays import fails

owner, stranger = Person("owner"), Person("stranger")


@pytest.fixture
def chain(site):
    chain = owner.pool()
    admit(chain, owner.laptop, [owner.card(owner.desktop), owner.card(owner.phone)])
    site.upload(chain, owner.laptop)
    return chain


def send(site, chain, device):
    write(more := branch(chain), device, f"after {chain.roster.seq}")
    site.client(device).append(chain.roster.pool, more.entries)
    return more


def test_those_in_the_queue_go_first_and_in_order(site, chain):
    pool = chain.roster.pool
    site.restart_on(site.database, clock=lambda: 1_800_000_000)  # No turn runs out.
    assert site.client(owner.desktop).await_turn(pool)
    with ThreadPoolExecutor() as threads:
        second = threads.submit(site.client(owner.phone).await_turn, pool)
        eventually(lambda: len(run_on(site.database, lambda it: store.queue(it, pool)).keys) == 2)
        for device in (owner.laptop, owner.phone):
            with fails("head_moved"):
                send(site, chain, device)
        chain = send(site, chain, owner.desktop)
        assert second.result(20)
    with fails("head_moved"):
        send(site, chain, owner.desktop)
    chain = send(site, send(site, chain, owner.phone), owner.laptop)
    assert site.client(owner.desktop).await_turn(pool)
    site.client(owner.desktop).give_up_turn(pool)
    assert head(send(site, chain, owner.phone)) == site.client(owner.laptop).entries(pool).head


def test_neither_a_dead_writer_nor_a_stranger_nor_a_thief_holds_the_pool(site, chain):
    pool = chain.roster.pool
    site.client(stranger.laptop).await_turn(pool)
    chain = send(site, chain, owner.laptop)
    assert site.client(owner.desktop).await_turn(pool)
    removal = [chain.add(owner.laptop, RemoveDevice(owner.desktop.public))]
    removal.append(chain.rotate(owner.laptop))
    assert site.client(owner.laptop).append(pool, removal) == head(chain)
    site.skew = TURN_SECONDS
    assert head(send(site, chain, owner.phone)) == site.client(owner.kit).entries(pool).head


def test_turns_pass_one_by_one_and_a_clock_set_back_ends_them_all():
    queue = Queue().joined_by(b"a", 100).joined_by(b"b", 101).joined_by(b"a", 102)
    moments = [100 + turns * TURN_SECONDS for turns in (0.9, 1.1, 2.1, -10)]
    assert [queue.at(now).keys for now in moments] == [(b"a", b"b"), (b"b",), (), ()]
