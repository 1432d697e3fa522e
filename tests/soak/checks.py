"""What must hold afterwards. Each check yields a sentence for each thing that does not."""

import re
import time
from collections import Counter, defaultdict
from statistics import median

from ledger.event import DEVICE, PERSONAL
from ledger.kinds import Capture, MemorySaved, Pruned
from tests.soak import processes
from tests.soak.computers import FORESEEN

MOST_GROWTH = processes.Sample(megabytes=20, threads=4, files=10)
_MARK = re.compile(r"mark\d{6}")


class Holdings:
    """What one machine's ledger holds."""

    def __init__(self, machine):
        self.turns, self.removed = defaultdict(Counter), Counter()
        self.memories, self.scopes = defaultdict(set), defaultdict(set)
        with machine.store() as store, store.ledger.database.transaction("DEFERRED"):
            for event in store.ledger.read():
                self._take(event.body)
                if event.body and event.header.scope != DEVICE:
                    self.scopes[event.header.scope].add(event.id)

    def _take(self, body):
        if isinstance(body, Capture):
            self.turns[body.session].update(_MARK.findall(body.text))
        elif isinstance(body, Pruned):
            self.removed[body.session] += len(body.remnants)
        elif isinstance(body, MemorySaved) and body.title.startswith("Ticket"):
            self.memories[_MARK.search(body.title)[0]].add(body.id)


def turns(world, held):
    for session in world.journal.sessions:
        machine, id = session.machine, session.transcript.session
        found, removed = held[machine].turns[id], held[machine].removed[id]
        doubled = [mark for mark, count in found.items() if count > 1]
        if doubled or len(session.marks) != len(found) + removed:
            told = f"{len(session.marks)} written, {found.total()} stored and {removed} removed"
            yield f"{machine.name}: session {id}: {told}"


def saves(world, held):
    allowed = {"acknowledged": {1}, "refused": {0}, "killed": {0, 1}}
    for save in world.journal.saves:
        ids = held[save.machine].memories[save.mark]
        if len(ids) not in allowed[save.outcome]:
            yield f"{save.machine.name}: {len(ids)} of {save.mark}, which was {save.outcome}"


def convergence(world, held):
    for save in world.journal.saves:
        for machine in world.machines:
            due = held[save.machine].memories[save.mark] if machine in save.reaches else set()
            if (found := held[machine].memories[save.mark]) != due:
                yield f"{machine.name} has {len(found)} of {save.machine.name}'s {save.mark}"
    pairs = [(world.desktop, PERSONAL), *((m, bytes.fromhex(world.pool)) for m in world.machines)]
    for machine, scope in pairs:
        if apart := held[machine].scopes[scope] ^ held[world.laptop].scopes[scope]:
            yield f"{machine.name} and laptop differ in {len(apart)} events of {scope.hex()[-6:]}"


def erasure(world, held):
    for machine in (*world.machines, world.server):
        if machine.files_holding(*world.journal.erased):
            for secret in world.journal.erased:
                if files := machine.files_holding(secret):
                    yield f"{machine.name}: {secret} is in {files}"


def vectors(world, held):
    for machine in world.machines:
        search = machine.must("status")["search"]
        if not 0 < search["made"] == search["wanted"]:
            yield f"{machine.name} has {search['made']} of {search['wanted']}"


EVENTUALLY = (turns, saves, convergence, erasure, vectors)
"""The services must bring these about by themselves."""


def soundness(world):
    for machine in world.machines:
        if problems := machine.attempt("ledger", "verify")["problems"]:
            yield f"{machine.name}: {problems[:3]}"
        before = machine.projections()
        machine.must("rebuild")
        if tables := [name for name, rows in machine.projections().items() if rows != before[name]]:
            yield f"{machine.name}: a rebuild changes {tables}"


def health(world):
    """Whatever went wrong, nothing of it may still be reported."""
    for machine in world.machines:
        for check in machine.attempt("doctor")["checks"]:
            # There is no Codex here to trust its hooks.
            if check["status"] == "fail" and check["summary"] != "hooks untrusted":
                yield f"{machine.name}: {check['name']}: {check['summary']}"


def errors(world):
    for machine in world.machines:
        for log in machine.paths.log.parent.iterdir():
            failures = re.findall(r" ERROR (.*? failed: (\w+).*)", log.read_text())
            unforeseen = Counter(line for line, code in failures if code not in FORESEEN)
            yield from (f"{machine.name}: {n} times: {line}" for line, n in unforeseen.items())
    yield from re.findall(r".*(?:Traceback|internal).*", world.relay_log.read_text())


def leftovers(world):
    deadline = time.monotonic() + 10  # A service frees its lock a moment before it has gone.
    while processes.living() and time.monotonic() < deadline:
        time.sleep(0.1)
    yield from processes.living().values()


def levels(samples):
    """The medians of each fifth of the run but the first, in which the service is still loading."""
    fifth = len(samples) // 5
    parts = (samples[number * fifth :][:fifth] for number in range(1, 5))
    return [processes.Sample(*map(median, zip(*part, strict=True))) for part in parts]


def flatness(world):
    early, *_, late = levels(world.journal.samples)
    for name, before, after, most in zip(early._fields, early, late, MOST_GROWTH, strict=True):
        if after - before > most:
            yield f"the service's {name} went from {before:.0f} to {after:.0f}"
