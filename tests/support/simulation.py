"""People who remove one another's rights at random, while their relays fail, fork and change.

Everything is done with the real commands. The model beside them knows nothing of how withdrawals
are tracked: it notes what each device was told or has seen, and what may follow from that.
"""

import contextlib
import itertools
import json
import random
import shutil
from typing import NamedTuple

from identity.codes import encode_token
from lorelog.store import identity_file
from relay.client.chain import Chain
from tests.support.proxy import Proxy
from tests.support.relays import Site
from tests.support.teams import joining, meet

PERSONAL, TEAM = "personal", "team"


class Right(NamedTuple):
    """In a pool: to be a `device`, a `member` or an `admin`, or an open `code`."""

    pool: str
    kind: str
    id: bytes

    def holds(self, roster):
        admins = [member for member, role in roster.members.items() if role == "admin"]
        holders = {"device": roster.devices, "member": roster.members, "admin": admins}
        return self.id in holders.get(self.kind, roster.invites)

    def __repr__(self):
        return f"{self.pool} {self.kind} {self.id.hex()[:12]}"


class Memory(NamedTuple):
    pool: str
    id: str
    writer: object


class Relay:
    def __init__(self, name, site, proxy):
        self.name, self.site, self.proxy, self.url = name, site, proxy, proxy.url
        self.folder, self.backups = site.database.parent, []

    @contextlib.contextmanager
    def stopped(self):
        self.site.relay.stop()
        yield
        self.site.start()


class Simulation:
    """Ana's laptop never loses a right, so that there is always someone to put things in order."""

    def __init__(self, office, seed):
        self.office, self.dice, self.numbers = office, random.Random(seed), itertools.count()
        self.ana = office.ana
        self.relays = [Relay("first", office.site, office.proxy), self.new_relay("second")]
        self.hideout = self.new_relay("hideout")
        self.anas = [self.ana, office.pair("desktop"), office.pair("tablet")]
        admins = [office.admit(name, "admin") for name in ("ben", "cleo")]
        self.others = [*admins, office.admit("dan")]
        office.code()
        self.ana.invite()
        meet(*self.anas, *self.others)
        self.log = []
        self.withdrawn = {}
        """Each right that was withdrawn, and the device that had it."""
        self.told = {device: set() for device in self.devices}
        """The withdrawals that each device has made, even if pending, or has seen."""
        self.seen = {device: set() for device in self.devices}
        """Those that its chain has shown."""
        self.memories = {}
        """The honest memories, by title."""
        self.keepers, self.barred, self.safe_on = {}, {}, {}
        """By title: who must still have it, who must never, and where no erasure of it counts."""
        self.wary = set()
        """The devices that knew of a removal when the removed key left for the hideout."""
        self.backups = {}
        for device, pool in ((self.ana, PERSONAL), (self.ana, TEAM), (self.others[2], TEAM)):
            self.write(device, pool)
        for device in self.devices * 2:
            self.run(device, "sync", "now")
        self.back_up_relay()
        self.copies = {device: self.copy(device) for device in self.devices}

    def copy(self, device):
        return self.office.clone(device, f"copy{next(self.numbers)}-of-{device.name}")

    def new_relay(self, name):
        proxy = Proxy()
        self.office.callback(proxy.stop)
        (folder := self.office.folder / name).mkdir()
        site = self.office.enter_context(Site(folder, public_origin=proxy.url))
        proxy.target = site.relay.port
        return Relay(name, site, proxy)

    @property
    def devices(self):
        return self.anas + self.others

    @property
    def honest(self):
        """The devices that have not been removed. A demoted admin is among them."""
        out = {device for right, device in self.withdrawn.items() if right.kind != "admin"}
        return [device for device in self.devices if device not in out]

    @property
    def honest_anas(self):
        return [device for device in self.honest if device in self.anas]

    def rosters(self, device):
        with device.store() as store:
            found = {TEAM: Chain(store.ledger, bytes.fromhex(self.office.pool)).roster}
            if device in self.anas:
                found[PERSONAL] = Chain(store.ledger, identity_of(device).pool).roster
        return found

    def states(self, device):
        pools = device("sync", "status")["pools"]
        found = {PERSONAL: pools[0]} if device in self.anas else {}
        return found | ({TEAM: pools[1]} if pools[1:] else {})

    def step(self):
        weights = {
            self.sync: 10,
            self.repair: 6,
            self.save: 7,
            self.remove_device: 1,
            self.remove_member: 1,
            self.demote: 1,
            self.revoke_codes: 1,
            self.pair: 0.5,
            self.admit: 0.5,
            self.abuse: 6,
            self.back_up_relay: 0.5,
            self.restore_relay: 3,
            self.interrupt: 1.5,
            self.move: 0.7,
            self.restore_ledger: 1,
        }
        self.dice.choices([*weights], [*weights.values()])[0]()

    def run(self, device, *words):
        """Run a command, which may fail, and check the device. Returns what it printed."""
        output = json.loads(device.cli(*words, "--json")[1])
        error = output.get("error") or {}
        self.log.append(f"{device.name}: {' '.join(map(str, words))} -> {error.get('code', 'ok')}")
        assert error.get("code") not in ("internal", "usage"), error
        if device in self.told:
            self.check(device)
        return output

    def check(self, device):
        self.check_secrecy(device, titles := titles_on(device))
        if device not in self.honest:
            return
        lost = {title for title, keepers in self.keepers.items() if device in keepers} - titles
        assert not lost, f"{device.name} has lost {lost}"
        for title in titles & self.memories.keys():
            if device in self.safe_on.get(title, [device]):
                self.keepers[title].add(device)
        rosters, states = self.rosters(device), self.states(device)
        for right in self.told[device]:
            if right.pool in states and right.holds(rosters[right.pool]):
                state = states[right.pool]
                is_pending = state["pending_removals"] or state["pending_changes"]
                assert is_pending, f"on {device.name}, this has returned: {right}"
        if device in self.wary:
            relays = [state["relay"] for state in states.values()]
            assert self.hideout.url not in relays, f"{device.name} has followed a removed key"
        shown = {r for r in self.withdrawn if r.pool in rosters and _shows(rosters[r.pool], r)}
        self.seen[device] |= shown
        self.told[device] |= shown

    def check_secrecy(self, device, titles):
        leaked = {title for title in titles if device in self.barred.get(title, ())}
        assert not leaked, f"{device.name} has what it must never have: {leaked}"

    def sync(self):
        self.run(self.dice.choice(self.devices), "sync", "now")

    def repair(self):
        self.mend(self.dice.choice(self.honest))

    def mend(self, device):
        self.run(device, "sync", "now")
        for pool, state in self.states(device).items():
            if (state["error"] or {}).get("code") == "diverged":
                self.run(device, "sync", "repair", *self.naming(pool), "--yes")

    def naming(self, pool):
        return ("--pool", self.office.pool) if pool == TEAM else ()

    def save(self):
        device = self.dice.choice(self.honest)
        self.write(device, self.dice.choice([PERSONAL, TEAM]) if device in self.anas else TEAM)
        self.run(device, "sync", "now")

    def write(self, device, pool):
        title = f"fact{next(self.numbers)}x"
        removals = (r for r in self.told[device] if r.pool == pool and r.kind != "admin")
        self.barred[title] = {self.withdrawn.get(right) for right in removals}
        if pool == TEAM and device in self.anas:  # Its original travels in the personal pool.
            removals = (r for r in self.told[device] if r.pool == PERSONAL)
            self.barred[title] -= set(self.anas) - {self.withdrawn.get(r) for r in removals}
        self.keepers[title] = set()
        words = ("recall", "save", "--kind", "lesson", "--title", title, *self.naming(pool))
        if id := self.run(device, *words).get("id"):
            self.memories[title] = Memory(pool, id, device)
            self.keepers[title].add(device)

    def withdraw(self, device, rights, holder, *words):
        error = self.run(device, *words).get("error")
        if error is None or "pending" in error["hint"]:
            self.withdrawn |= dict.fromkeys(rights, holder)
            self.told[device].update(rights)
            for title, memory in self.memories.items():
                if memory.writer is holder and holder not in self.honest:
                    # What Ana never had may lie after the removal, and a repair discards that.
                    has_it = memory.pool == PERSONAL and device in self.keepers[title]
                    self.limit(title, set(self.devices) if has_it else {device})
            self.check(device)

    def remove_device(self):
        if len(self.honest_anas) > 1:
            target = self.dice.choice(self.honest_anas[1:])
            key = identity_of(target).device
            rights = [Right(pool, "device", key) for pool in (PERSONAL, TEAM)]
            self.withdraw(self.ana, rights, target, "device", "remove", key.hex(), "--yes")

    def remove_member(self):
        if len(members := [device for device in self.honest if device in self.others]) > 1:
            member = identity_of(target := self.dice.choice(members)).member
            words = ("member", "remove", member.hex(), "--yes")
            self.withdraw(self.ana, [Right(TEAM, "member", member)], target, *words)

    def demote(self):
        target = self.dice.choice(self.others[:2])
        right = Right(TEAM, "admin", identity_of(target).member)
        if target in self.honest and right not in self.withdrawn:
            self.withdraw(self.ana, [right], target, "member", "role", right.id.hex(), "writer")

    def revoke_codes(self):
        pool = self.dice.choice([PERSONAL, TEAM])
        rights = [Right(pool, "code", key) for key in self.rosters(self.ana)[pool].invites]
        noun = "member" if pool == TEAM else "device"
        self.withdraw(self.ana, rights, None, noun, "invite", "--revoke")

    def let_in(self, inviter, pool, device=None):
        """Returns the device, or a new one, if it has joined with the inviter's code."""
        noun, guest = "member" if pool == TEAM else "device", f"guest{next(self.numbers)}"
        invite = (noun, "invite", "--out", inviter.new_file(), "--no-wait")
        if code := self.run(inviter, *invite).get("file"):
            device = device or self.office.device(guest)
            words = joining(device, code) if pool == TEAM else device.joining(code)
            if "error" not in self.run(device, *words):
                return device
        return None

    def pair(self):
        self.enlist(self.anas, self.let_in(self.ana, PERSONAL))

    def admit(self):
        self.enlist(self.others, self.let_in(self.ana, TEAM))

    def enlist(self, group, device):
        if device:
            group.append(device)
            self.told[device], self.seen[device] = set(), set()
            for each in (self.ana, device):
                self.run(each, "sync", "now")

    def abuse(self):
        """Use a right that Ana has seen withdrawn. It works if a restored relay has it again."""
        rights = [right for right, holder in self.withdrawn.items() if holder]
        if not (rights := [right for right in rights if right in self.seen[self.ana]]):
            return
        right = self.dice.choice(rights)
        holder, pool = self.withdrawn[right], right.pool
        witnesses = {device for device in self.honest if self.saw_all_of(device, holder)}
        if self.ana not in witnesses or holder not in self.copies:
            return
        # It acts through a copy from before, since the real commands would obey the withdrawal.
        rogue = self.copy(self.copies[holder])
        self.run(rogue, "sync", "now")
        self.check_secrecy(holder, titles_on(rogue))
        acts = ["erase", "let in"] + ["plant", "move"] * (right.kind != "admin")
        for act in self.dice.sample(acts, 2):
            if act == "plant":
                self.barred[title := f"planted{next(self.numbers)}x"] = witnesses
                save = ("recall", "save", "--kind", "preference", "--title", title)
                self.run(rogue, *save, *self.naming(pool))
            elif act == "erase":
                self.erase(rogue, holder, pool, witnesses)
            elif act == "let in" and (guest := self.let_in(rogue, pool)):
                self.bar(guest, pool, witnesses)
            elif act == "move" and pool == PERSONAL:
                self.wary = (self.wary or witnesses) & witnesses
                self.enrol(rogue, self.hideout)
            self.run(rogue, "sync", "now")
        self.sync()

    def saw_all_of(self, device, rogue):
        rights = [right for right, holder in self.withdrawn.items() if holder is rogue]
        return all(r in self.seen[device] for r in rights if r.pool == TEAM or device in self.anas)

    def erase(self, rogue, holder, pool, witnesses):
        titles = [t for t, m in self.memories.items() if m.pool == pool and m.writer is not holder]
        title = self.dice.choice(titles)
        # An owner's device that has not heard obeys, and repeats the erasure in its other pool.
        is_in_both = pool == TEAM and self.memories[title].writer in self.anas
        is_repeated = is_in_both and set(self.anas) - witnesses - {holder}
        self.limit(title, set() if is_repeated else witnesses)
        self.run(rogue, "erase", self.memories[title].id, "--yes")

    def limit(self, title, devices):
        """From now on, only these devices are sure to keep a memory."""
        self.safe_on[title] = self.safe_on.get(title, devices) & devices
        self.keepers[title] &= devices

    def bar(self, guest, pool, witnesses):
        identity = identity_of(guest)
        kind, id = ("member", identity.member) if pool == TEAM else ("device", identity.device)
        for device in witnesses:
            self.told[device].add(Right(pool, kind, id))

    def back_up_relay(self):
        for relay in self.relays:
            copy = self.office.folder / f"backup{next(self.numbers)}"
            with relay.stopped():
                relay.backups.append(shutil.copytree(relay.folder, copy))
        self.log.append("the relays are backed up")

    def restore_relay(self):
        relay = self.home
        backup = self.dice.choice(relay.backups)
        with relay.stopped():
            shutil.rmtree(relay.folder)
            shutil.copytree(backup, relay.folder)
        self.log.append(f"the {relay.name} relay is restored from {backup.name}")
        self.dice.choice([self.abuse, self.abuse, self.save])()

    @property
    def home(self):
        return next(relay for relay in self.relays if relay.url == identity_of(self.ana).relay)

    def interrupt(self):
        """Do something while the relay is down, or while it loses a reply."""
        proxy, is_down = self.home.proxy, self.dice.random() < 0.7
        proxy.down, proxy.lose_replies = is_down, 1
        self.log.append("the relay is down" if is_down else "the relay loses a reply")
        choices = [
            self.remove_device,
            self.remove_member,
            self.demote,
            self.revoke_codes,
            self.move,
        ]
        self.dice.choice(choices)()
        proxy.behave()
        self.log.append("the relay is back")

    def enrol(self, device, relay):
        token = device.new_file(encode_token(relay.site.relay.issue_token()))
        self.run(device, "sync", "enrol", relay.url, "--token-file", token, "--yes")

    def move(self):
        (other,) = (relay for relay in self.relays if relay is not self.home)
        self.enrol(self.ana, other)
        self.run(self.ana, "pool", "move", self.home.url, "--yes")

    def restore_ledger(self):
        """Back up a device's ledger or, if it has a backup, restore that."""
        device = self.dice.choice(self.honest)
        if device not in self.backups:
            self.backups[device] = device.new_file()
            self.run(device, "ledger", "backup", self.backups[device])
            return
        for title in self.memories:  # Its owner chose to go back, so only the others must keep it.
            self.keepers[title].discard(device)
            if title in self.safe_on:
                self.limit(title, set(self.devices) - {device})
        self.run(device, "ledger", "restore", self.backups.pop(device), "--yes")

    def finish(self):
        """Do what the messages ask until all are in step. Every keeper's memory must reach all."""
        self.log.append("everyone puts things in order")
        for _ in range(8):
            for device in self.honest:
                self.put_in_order(device)
            states = [self.states(device) for device in self.honest]
            heads = {(pool, s["head"], s["state"]) for each in states for pool, s in each.items()}
            if len(heads) == 2 and {state for *_, state in heads} == {"synced"}:
                break
        else:
            raise AssertionError(f"they do not settle: {states}")
        rosters = self.rosters(self.ana)
        assert [right for right in self.withdrawn if right.holds(rosters[right.pool])] == []
        for device in self.devices:
            self.run(device, "sync", "now")
        for device in self.honest:
            titles = titles_on(device)
            due = {title for title in self.memories if self.is_due(title, device)}
            assert due <= titles, f"{device.name} never got {due - titles}"
            device.assert_sound()

    def is_due(self, title, device):
        """Whether a memory must reach a device. Only its owner's devices may send it again."""
        pool, _, writer = self.memories[title]
        owners = self.keepers[title] & set(self.anas if writer in self.anas else [writer])
        is_sent = owners & set(self.honest) and (pool == PERSONAL or writer in self.honest)
        is_reader = pool == TEAM or device in self.anas
        return is_sent and is_reader and device in self.safe_on.get(title, [device])

    def put_in_order(self, device):
        self.mend(device)
        states = self.states(device)
        if device in self.anas and states[PERSONAL]["relay"] != self.home.url:
            self.enrol(device, self.home)
        if TEAM in states and states[TEAM]["relay"] != self.home.url:
            self.run(device, "pool", "move", self.home.url, "--yes")
        rosters = self.rosters(self.ana)
        if device is self.ana:
            if (states[PERSONAL]["error"] or {}).get("code") == "unknown_pool":
                self.enrol(device, self.home)
        elif device in self.anas and identity_of(device).device not in rosters[PERSONAL].devices:
            self.let_in(self.ana, PERSONAL, device)
        elif device in self.others and identity_of(device).member not in rosters[TEAM].members:
            self.let_in(self.ana, TEAM, device)


def titles_on(device):
    return {title for title, *_ in device.view().values()}


def identity_of(device):
    return identity_file.require(device.paths)


def _shows(roster, right):
    """Whether a roster proves that a right was withdrawn, and does not merely lack it."""
    if right.kind == "admin":
        return roster.members.get(right.id) == "writer"
    if right.kind == "member":
        gone = (removal.member for removal in roster.removed.values())
        return right.id in gone and not right.holds(roster)
    return right.id in roster.removed
