"""Team pools at the relay, on both databases."""

import pytest

from identity.entries import AddEvent, Erase, Invite, RemoveMember, SetRole
from relay import errors, wire
from relay.server.options import Quota
from tests.support.chains import NEVER, Person, admit, branch, head, seed, unchecked, write
from tests.support.relays import Site, fails, pull, rows

admin, writer, reader = Person("admin"), Person("writer"), Person("reader")


@pytest.fixture
def team():
    chain = admin.pool(personal=False)
    admit(chain, admin.laptop, writer.cards, "writer")
    admit(chain, admin.laptop, reader.cards, "reader")
    return chain


def answer(site, chain, signer, op):
    """Send the op past the client's own checks. If the relay takes it, so must the chain."""
    try:
        site.client(signer).append(chain.roster.pool, [unchecked(chain.roster, signer, op)])
    except errors.Rejected as error:
        return error.code
    chain.add(signer, op)
    return "ok"


def test_each_role_does_what_it_may_and_no_more(site, team):
    admins, writers, more = (write(team, it.laptop) for it in (admin, writer, writer))
    site.upload_team(team, admin)
    event, invite = AddEvent(seed("id"), seed("payload")), Invite(seed("key"), "writer", NEVER)
    cases = [
        (reader, event, "not_allowed"),
        (writer, event, "ok"),
        (writer, invite, "not_allowed"),
        (admin, invite, "ok"),
        (writer, SetRole(writer.member, "admin"), "not_allowed"),
        (writer, RemoveMember(reader.member), "not_allowed"),
        (reader, Erase((writers,)), "not_allowed"),
        (writer, Erase((admins,)), "not_allowed"),
        (admin, Erase((writers,)), "ok"),
        (admin, SetRole(writer.member, "reader"), "ok"),
        (writer, Erase((more,)), "ok"),
    ]
    answers = [answer(site, team, who.laptop, op) for who, op, _ in cases]
    assert answers == [code for *_, code in cases]
    payloads = [signed.payload for signed in pull(site.client(reader.laptop), team.roster.pool)]
    assert list(filter(None, payloads)) == [team.entries[8].payload]


def test_a_removed_member_reads_nothing_newer_and_writes_nothing(site, team):
    theirs = write(team, writer.laptop)
    team.add(admin.laptop, RemoveMember(writer.member))
    removal = head(team)
    team.rotate(admin.laptop)
    write(team, admin.laptop)
    site.upload_team(team, admin)
    for key in (writer.laptop, writer.kit):
        client = site.client(key)
        page = client.entries(team.roster.pool)
        assert page.head == removal and len(page.entries) == removal.seq + 1
        assert not any(signed.payload for signed in page.entries)
        with fails("not_member"):
            client.payload(team.roster.pool, team.roster.seq)
    for op in (AddEvent(seed("id"), seed("payload")), Erase((theirs,))):
        assert answer(site, team, writer.laptop, op) == "unknown_signer"


@pytest.mark.parametrize(("keys", "old"), [("laptop", "ok"), ("phone", "not_allowed")])
def test_whoever_returns_with_other_keys_may_erase_only_what_they_write_anew(site, team, keys, old):
    before, device = write(team, writer.laptop), getattr(writer, keys)
    team.add(admin.laptop, RemoveMember(writer.member))
    admit(team, admin.laptop, [writer.card(device), writer.card(writer.kit)])
    after = write(team, device, "after")
    site.upload_team(team, admin)
    assert [answer(site, team, device, Erase((id,))) for id in (before, after)] == [old, "ok"]


def test_the_founder_pays_for_what_any_member_writes(tmp_path, new_database, team):
    with Site(tmp_path, new_database(), quota=Quota(account_bytes=30_000)) as site:
        founder, other, pool = admin.pool(), writer.pool(), team.roster.pool
        site.upload(founder, admin.laptop)
        site.upload(team, admin.laptop, account=founder.roster.pool)
        client = site.upload(other, writer.laptop)
        write(team, writer.laptop, "x" * 15_000)
        client.append(pool, team.entries[-1:])
        write(refused := branch(team), writer.laptop, "y" * 15_000)
        with fails("quota_full"):
            client.append(pool, refused.entries)
        write(other, writer.laptop, "y" * 15_000)
        client.append(other.roster.pool, other.entries[-1:])
    assert dict(rows(site.database, "SELECT id, bytes FROM accounts")) == {
        founder.roster.pool: sum(map(wire.size_of, founder.entries + team.entries)),
        other.roster.pool: sum(map(wire.size_of, other.entries)),
    }
