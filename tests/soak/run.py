"""One soak: set up, work among mishaps, let the services settle, and check."""

import shutil
import threading
import time
import traceback
from functools import partial
from random import Random
from statistics import quantiles

from tests.soak import checks, mishaps, processes, work
from tests.soak.world import World
from tests.support.transcripts import Claude

SETTLING_SECONDS = 150  # Sync rests for up to a minute after failures, and may need two rounds.
WORK_EVERY_SECONDS = (
    (work.converse, 3),
    (work.converse, 3),
    (work.command, 4),
    (work.use_mcp, 2),
    (work.browse, 3),
    (work.erase_a_secret, 25),
)
CHECKS = (
    *("turns", "saves", "convergence", "erasure", "vectors", "soundness", "health"),
    *("hooks", "errors", "leftovers", "flatness"),
)


def soak(folder, seconds, seed):
    """Returns whether it passed."""
    world = World(folder, seed)
    world.set_up()
    print(f"Three machines are set up in {folder}. Soaking for {seconds} s, with seed {seed}.")
    _strain(world, seconds)
    _settle(world)
    _check(world, checks.health)
    for machine in world.machines:
        machine.must("serve", "stop")
    world.relay.terminate()
    world.relay.wait(30)
    for check in (checks.leftovers, checks.soundness, checks.errors, checks.flatness):
        _check(world, check)
    _report(world.journal)
    if world.journal.faults:  # The disks go with the namespace.
        for machine in (*world.machines, world.server):
            shutil.copytree(machine.disk.folder, machine.home / "lorelog-kept")
    return not world.journal.faults


def _strain(world, seconds):
    def repeating(step, every, until, name):
        random = Random(f"{world.seed} {name}")

        def repeat():
            while not until.wait(random.expovariate(1 / every)):
                try:
                    step(random)
                except Exception:  # noqa: BLE001 - it fails the soak, and the rest goes on
                    world.journal.fault("errors", traceback.format_exc())

        thread = threading.Thread(target=repeat, daemon=True)
        thread.start()
        return thread

    for machine in world.machines:
        work.sign_in(machine)
        machine.doom = partial(mishaps.doom, world, Random(f"{world.seed} {machine.name}"))
    workers = [
        repeating(partial(step, world, machine), every, world.over, f"{machine.name} {number}")
        for machine in world.machines
        for number, (step, every) in enumerate(WORK_EVERY_SECONDS)
    ]
    troubles = [
        repeating(partial(step, world), every, world.calm, step.__name__)
        for step, every in mishaps.EVERY_SECONDS.items()
    ]
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        world.journal.samples.append(processes.sample(world.steady_service))
        time.sleep(0.5)
    for signal, threads in ((world.calm, troubles), (world.over, workers)):
        signal.set()
        for thread in threads:
            thread.join(work.ERASURE_SECONDS)
            assert not thread.is_alive(), "a step hangs"


def _settle(world):
    journal, began = world.journal, time.monotonic()
    if world.relay.poll() is not None:  # It could not start on a full disk.
        world.start_relay()
    for machine in world.machines:
        machine.call_hook("SessionStart", Claude(machine))
    for session in journal.sessions:
        if not session.is_announced:
            session.machine.must(*work.reconciling(session.transcript))
            journal.count("transcripts imported afterwards")
    while True:
        held = {machine: checks.Holdings(machine) for machine in world.machines}
        amiss = [(c.__name__, fault) for c in checks.EVENTUALLY for fault in c(world, held)]
        if not amiss or time.monotonic() - began > SETTLING_SECONDS:
            break
        time.sleep(3)
    journal.counts["seconds to settle"] = round(time.monotonic() - began)
    journal.counts["records that retention removed"] = sum(h.removed.total() for h in held.values())
    for name, fault in amiss:
        journal.fault(name, fault)


def _check(world, check):
    for fault in check(world):
        world.journal.fault(check.__name__, fault)


def _report(journal):
    figures = {
        "hooks": len(journal.hook_seconds),
        "records written": sum(len(session.marks) for session in journal.sessions),
        "saves acknowledged": sum(save.outcome == "acknowledged" for save in journal.saves),
        "texts erased": len(journal.erased),
        **dict(sorted(journal.counts.items())),
        **{f"told {code}": count for code, count in journal.errors.items()},
    }
    for name, figure in figures.items():
        print(f"{figure:>9,}  {name}")
    steps, slowest = quantiles(journal.hook_seconds, n=100), max(journal.hook_seconds)
    print(f"A hook: median {steps[49]:.3f} s, 99% within {steps[98]:.2f}, slowest {slowest:.2f}")
    levels = checks.levels(journal.samples)
    for name, course in zip(processes.Sample._fields, zip(*levels, strict=True), strict=True):
        print(f"The unkilled service's {name}:", ", ".join(f"{level:.0f}" for level in course))
    for name in CHECKS:
        faults = journal.faults.get(name, [])
        print(f"{'FAIL' if faults else 'ok':<4}  {name}" + f" ({len(faults)})" * bool(faults))
        for fault in faults[:8]:
            print(f"      {fault}")
