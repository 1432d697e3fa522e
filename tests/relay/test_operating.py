"""What an operator does to a running relay: accounts and the catch-up mode, on both databases."""

from pathlib import Path

import pytest

from identity.codes import decode_token
from identity.entries import Erase
from relay import errors, wire
from tests.support.chains import Person, branch, head, write
from tests.support.relays import fails, pull

owner, guest = Person("owner"), Person("guest")


@pytest.fixture
def operator(machine, site):
    """Runs `lorelog relay …` on the site's database."""

    def relay(*words, status=0):
        named = getattr(site.database, "secret", site.database)
        return machine("relay", *words, "--database", named, status=status)

    return relay


def enrol(operator, site, person, label):
    token = Path(
        operator("token", "--out", Path(person.member.hex()).absolute(), "--label", label)["file"]
    )
    chain, client = person.pool(), site.client(person.laptop)
    client.enrol(decode_token(token.read_text()), chain.entries)
    return chain, client


def test_accounts_are_listed_by_size_and_found_by_label_or_by_any_of_their_pools(operator, site):
    label = "Zoë's; DROP TABLE accounts"
    (small, _), (large, client) = (
        enrol(operator, site, guest, ""),
        enrol(operator, site, owner, label),
    )
    team = owner.pool(personal=False)
    write(team, owner.laptop, "x" * 5000)
    client.create_pool(large.roster.pool, team.entries)
    size = {it: sum(map(wire.size_of, it.entries)) for it in (small, large, team)}
    listed = operator("accounts")
    assert [(it["id"], it["label"], it["bytes"], it["pools"]) for it in listed["accounts"]] == [
        (large.roster.pool.hex(), label, size[large] + size[team], 2),
        (small.roster.pool.hex(), "", size[small], 1),
    ]
    assert listed["total"] == {"accounts": 2, "bytes": sum(size.values())}
    assert operator("accounts", "list", "--limit", 1)["accounts"] == listed["accounts"][:1]
    for name in (label, large.roster.pool.hex()[:9].upper(), team.roster.pool.hex()):
        usage = operator("accounts", "usage", name)
        assert usage["account"] == listed["accounts"][0]
    assert [(it["personal"], it["entries"], it["bytes"]) for it in usage["pools"]] == [
        (False, 3, size[team]),
        (True, 2, size[large]),
    ]
    enrol(operator, site, Person("namesake"), label)
    for name, code in ((label, "ambiguous_account"), ("", "unknown_account")):
        assert operator("accounts", "suspend", name, status=1)["error"]["code"] == code


def test_a_suspended_account_reads_and_erases_and_takes_nothing_new_until_resumed(operator, site):
    (chain, client), (other, others) = (
        enrol(operator, site, person, label) for person, label in ((owner, "a"), (guest, "b"))
    )
    pool, secret = chain.roster.pool, write(chain, owner.laptop)
    client.append(pool, chain.entries[-1:])
    assert operator("accounts", "suspend", "a")["account"]["suspended"] is True
    write(refused := branch(chain), owner.laptop, "more")
    for refill in (False, True):
        with fails("account_suspended", errors.Suspended):
            client.append(pool, refused.entries, refill=refill)
    with fails("account_suspended"):
        client.create_pool(pool, owner.pool(personal=False).entries)
    client.append(pool, [chain.add(owner.laptop, Erase((secret,)))])
    assert [signed.payload for signed in pull(client, pool)] == [None] * 4
    write(other, guest.laptop)
    assert others.append(other.roster.pool, other.entries[-1:]) == head(other)
    operator("accounts", "resume", "a")
    write(chain, owner.laptop, "more")
    assert client.append(pool, chain.entries[-1:]) == head(chain)


def test_an_account_can_have_a_quota_of_its_own(operator, site):
    chain, client = enrol(operator, site, owner, "a")
    pool, team = chain.roster.pool, owner.pool(personal=False)
    account = operator("accounts", "quota", "a", "--bytes", "2.5 KiB", "--pools", 1)["account"]
    assert (account["most_bytes"], account["most_pools"]) == (2560, 1)
    write(chain, owner.laptop, "x" * 3000)
    with fails("quota_full"):
        client.append(pool, chain.entries[-1:])
    assert operator("accounts", "quota", "a", "--bytes", "default")["account"]["most_pools"] == 1
    assert client.append(pool, chain.entries[-1:]) == head(chain)
    with fails("too_many_pools"):
        client.create_pool(pool, team.entries)
    for wrong in (
        ["--bytes", "0"],
        ["--bytes", "5 cows"],
        ["--bytes", "9" * 19],
        ["--pools", "1k"],
    ):
        assert operator("accounts", "quota", "a", *wrong, status=2)["error"]["code"] == "usage"


def test_a_relay_that_is_catching_up_takes_only_refills_even_after_a_restart(operator, site):
    chain, client = enrol(operator, site, owner, "a")
    pool, team = chain.roster.pool, owner.pool(personal=False)
    assert not client.hello().catch_up and not operator("catch-up")["catch_up"]
    site.restart_on(site.database, catch_up=True)
    site.restart_on(site.database)
    assert client.hello().catch_up and operator("catch-up")["catch_up"]
    write(chain, owner.laptop)
    token = site.relay.issue_token()
    requests = [
        lambda **how: client.append(pool, chain.entries[-1:], **how),
        lambda **how: client.create_pool(pool, team.entries, **how),
        lambda **how: site.client(guest.laptop).enrol(token, guest.pool().entries, **how),
    ]
    for request in requests:
        with fails("catching_up", errors.CatchingUp):
            request()
        request(refill=True)
    assert operator("catch-up", "off") == {"catch_up": False, "since": None}
    assert client.append(pool, [chain.rotate(owner.laptop)]) == head(chain)
    operator("catch-up", "on")
    with fails("catching_up"):
        client.append(pool, [chain.rotate(owner.laptop)])


def test_a_mistyped_database_is_not_taken_for_an_empty_relay(machine, new_database):
    database = new_database()
    named = getattr(database, "secret", database)
    for words in (["accounts"], ["catch-up", "on"]):
        assert machine.error("relay", *words, "--database", named)["code"] == "no_relay_database"
