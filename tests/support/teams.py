"""Several people, their devices, and a team's pool on one relay."""

import contextlib
from unittest import mock

from identity import encryption
from identity.codes import encode_token
from ledger.event import PERSONAL
from lorelog.memory import memberships
from lorelog.sync.team_link import TeamLink
from tests.support.devices import Household


class Office(Household):
    """Ana is enrolled, and is the admin of the pool. The people are made up."""

    def __init__(self, folder, proxy_port=0, **relay_options):
        super().__init__(folder, proxy_port, **relay_options)
        self.ana = self.laptop
        self.pool = self.ana("pool", "create", "shop-team", "--as", "Ana")["id"]

    def code(self, *options, by=None, enrolling=False):
        by = by or self.ana
        if enrolling:
            options += ("--token-file", by.new_file(encode_token(self.site.relay.issue_token())))
        words = ("member", "invite", "--pool", self.pool, "--out", by.new_file(), "--no-wait")
        return by(*words, *options)["file"]

    def admit(self, device, role="writer", *, enrolling=False):
        device = self.device(device) if isinstance(device, str) else device
        device(*joining(device, self.code("--role", role, enrolling=enrolling)))
        meet(self.ana, device)
        return device

    def share(self, device, title, body="", **options):
        return device.save(title, body, "--pool", self.pool, **options)

    def state_on(self, device):
        (pool,) = (p for p in device("sync", "status")["pools"] if p["id"] == self.pool)
        return pool

    def smuggle(self, carrier, owner, memory):
        """Put an event of someone's personal pool into the team's chain. Returns its ID."""
        id = bytes.fromhex(owner("recall", "get", memory)["event"])
        with owner.store() as store:
            signed = store.ledger.as_signed(store.ledger.with_ids([id])[0].position)
        with (
            self.link(carrier) as team,
            mock.patch.object(encryption, "scope_of", lambda _: PERSONAL),
        ):
            team.sync.commit(lambda batch: batch.event(team.keys, signed))
        return id

    @contextlib.contextmanager
    def link(self, device):
        """For a member who does what the commands never would."""
        with device.link(pull=False) as personal:
            membership = memberships.membership_of(personal.store, bytes.fromhex(self.pool))
            with TeamLink(personal, membership) as team:
                team.pull()
                yield team


def joining(device, code):
    return "member", "join", "--code-file", code, "--as", device.name.title(), "--no-wait", "--yes"


def roles(device):
    return {member["name"]: member["role"] for member in device("member", "list")["members"]}


def meet(*devices):
    """Sync them in turn until nothing moves, in any pool."""
    before = None
    for _ in range(6):
        heads = [[pool["head"] for pool in device("sync", "now")["pools"]] for device in devices]
        if heads == before:
            return
        before = heads
    raise AssertionError(f"they do not settle: {heads}")
