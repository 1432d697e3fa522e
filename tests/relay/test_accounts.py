"""Enrolment tokens and quotas, on both databases."""

from concurrent.futures import ThreadPoolExecutor

from identity.entries import (
    Erase,
    Join,
    RemoveDevice,
)
from identity.keys import DeviceKeys
from relay import errors, wire
from relay.server.options import Quota
from relay.server.pools import UPKEEP_PER_MINUTE
from tests.support.chains import Person, admit, branch, head, invite, seed, unchecked, write
from tests.support.relays import Site, fails, files, pull, rows

owner, guest = Person("owner"), Person("guest")


def test_a_full_account_takes_no_event_but_can_erase_and_remove(tmp_path, new_database):
    chain = owner.pool()
    admit(chain, owner.laptop, [owner.card(owner.desktop)])
    large = write(chain, owner.laptop, "x" * 20_000)
    full = Quota(account_bytes=sum(map(wire.size_of, chain.entries)))
    with Site(tmp_path, new_database(), quota=full) as site:
        client, pool, refused = site.upload(chain, owner.laptop), chain.roster.pool, branch(chain)
        write(refused, owner.laptop)
        with fails("quota_full", errors.QuotaFull):
            client.append(pool, refused.entries)
        removal = chain.add(owner.laptop, RemoveDevice(owner.desktop.public))
        client.append(pool, [removal, chain.rotate(owner.laptop)])
        client.append(pool, [chain.add(owner.laptop, Erase((large, large)))])
        write(chain, owner.laptop)
        assert client.append(pool, chain.entries[-1:]) == head(chain)
        stored = sum(map(wire.size_of, pull(client, pool)))
    assert rows(site.database, "SELECT bytes FROM accounts") == [(stored,)]


def test_upkeep_past_the_quota_is_rationed_for_each_device(tmp_path, new_database):
    chain = owner.pool()
    with Site(tmp_path, new_database(), quota=Quota(sum(map(wire.size_of, chain.entries)))) as site:
        client, pool = site.upload(chain, owner.laptop), chain.roster.pool
        for _ in range(UPKEEP_PER_MINUTE):
            client.append(pool, [chain.rotate(owner.laptop)])
        with fails("rate_limited", errors.RateLimited):
            client.append(pool, [branch(chain).rotate(owner.laptop)])
        assert client.append(pool, [chain.rotate(owner.kit)]) == head(chain)


def test_a_token_makes_one_account_and_is_not_stored(site):
    chain, token, client = owner.pool(), site.relay.issue_token(), site.client(owner.laptop)
    with fails("unknown_token", errors.Forbidden):
        client.enrol(seed("guess"), chain.entries)
    with fails("wrong_pool_kind"):
        client.enrol(token, owner.pool(personal=False).entries)
    assert client.enrol(token, chain.entries) == client.enrol(token, chain.entries) == head(chain)
    with fails("used_token"):
        client.enrol(token, guest.pool().entries)
    assert token not in files(site)


def test_members_get_one_account_each_up_to_their_sponsors_limit(tmp_path, new_database):
    third, fourth = Person("third"), Person("fourth")

    def with_member(founder, person):
        team = founder.pool(personal=False)
        admit(team, founder.laptop, person.cards, "reader")
        return team

    with Site(tmp_path, new_database(), quota=Quota(account_members=2)) as site:
        team, own, client = with_member(owner, guest), guest.pool(), site.client(guest.laptop)
        site.upload_team(team, owner)
        with fails("not_member"):
            site.client(third.laptop).enrol_member(team.roster.pool, third.pool().entries)
        for _ in range(2):
            assert client.enrol_member(team.roster.pool, own.entries) == head(own)
        with fails("too_many_members"):
            client.enrol_member(team.roster.pool, guest.pool().entries)
        with fails("not_member"):
            client.enrol_member(own.roster.pool, guest.pool().entries)

        teams = [with_member(guest, person) for person in (third, fourth)]
        for each in teams:
            client.create_pool(own.roster.pool, each.entries)
        site.client(third.laptop).enrol_member(teams[0].roster.pool, third.pool().entries)
        with fails("too_many_members"):
            site.client(fourth.laptop).enrol_member(teams[1].roster.pool, fourth.pool().entries)
        assert rows(site.database, "SELECT count(*) FROM accounts") == [(3,)]


def test_a_token_expires_by_the_relays_clock(site):
    token = site.relay.issue_token(60)
    site.skew = 61
    with fails("expired_token"):
        site.client(owner.laptop).enrol(token, owner.pool().entries)


def test_a_team_pool_needs_a_device_of_an_account_with_room(tmp_path, new_database):
    with Site(tmp_path, new_database(), quota=Quota(account_pools=2)) as site:
        personal, team = owner.pool(), owner.pool(personal=False)
        client, account = site.upload(personal, owner.laptop), personal.roster.pool
        with fails("not_enrolled"):
            site.client(guest.laptop).create_pool(account, guest.pool(personal=False).entries)
        with fails("wrong_pool_kind"):
            client.create_pool(account, guest.pool().entries)
        for _ in range(2):
            assert client.create_pool(account, team.entries) == head(team)
        with fails("not_enrolled"):
            client.create_pool(team.roster.pool, owner.pool(personal=False).entries)
        with fails("too_many_pools", errors.QuotaFull):
            client.create_pool(account, owner.pool(personal=False).entries)


def test_a_pool_holds_a_limited_number_of_devices(site):
    chain = owner.pool()
    key = invite(chain, owner.laptop)
    client = site.upload(chain, owner.laptop)
    cards = tuple(owner.card(DeviceKeys(seed(str(n)))) for n in range(wire.MOST_DEVICES - 1))
    with fails("too_many_devices"):
        client.append(chain.roster.pool, [unchecked(chain.roster, key, Join(cards))])
    joined = [chain.add(key, Join(cards[1:])), chain.rotate(owner.laptop)]
    assert client.append(chain.roster.pool, joined) == head(chain)


def at_once(site, signers, ask):
    """What each of the signers is told: `ok`, or an error's code."""

    def attempt(client):
        try:
            return ask(client) and "ok"
        except errors.RelayError as error:
            return error.code

    clients = [site.client(signer) for signer in signers]
    for client in clients:
        client.hello()
    with ThreadPoolExecutor(len(clients)) as threads:
        return sorted(threads.map(attempt, clients))


def test_of_many_who_use_one_token_at_once_exactly_one_enrols(site):
    people, token = [Person(f"person {n}") for n in range(8)], site.relay.issue_token()
    chains = {person.laptop: person.pool() for person in people}
    answers = at_once(site, chains, lambda it: it.enrol(token, chains[it.signer].entries))
    assert answers == ["ok"] + ["used_token"] * 7
    assert rows(site.database, "SELECT count(*) FROM accounts") == [(1,)]


def test_pools_made_at_once_stay_within_the_quota(tmp_path, new_database):
    with Site(tmp_path, new_database(), quota=Quota(account_pools=3)) as site:
        site.upload(personal := owner.pool(), owner.laptop)
        teams = [owner.pool(personal=False).entries for _ in range(8)]
        answers = at_once(
            site, [owner.laptop] * 8, lambda it: it.create_pool(personal.roster.pool, teams.pop())
        )
    assert answers == ["ok"] * 2 + ["too_many_pools"] * 6
