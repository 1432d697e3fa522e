"""Sync through a real relay process on loopback."""

import contextlib
import json
import statistics
import sys
import time
from pathlib import Path

from ledger.event import PERSONAL, Draft
from ledger.kinds import MemorySaved
from lorelog.memory.validation import new_id
from lorelog.policy.project_context import context_at
from lorelog.recall.memory_search import search
from projections.memory_queries import MemoryFilter
from tests.benchmarks.corpus import Corpus
from tests.benchmarks.measure import Result, peak_megabytes, ratio, timed
from tests.support.devices import FILE_STORE, Device, settle
from tests.support.machine import LORELOG, Machine

MEMORIES = 50_000


@contextlib.contextmanager
def _relay(server):
    process = server.start("serve", "remote", "--listen", "127.0.0.1:0", "--json")
    try:
        yield json.loads(process.stdout.readline())["url"]
    finally:
        process.terminate()
        process.communicate()


def _fill(device, memories, scope):
    corpus = Corpus()
    with device.store() as store:
        card = context_at(store.index, store.settings, device.project).card
        for _ in range(memories // 100):
            texts = ({"title": corpus.prose(1), "body": corpus.prose(3)} for _ in range(100))
            saved = (
                MemorySaved(id=new_id(), kind="lesson", project=card, **text) for text in texts
            )
            store.append([Draft(memory, scope) for memory in saved])


def _enrolled(home, server, url, memories):
    _fill(device := Device(home), memories, PERSONAL)
    device("identity", "init", *FILE_STORE)
    server("relay", "token", "--out", token := device.new_file())
    device("sync", "enrol", url, "--token-file", token, "--yes")
    return device


def sync(folder):
    server = Machine(folder / "server")
    with _relay(server) as url:
        large = _enrolled(folder / "large", server, url, MEMORIES)
        small = _enrolled(folder / "small", server, url, 1_000)
        newcomers = []

        def first_sync(run):
            """Joining reads the chain, and the first round after it the memories. Both count."""
            newcomers.append(new := Device(folder / f"new{run}"))
            seconds = 0
            for arguments in (new.joining(large.invite()), ("sync", "now")):
                seconds += timed([LORELOG, *map(str, arguments)], env=new.environment)[0]
                large.sync()
            assert new("status")["memories"] == MEMORIES
            return seconds

        yield ratio("First sync, 50,000 memories", 3, first_sync, _bare(large), 3)
        most, least = _peak_of_joining(large), _peak_of_joining(small)
        detail = f"{most:.0f} MB / {least:.0f} MB"
        yield Result("Its memory, 50,000 against 1,000", most / least, 1.5, "times", detail)
        with large.link() as big, small.link() as little:
            yield ratio("Idle round, 50,000 against 1,000", 1.2, _round(big), _round(little), 200)
        yield _latency(large, newcomers[-1])


def token_pull(folder):
    server = Machine(folder / "server")
    with _relay(server) as url:
        for memories, runs in ((100, 7), (MEMORIES, 3)):
            admin = _enrolled(folder / f"admin{memories}", server, url, 0)
            _fill(admin, memories, bytes.fromhex(admin("pool", "create", "team")["id"]))
            token = admin("pool", "token", "--out", admin.new_file())["file"]
            pull = _pull(token, memories)
            yield ratio(f"Pull with a token, {memories:,} memories", 3, pull, _bare(admin), runs)


def _pull(token, memories):
    def run(number):
        job = Machine(Path(token).with_name(f"job{number}"))
        command = [LORELOG, "pool", "pull", "--token-file", token, "--json"]
        seconds, printed = timed(command, env=job.environment)
        assert json.loads(printed)["memories"] == memories
        return seconds

    return run


def _bare(device):
    script = Path(__file__).with_name("bare_sync.py")
    return lambda _: timed([sys.executable, script, device.home / "lorelog"])[0]


def _peak_of_joining(inviter):
    new, peaks = Device(inviter.home.with_name(f"{inviter.name}-guest")), []
    for arguments in (new.joining(inviter.invite()), ("sync", "now")):
        command = [LORELOG, *map(str, arguments), "--json"]
        peaks.append(peak_megabytes(command, env=new.environment)[0])
        inviter.sync()
    return max(peaks)


def _round(link):
    def run(_):
        start = time.perf_counter()
        link.round()
        return time.perf_counter() - start

    return run


def _latency(here, there):
    settle(here, there)
    delays = []
    try:
        for device in (here, there):
            device.configure(key_passphrase_file=str(device.home / "passphrase"))
            device.wake()
        time.sleep(3)
        with there.store() as store:
            for run in range(15):
                here.save(f"latency{run}x")
                start = time.perf_counter()
                while not search(store.index, f"latency{run}x", MemoryFilter(), 1).hits:
                    assert time.perf_counter() - start < 30
                    time.sleep(0.005)
                delays.append(time.perf_counter() - start)
                time.sleep(0.137)
    finally:
        here.stop()
        there.stop()
    detail = f"the slowest of 15; median {statistics.median(delays):.2f}"
    return Result("A save is found on the other device", max(delays), 1, "s", detail)
